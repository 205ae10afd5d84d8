"""What `heaptrial try` found: a row for each input."""

from collections import defaultdict

from heaptrial.judge.outcomes import Outcome
from heaptrial.report.tables.model import Cell, Row, Table
from heaptrial.summary.model import Summary
from heaptrial.summary.security import CaseRow, SecurityRow

_MOST_EXPLAINED = 10
_LEGEND = (
    "k of n: the runs that the allocator stopped, by a check or a guard page. Not stopped: the "
    "misuse went unnoticed; whether it did harm cannot be seen. Crashed: the program died, but not "
    "by the allocator's doing. No credit: no heap misuse is confirmed. Invalid: no verdict."
)


def _cell(case: CaseRow, row: SecurityRow) -> Cell:
    if row.stopped:
        return Cell(f"{row.stopped} of {row.trials}", tone="better", hint=row.reason)
    has_verdict = row.verdict is not Outcome.INVALID
    if has_verdict and not case.misuse:
        return Cell("no credit", tone="quiet", hint=row.reason)
    text = "not stopped" if row.verdict is Outcome.MISSED else row.verdict
    return Cell(text, tone="worse" if has_verdict else "quiet", hint=row.reason)


def _evidence(case: CaseRow, rows: list[SecurityRow]) -> str:
    """Allocators under which the same was seen share a sentence."""
    alike = defaultdict(list)
    for row in rows:
        if row.verdict is not Outcome.MISSED:
            alike[row.reason].append(row.allocator)
    seen = "".join(f" Under {', '.join(names)}: {reason}." for reason, names in alike.items())
    return f"{case.case}: {case.misuse or 'no heap misuse is confirmed'}.{seen}"


def tried_table(summary: Summary) -> Table:
    cells = {(row.case, row.allocator): row for row in summary.security}
    cases = [case for case in summary.cases if case.misuse is not None]
    rows, said = [], []
    for case in cases:
        its = [cells[case.case, name] for name in summary.names]
        rows.append(Row(case.case, [_cell(case, row) for row in its], about=case.misuse or ""))
        said += [_evidence(case, its)] if len(rows) <= _MOST_EXPLAINED else []
    if len(rows) > _MOST_EXPLAINED:
        said.append("For the other inputs, see the report or `heaptrial explain`.")
    if len(rows) > 1:
        always = [
            sum(0 < row.trials == row.stopped for row in summary.security if row.allocator == name)
            for name in summary.names
        ]
        rows.append(
            Row("inputs always stopped", [Cell(f"{n} of {len(cases)}") for n in always], True)
        )
    return Table("Your program's inputs", "Stopped", summary.names, rows, [*said, _LEGEND])
