"""The findings, and what was tried."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from heaptrial.display import numbers
from heaptrial.display.tables import Cell, Row, Table
from heaptrial.kinds.findings.attacks import AttackGoal
from heaptrial.kinds.findings.calls import GOALS
from heaptrial.kinds.findings.fault_text import function_name
from heaptrial.kinds.findings.loop import FindingRow
from heaptrial.kinds.findings.rows import FindingsSummary, HuntRow, SearchRow
from heaptrial.protocol.sections import (
    Column,
    CsvRow,
    Entry,
    JunitCase,
    Listing,
    Loss,
    Section,
    brief,
    in_full,
)
from heaptrial.text import listed


def shown_in(row: FindingRow) -> str:
    if not row.trials:
        return "its program has not run"
    return f"its program showed it in {round(row.rate * row.trials)} of {row.trials} fresh trials"


def findings_listing(summary: FindingsSummary) -> Listing:
    """The first of each allocator come first, since a short list shows only so many."""
    places, ranked = Counter[str](), []
    for row in summary.findings:
        places[row.allocator] += 1
        doubt = "" if row.rate == 1 else f"; {shown_in(row)}"
        interval = f" (95% interval: {numbers.share_range(row.interval)}%)" * bool(row.trials)
        note = f"{row.id}: {shown_in(row)}{interval}."
        note += f" The promise is from {row.promised_by}." * bool(row.promised_by)
        note += f" Probably the same cause: {', '.join(row.alike)}." * bool(row.alike)
        entry = Entry(
            row.allocator, [f"{row.detail}{doubt}.", row.file], note=note, code=row.source
        )
        ranked.append((places[row.allocator], entry))
    return Listing("Findings", [entry for _, entry in sorted(ranked, key=lambda pair: pair[0])])


def _count(number: int) -> str:
    return f"{number / 1e6:,.0f}M" if number >= 10**7 else f"{number:,}"


def _row(summary: FindingsSummary, label: str, cell: Callable[[HuntRow], Cell]) -> Row:
    hunts = {hunt.allocator: hunt for hunt in summary.hunts}
    return Row(label, [cell(hunts[name]) if name in hunts else Cell() for name in summary.names])


def _counted(summary: FindingsSummary, label: str, number: Callable[[HuntRow], int]) -> Row:
    return _row(
        summary,
        label,
        lambda hunt: Cell(_count(number(hunt)), tone="" if number(hunt) else "quiet"),
    )


def _found(summary: FindingsSummary, hunt: HuntRow) -> Cell:
    own = sum(
        (row.allocator, row.suite) == (hunt.allocator, hunt.suite) for row in summary.findings
    )
    return Cell(str(own), tone="worse" if own else "quiet")


def columns(summary: FindingsSummary) -> Iterator[Column]:
    if summary.hunts:
        cells = {hunt.allocator: _found(summary, hunt) for hunt in summary.hunts}
        meaning = "A bug found is a promise that the allocator broke in generated, valid calls."
        yield Column("bugs found in it", cells, [meaning])


def hunt_counts(summary: FindingsSummary) -> Table:
    def used(hunt: HuntRow) -> Cell:
        return Cell(f"{sum(map(bool, hunt.entry_points.values()))}/{len(hunt.entry_points)}")

    rows = [
        _row(summary, "findings", lambda hunt: _found(summary, hunt)),
        _counted(
            summary, "answers unlike glibc's", lambda hunt: len({a.goal for a in hunt.answers})
        ),
        _counted(summary, "calls tried", lambda hunt: hunt.calls),
        _counted(summary, "refusals tried", lambda hunt: hunt.refusals),
        _counted(summary, "thread switches tried", lambda hunt: hunt.schedules),
        _row(summary, "entry points called", used),
    ]
    if any(hunt.unaffordable for hunt in summary.hunts):
        label = "shortened to fit memory"
        rows.append(_counted(summary, label, lambda hunt: hunt.unaffordable))
    note = (
        "Valid use: a finding is a promise broken in generated calls, and an answer differs from "
        "glibc's but breaks none. No finding means none in these calls; --budget tries more."
    )
    return Table("Valid use", "Valid use", summary.names, rows if summary.hunts else [], [note])


def answers_table(summary: FindingsSummary) -> Table:
    def cell(hunt: HuntRow, goal: str) -> Cell:
        if given := [answer.detail for answer in hunt.answers if answer.goal == goal]:
            return Cell("yes", hint="; ".join(dict.fromkeys(given)))
        return Cell("no", tone="quiet") if goal in hunt.as_glibc else Cell()

    def row(goal: str) -> Row:
        label = GOALS[goal.replace("-", "_")].value.format("a call")
        return _row(summary, label, lambda hunt: cell(hunt, goal))

    goals = sorted({answer.goal for hunt in summary.hunts for answer in hunt.answers})
    note = "Whether the allocator gave this answer, where the standards leave room or disagree."
    return Table("Answers unlike glibc's", "answer", summary.names, list(map(row, goals)), [note])


def coverage_table(summary: FindingsSummary) -> Table:
    def sizes(name: str) -> Row:
        return _counted(summary, name, lambda hunt: hunt.sizes[name])

    def calls(op: str) -> Row:
        return _counted(summary, function_name(op), lambda hunt: hunt.entry_points[op])

    rows = []
    for first in summary.hunts[:1]:
        rows = [
            Row("Sequences", []),
            _counted(summary, "tried", lambda hunt: hunt.sequences),
            _counted(summary, "ended by the memory cap or the machine", lambda hunt: hunt.limited),
            _counted(summary, "shortened for lack of memory", lambda hunt: hunt.unaffordable),
            _counted(summary, "skipped for lack of time", lambda hunt: hunt.skipped),
            _counted(summary, "grew at first, and not followed up", lambda hunt: hunt.unsettled),
            _counted(summary, "seen once, and never again", lambda hunt: hunt.refuted),
            _counted(summary, "threads started", lambda hunt: hunt.threads),
            _counted(summary, "forks", lambda hunt: hunt.forks),
            Row("Requests, by size", []),
            *map(sizes, first.sizes),
            Row("Calls, by entry point", []),
            *map(calls, first.entry_points),
        ]
    note = "An optional function is called only if the allocator's library has it. M is millions."
    return Table("What the hunt tried", "count", summary.names, rows, [note])


_NOTES = [
    "A cell gives the valid calls, the block size and the rate in fresh trials of the best attack "
    "on the goal; a shorter one that works less often may be among the findings. Where nothing was "
    "found, it gives the sequences that could have shown the goal. That is the effort spent, and "
    "no proof that there is nothing to find.",
]


def _cell(summary: FindingsSummary, search: SearchRow | None, goal: AttackGoal) -> Cell:
    if search is None or goal not in search.goals:
        return Cell()
    found = [
        r for r in summary.findings if (r.allocator, r.goal) == (search.allocator, goal) and r.size
    ]
    if not found:
        failed = search.unconfirmed.get(goal, 0)
        hint = f"{failed} of its attacks failed in fresh trials" if failed else ""
        return Cell("nothing found", f"in {search.goals[goal]:,}", "quiet", hint=hint)
    best = min(found, key=lambda row: row.calls / row.rate**2)
    detail = f"{numbers.byte_size(best.size or 0)}, {numbers.share(best.rate)}%"
    return Cell(f"{best.calls:,} call{'s' * (best.calls != 1)}", detail, "worse", hint=best.detail)


def goals_table(summary: FindingsSummary) -> Table:
    found = {search.allocator: search for search in summary.searches}
    searches = [found.get(name) for name in summary.names]
    rows = [
        Row(goal.value, [_cell(summary, search, goal) for search in searches])
        for goal in AttackGoal
        if any(goal in search.goals for search in summary.searches)
    ]
    if rows:
        counts = [Cell(f"{one.sequences:,}") if one else Cell() for one in searches]
        seconds = [Cell(f"{one.cpu_s:,.0f}") if one else Cell() for one in searches]
        rows += [Row("sequences screened", counts, True), Row("CPU seconds", seconds, True)]
    if any(search.unaffordable for search in summary.searches):
        left_out = [Cell(f"{one.unaffordable:,}") if one else Cell() for one in searches]
        rows.append(Row("left out for lack of memory", left_out, True))
    return Table("Search for weaknesses", "Goal", summary.names, rows, _NOTES)


def sections(summary: FindingsSummary) -> Iterator[Section]:
    blocks = [
        brief(goals_table(summary)),
        brief(hunt_counts(summary)),
        brief(findings_listing(summary)),
    ]
    blocks += [in_full(answers_table(summary)), in_full(coverage_table(summary), is_folded=True)]
    about = (
        "Each finding is a small program, shrunk from generated calls and run in fresh processes."
    )
    yield Section("findings", "Findings", blocks, about)


def files(summary: FindingsSummary) -> Iterator[tuple[str, str]]:
    answers = (answer for hunt in summary.hunts for answer in hunt.answers)
    return ((row.file, row.source) for row in (*summary.findings, *answers) if row.source)


def _faultless(summary: FindingsSummary) -> list[HuntRow]:
    faulty = {(row.allocator, row.suite) for row in summary.findings}
    return [hunt for hunt in summary.hunts if (hunt.allocator, hunt.suite) not in faulty]


def _faults_alone(summary: FindingsSummary, name: str) -> Iterator[Loss]:
    for hunt in _faultless(summary)[:1]:
        own = [r.goal for r in summary.findings if (r.allocator, r.suite) == (name, hunt.suite)]
        if goals := list(dict.fromkeys(own)):
            yield Loss("Valid use", f"shows {listed(goals)}; {hunt.allocator} shows none", len(own))


def losses(summary: FindingsSummary, name: str) -> list[Iterable[Loss]]:
    """A search sets no allocator against another."""
    return [_faults_alone(summary, name)] if summary.hunts else []


def records(summary: FindingsSummary) -> Iterator[CsvRow]:
    for row in summary.findings:
        key = ("finding", row.suite, row.id, row.allocator)
        yield CsvRow(*key, "rate", row.rate, *row.interval, n=row.trials, text=row.file)
    for hunt in summary.hunts:
        yield CsvRow("hunt", hunt.suite, "", hunt.allocator, "calls", hunt.calls, n=hunt.sequences)


def tests(summary: FindingsSummary) -> Iterator[JunitCase]:
    for row in summary.findings:
        message = f"{row.detail}; {shown_in(row)}. {row.file}"
        yield JunitCase.of(row.allocator, row.suite, row.id, "failure", message)
    for hunt in _faultless(summary):
        yield JunitCase.of(
            hunt.allocator, hunt.suite, "hunt", "passed", f"no finding in {hunt.calls:,} calls"
        )
