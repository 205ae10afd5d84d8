"""Tables of watched programs against allocators: the real bugs, and the inputs of `try`."""

from collections import defaultdict
from collections.abc import Iterator

from heaptrial.display.tables import Cell, Row, Table, Tone
from heaptrial.judge.outcomes import NO_VERDICT, STOPPED, Outcome
from heaptrial.kinds.programs.rows import ProgramsSummary
from heaptrial.protocol.rows import CaseRow, SecurityRow
from heaptrial.protocol.sections import Entry, Listing

_MOST_EXPLAINED = 10
_WEAKNESSES = {122: "overflows", 125: "over-reads", 415: "double frees", 416: "uses after free"}
_HARM = (
    "Exploited: it reached another live block, or one block was handed out twice; +N is how many "
    "allocations the observer had to add. Prevented: it reached nobody's bytes, even with them."
)
_BUGS_LEGEND = (
    f"Detected, faulted: a check or a guard page stopped it before any harm. {_HARM} Crashed: "
    "it died somewhere else. Missed: it ran on. Neither shows harm or its absence."
)
_TRIED_LEGEND = (
    f"k of n: the runs that a check or a guard page stopped before any harm. {_HARM} Crashed, not "
    "stopped: nothing objected, and neither harm nor its absence was shown. No credit: no heap "
    "misuse is confirmed. Invalid, inconclusive: no verdict."
)


def k_of_n(stopped: int, cases: int) -> Cell:
    return Cell(f"{stopped} of {cases}", tone="" if stopped else "quiet", bar=stopped / cases)


def _cell(case: CaseRow, row: SecurityRow) -> Cell:
    if row.verdict in STOPPED:
        is_counted = not case.is_real and row.verdict is not Outcome.PREVENTED
        text = f"{row.stopped} of {row.trials}" if is_counted else row.verdict
        return Cell(text, tone="better", hint=row.reason)
    if row.verdict is not Outcome.INVALID and not case.misuse:
        return Cell("no credit", tone="quiet", hint=row.reason)
    text = "not stopped" if row.verdict is Outcome.MISSED and not case.is_real else row.verdict
    effort = f" +{row.effort:,}" if row.effort else ""
    tone: Tone = "quiet" if row.verdict in NO_VERDICT else "worse"
    return Cell(text + effort, tone=tone, hint=row.reason)


def _watched(
    summary: ProgramsSummary, is_real: bool
) -> Iterator[tuple[CaseRow, list[SecurityRow]]]:
    cells = {(row.suite, row.case, row.allocator): row for row in summary.security}
    for case in summary.cases:
        if case.misuse is not None and case.is_real == is_real:
            yield case, [cells[case.suite, case.case, name] for name in summary.names]


def _evidence(rows: list[SecurityRow]) -> list[str]:
    """Allocators under which the same was seen share a sentence."""
    alike = defaultdict(list)
    for row in rows:
        alike[row.reason].append(row.allocator)
    return [f"Under {', '.join(names)}: {reason}." for reason, names in alike.items()]


def _label(case: CaseRow) -> str:
    return case.case.removeprefix(f"{case.suite}/")


def _misuse(case: CaseRow) -> str:
    return case.misuse or "no heap misuse is confirmed"


def real_bugs_table(summary: ProgramsSummary) -> Table:
    groups = defaultdict(list)
    for case, its in sorted(_watched(summary, True), key=lambda pair: pair[0].cwe or 0):
        row = Row(_label(case), [_cell(case, row) for row in its], about=case.summary)
        groups[_WEAKNESSES.get(case.cwe or 0, "others")].append(row)
    rows = [row for title, its in groups.items() for row in (Row(title, []), *its)]
    totals = {row.allocator: k_of_n(row.stopped, row.bugs) for row in summary.real_bugs}
    if totals:
        rows.append(Row("stopped", [totals.get(name, Cell()) for name in summary.names], True))
    return Table("Real bugs, by allocator", "Real bug", summary.names, rows, [_BUGS_LEGEND])


def real_bugs_evidence(summary: ProgramsSummary) -> Listing:
    entries = [
        Entry(_label(case), [f"The checker's finding: {_misuse(case)}.", *_evidence(its)])
        for case, its in _watched(summary, True)
    ]
    return Listing("What was seen of each real bug", entries)


def real_bugs_totals(summary: ProgramsSummary) -> dict[tuple[str | None, str | None], list[Cell]]:
    groups: dict[tuple[str | None, str | None], list[list[SecurityRow]]] = defaultdict(list)
    for case, its in _watched(summary, True):
        for family in (None, case.family) if case.misuse else ():
            groups[case.suite, family].append(its)
    return {
        group: [
            k_of_n(sum(row.verdict in STOPPED for row in column), len(column))
            for column in zip(*rows, strict=True)
        ]
        for group, rows in groups.items()
    }


def tried_table(summary: ProgramsSummary) -> Table:
    watched = list(_watched(summary, False))
    rows = [
        Row(case.case, [_cell(case, row) for row in its], about=case.misuse or "")
        for case, its in watched
    ]
    said = [
        " ".join([f"{case.case}: {_misuse(case)}.", *_evidence(its)])
        for case, its in watched[:_MOST_EXPLAINED]
    ]
    if len(rows) > _MOST_EXPLAINED:
        said.append("For the other inputs, see the report or `heaptrial explain`.")
    if len(rows) > 1:
        columns = zip(*(its for _, its in watched), strict=True)
        always = [sum(0 < row.trials == row.stopped for row in column) for column in columns]
        rows.append(
            Row("inputs always stopped", [Cell(f"{n} of {len(watched)}") for n in always], True)
        )
    return Table("Your program's inputs", "Stopped", summary.names, rows, [*said, _TRIED_LEGEND])
