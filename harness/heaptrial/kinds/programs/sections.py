"""The real bugs, the verdicts of outside suites, and what `heaptrial try` found."""

from collections.abc import Collection, Iterator

from heaptrial.display.tables import Cell, Row, Table
from heaptrial.judge.outcomes import STOPPED, Outcome
from heaptrial.kinds.programs.bug_tables import (
    k_of_n,
    real_bugs_evidence,
    real_bugs_table,
    real_bugs_totals,
    tried_table,
)
from heaptrial.kinds.programs.rows import ProgramsSummary
from heaptrial.protocol.sections import Block, Column, CsvRow, Loss, Section, brief


def _tally_table(summary: ProgramsSummary, suite: str) -> Table:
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
    said = ["Outside suites count cases by verdict, and the scorecard leaves them out."]
    return Table(f"Outside suite: {suite}", suite, names, rows, said)


def tally_tables(summary: ProgramsSummary) -> list[Table]:
    return [_tally_table(summary, s) for s in dict.fromkeys(row.suite for row in summary.tallies)]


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


def family_tally_tables(summary: ProgramsSummary) -> list[Table]:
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


def sections(summary: ProgramsSummary) -> Iterator[Section]:
    bugs = [brief(real_bugs_table(summary)), Block(real_bugs_evidence(summary), is_folded=True)]
    yield Section("real-bugs", "Real bugs", bugs)
    yield Section("tried", "Your program's inputs", [brief(tried_table(summary))], is_answer=True)
    blocks = [*map(brief, tally_tables(summary))]
    blocks += [Block(table, is_folded=True) for table in family_tally_tables(summary)]
    yield Section("outside", "Outside suites", blocks)


def totals(summary: ProgramsSummary) -> dict[tuple[str | None, str | None], list[Cell]]:
    names = summary.names
    found: dict[tuple[str | None, str | None], list[Cell]] = {}
    for row in summary.tallies:
        stopped = sum(row.verdicts.get(outcome, 0) for outcome in STOPPED)
        cases = sum(row.verdicts.values())
        cell = Cell(f"{stopped:,}", f"of {cases:,}", "" if stopped else "quiet", stopped / cases)
        cells = found.setdefault((row.suite, row.family), [Cell()] * len(names))
        cells[names.index(row.allocator)] = cell
    return found | real_bugs_totals(summary)


def columns(summary: ProgramsSummary) -> Iterator[Column]:
    if summary.real_bugs:
        cells = {row.allocator: k_of_n(row.stopped, row.bugs) for row in summary.real_bugs}
        meaning = "A real bug is stopped if every trial was detected, faulted or prevented."
        yield Column("real bugs stopped", cells, [meaning])


def losses(summary: ProgramsSummary, name: str) -> list[list[Loss]]:
    rivals = [row for row in summary.real_bugs if row.allocator in summary.rivals_of(name)]
    ours = next((row for row in summary.real_bugs if row.allocator == name), None)
    if ours is None or not rivals:
        return []
    best = max(rivals, key=lambda row: row.stopped)
    text = f"stops {ours.stopped} of {ours.bugs}; {best.allocator} stops {best.stopped}"
    return [[Loss("real bugs", text, best.stopped - ours.stopped)] * (best.stopped > ours.stopped)]


def records(summary: ProgramsSummary) -> Iterator[CsvRow]:
    for row in summary.real_bugs:
        yield CsvRow("real-bugs", "", "", row.allocator, "stopped", row.stopped, n=row.bugs)
    for tally in summary.tallies:
        key = ("tally", tally.suite, tally.family or "", tally.allocator)
        for verdict, count in tally.verdicts.items():
            yield CsvRow(*key, verdict, count, n=sum(tally.verdicts.values()))
