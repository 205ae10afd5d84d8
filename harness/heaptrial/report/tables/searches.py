"""The goals of the search for weaknesses, by allocator."""

from heaptrial.model.attacks import Aim
from heaptrial.report.tables.model import Cell, Row, Table
from heaptrial.summary import numbers
from heaptrial.summary.model import Summary
from heaptrial.summary.searches import SearchRow

_NOTES = [
    "A cell gives the calls, the block size and the rate in fresh trials of the best attack on the "
    "goal; a shorter one that works less often may be among the findings. Where nothing was found, "
    "it gives the sequences that could have shown the goal. That is the effort spent, and no proof "
    "that there is nothing to find.",
]


def _cell(summary: Summary, search: SearchRow | None, goal: Aim) -> Cell:
    if search is None or goal not in search.goals:
        return Cell()
    found = [
        r for r in summary.findings if (r.allocator, r.goal) == (search.allocator, goal) and r.size
    ]
    if not found:
        failed = search.unconfirmed.get(goal, 0)
        hint = f"{failed} of its leads failed in fresh trials" if failed else ""
        return Cell("nothing found", f"in {search.goals[goal]:,}", "quiet", hint=hint)
    best = min(found, key=lambda row: row.calls / row.rate**2)
    detail = f"{numbers.byte_size(best.size or 0)}, {numbers.share(best.rate)}%"
    return Cell(f"{best.calls:,} call{'s' * (best.calls != 1)}", detail, "worse", hint=best.detail)


def goals_table(summary: Summary) -> Table:
    found = {search.allocator: search for search in summary.searches}
    searches = [found.get(name) for name in summary.names]
    rows = [
        Row(goal.value, [_cell(summary, search, goal) for search in searches])
        for goal in Aim
        if any(goal in search.goals for search in summary.searches)
    ]
    if rows:
        counts = [Cell(f"{one.sequences:,}") if one else Cell() for one in searches]
        seconds = [Cell(f"{one.cpu_s:,.0f}") if one else Cell() for one in searches]
        rows += [Row("sequences screened", counts, True), Row("CPU seconds", seconds, True)]
    return Table("Search for weaknesses", "Goal", summary.names, rows, _NOTES)
