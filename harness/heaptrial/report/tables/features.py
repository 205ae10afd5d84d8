"""The measured properties, and the ABI checks."""

from collections import Counter
from typing import get_args

from heaptrial.judge.conformance import Result
from heaptrial.report.tables.model import Cell, Row, Table, Tone
from heaptrial.summary.model import ConformanceRow, PropertyRow, Summary
from heaptrial.summary.numbers import ABSENT, byte_size

_TONES: dict[Result, Tone] = {"pass": "quiet", "differs": "", "fail": "worse"}
_KEY_SIZE = 64
_KEY_PROPERTIES = (
    "reuse-delay",
    "entropy-within-run",
    "data-after-free",
    "metadata-inside",
    "canary",
)


def _property_cell(row: PropertyRow | None) -> Cell:
    if row is None:
        return Cell()
    if not row.is_measured:
        return Cell(ABSENT, tone="quiet", hint=row.reason)
    if row.unit == "level":
        return Cell(row.text, tone="" if row.value else "quiet")
    text = row.text if row.value is None else f"{row.value:,}"
    if row.unit == "bytes" and row.value and row.value % 1024 == 0:
        text = byte_size(int(row.value))
    elif row.value and row.value % 10_000 == 0:
        text = f"{row.value // 1000:,}k"
    text += "+" if row.at_least else ""
    return Cell(text, tone="quiet" if row.value == 0 else "", hint=row.reason or row.state)


def _legend(rows: list[Row]) -> list[str]:
    texts = [cell.text for row in rows for cell in row.cells]
    notes = []
    if any(text.endswith("+") for text in texts):
        notes.append("A figure that ends in + is a lower bound: the search ended there.")
    if ABSENT in texts:
        notes.append("A dash is a property that could not be measured.")
    return notes


def properties_table(summary: Summary) -> Table:
    found: dict[str, dict[int, dict[str, PropertyRow]]] = {}
    for row in summary.properties:
        found.setdefault(row.property, {}).setdefault(row.size, {})[row.allocator] = row
    rows = []
    for name, sizes in found.items():
        first = next(row for by_name in sizes.values() for row in by_name.values())
        rows.append(Row(f"{name} ({first.unit})", [], about=first.summary))
        rows += [
            Row(byte_size(size), [_property_cell(by_name.get(n)) for n in summary.names])
            for size, by_name in sizes.items()
        ]
    return Table("Measured properties", "Properties", summary.names, rows, _legend(rows))


def key_properties(summary: Summary) -> Table:
    """A few, at one size, for where room is short."""
    found: dict[str, dict[str, PropertyRow]] = {}
    for row in summary.properties:
        if row.size == _KEY_SIZE and row.property in _KEY_PROPERTIES:
            found.setdefault(f"{row.property}, {row.unit}", {})[row.allocator] = row
    rows = [
        Row(label, [_property_cell(by.get(n)) for n in summary.names])
        for label, by in found.items()
    ]
    title = f"Properties at {byte_size(_KEY_SIZE)}"
    return Table(title, title, summary.names, rows, _legend(rows))


def abi_counts(summary: Summary) -> Table:
    counts = Counter((row.allocator, row.result) for row in summary.conformance)
    checked = {row.allocator for row in summary.conformance}

    def cell(name: str, result: Result) -> Cell:
        count = counts[name, result]
        tone: Tone = "quiet" if not count else "worse" if result == "fail" else ""
        return Cell(str(count), tone=tone) if name in checked else Cell()

    rows = [
        Row(result, [cell(n, result) for n in summary.names])
        for result in get_args(Result)
        if counts
    ]
    return Table("ABI checks", "ABI checks", summary.names, rows)


def abi_findings(summary: Summary) -> dict[str, dict[str, ConformanceRow]]:
    """The checks that some allocator did not pass, failures first, each by allocator."""
    checks: dict[str, dict[str, ConformanceRow]] = {}
    for row in summary.conformance:
        checks.setdefault(row.check, {})[row.allocator] = row
    return {
        check: rows
        for result in ("fail", "differs")
        for check, rows in checks.items()
        if any(row.result == result for row in rows.values())
    }


def abi_differences(summary: Summary) -> Table:

    def cell(row: ConformanceRow | None) -> Cell:
        return Cell(row.result, tone=_TONES[row.result], hint=row.reason) if row else Cell()

    found = abi_findings(summary).items()
    rows = [Row(check, [cell(by_name.get(n)) for n in summary.names]) for check, by_name in found]
    said = ["A check that every allocator passed is left out."]
    return Table("ABI differences", "check", summary.names, rows, said)
