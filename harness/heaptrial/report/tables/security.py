"""What each allocator stopped."""

from collections.abc import Collection

from heaptrial.judge.outcomes import STOPPED, Outcome
from heaptrial.report.tables.model import Cell, Row, Table
from heaptrial.report.tables.tried import tried_table
from heaptrial.summary import numbers
from heaptrial.summary.model import ShareRow, Summary

Shares = dict[tuple[str | None, str | None], dict[str, ShareRow]]

AT_EXIT = "A detection at exit counts in both shares, though a program that never exits gets none."


def shares_by_family(summary: Summary) -> Shares:
    """By suite and family, then by allocator. One that could not be run has no share."""
    usable = {allocator.name for allocator in summary.allocators if allocator.usable}
    groups: Shares = {}
    for row in summary.shares:
        rows = groups.setdefault((row.suite, row.family), {})
        if row.allocator in usable:
            rows[row.allocator] = row
    return groups


def share_cell(row: ShareRow | None) -> Cell:
    if row is None:
        return Cell()
    return Cell(
        f"{numbers.share(row.stopped)}%",
        f"({numbers.share(row.detected)})",
        "" if row.stopped else "quiet",
        bar=row.stopped,
        is_inline=True,
        hint=f"95% interval: {numbers.share_range(row.interval)}%",
    )


def at_exit_cell(row: ShareRow | None) -> Cell:
    return (
        Cell(f"{numbers.share(row.at_exit)}%", tone="" if row.at_exit else "quiet")
        if row
        else Cell()
    )


def unscored_cases(summary: Summary) -> Table:
    """For a run with nothing else to show."""
    verdicts = {(row.suite, row.case, row.allocator): row.verdict for row in summary.security}
    rows = [
        Row(case.case, [Cell(verdicts[case.suite, case.case, name]) for name in summary.names])
        for case in summary.cases
        if not case.scored and not case.is_outside
    ]
    return Table("Unscored cases", "Verdict", summary.names, rows, ["These are in no share."])


def stopped_shares(summary: Summary) -> Table:
    groups = shares_by_family(summary)
    if not groups:
        return tried_table(summary) or unscored_cases(summary)
    suites = [suite for suite, family in groups if suite is not None and family is None]

    def row(label: str, suite: str | None, family: str | None) -> Row:
        cells = [share_cell(groups[suite, family].get(name)) for name in summary.names]
        return Row(label, cells, strong=family is None)

    rows = []
    for suite in suites:
        families = [family for owner, family in groups if owner == suite and family is not None]
        if len(suites) > 1:
            rows.append(row(suite, suite, None))
        if len(suites) == 1 or families != [suite]:
            rows += [row(family, suite, family) for family in families]
    if rows:
        rows.append(row("all families", None, None))
    said = ["The share of cases stopped and, in brackets, the share that a check detected."]
    if any(share.at_exit for share in groups.get((None, None), {}).values()):
        late = [at_exit_cell(groups[None, None].get(name)) for name in summary.names]
        rows.append(Row("detected only at exit", late))
        said.append(AT_EXIT)
    if unscored := {c.family: None for c in summary.cases if not c.scored and not c.is_outside}:
        said.append(f"Run, but in no share: {', '.join(unscored)}.")
    if any(row.forfeit for row in summary.security):
        said.append("A goal that is reached soon after its budget earns only part of the credit.")
    return Table("Stopped, by family", "Stopped (detected)", summary.names, rows, said, nests=True)


def _tally_table(summary: Summary, suite: str) -> Table:
    names = summary.names
    found = {
        r.allocator: r.verdicts for r in summary.tallies if (r.suite, r.family) == (suite, None)
    }

    def row(label: str, outcomes: Collection[Outcome], strong: bool = False) -> Row:
        counts = [sum(found[name].get(outcome, 0) for outcome in outcomes) for name in names]
        return Row(label, [Cell(f"{n:,}", tone="" if n else "quiet") for n in counts], strong)

    seen = {outcome for verdicts in found.values() for outcome in verdicts}
    rows = [row(outcome, [outcome]) for outcome in Outcome if outcome in seen]
    rows.append(row(f"stopped, of {sum(found[names[0]].values()):,}", STOPPED, strong=True))
    said = ["Outside suites count cases by verdict, and are in no stopped share."]
    return Table(f"Outside suite: {suite}", suite, names, rows, said)


def tally_tables(summary: Summary) -> list[Table]:
    return [_tally_table(summary, s) for s in dict.fromkeys(row.suite for row in summary.tallies)]
