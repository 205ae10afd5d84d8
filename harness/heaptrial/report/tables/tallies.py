"""An outside suite's verdicts for each of its families, such as Juliet's for each CWE."""

from collections.abc import Collection

from heaptrial.judge.outcomes import STOPPED, Outcome
from heaptrial.report.tables.model import Cell, Row, Table
from heaptrial.summary.model import Summary

Verdicts = dict[Outcome, int]

_MEANING = (
    "Each bold row counts the family's cases that were stopped: detected, faulted or prevented. "
    "The rows under it count its cases by verdict."
)


def _family_rows(family: str, columns: list[Verdicts]) -> list[Row]:
    def cells(outcomes: Collection[Outcome]) -> list[Cell]:
        counts = [sum(verdicts.get(outcome, 0) for outcome in outcomes) for verdicts in columns]
        return [Cell(f"{count:,}", tone="" if count else "quiet") for count in counts]

    seen = [outcome for outcome in Outcome if any(outcome in verdicts for verdicts in columns)]
    stopped = Row(f"{family}: stopped, of {sum(columns[0].values()):,}", cells(STOPPED), True)
    return [stopped, *(Row(outcome, cells([outcome])) for outcome in seen)]


def family_tally_tables(summary: Summary) -> list[Table]:
    found: dict[str, dict[str, dict[str, Verdicts]]] = {}
    for row in summary.tallies:
        if row.family not in (None, "", row.suite):
            families = found.setdefault(row.suite, {})
            families.setdefault(str(row.family), {})[row.allocator] = row.verdicts
    return [
        Table(
            f"Outside suite, by family: {suite}",
            suite,
            summary.names,
            [
                row
                for family, by_name in families.items()
                for row in _family_rows(family, [by_name[name] for name in summary.names])
            ],
            [_MEANING],
            nests=True,
        )
        for suite, families in found.items()
    ]
