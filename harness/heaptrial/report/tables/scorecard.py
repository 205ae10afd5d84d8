"""The tables that sum a run up."""

from collections import Counter

from heaptrial.plan.own_command import BENCH
from heaptrial.report import costs, notes
from heaptrial.report.leaders import listed, total_shares
from heaptrial.report.tables.cells import CostCells
from heaptrial.report.tables.model import Cell, Row, Table
from heaptrial.report.tables.security import AT_EXIT, at_exit_cell
from heaptrial.summary import numbers
from heaptrial.summary.model import ShareRow, Summary

HEADLINES = {
    "64 B latency, pair": ("latency/pair/64", "latency_ns"),
    "64 B latency, live": ("latency/live/64", "latency_ns"),
    "throughput, 1 thread": ("throughput/1", "throughput_ops_s"),
    "throughput, 4 threads": ("throughput/4", "throughput_ops_s"),
    "peak RSS": (costs.FOOTPRINT, "peak_rss_kib"),
}
_BENCH_METRICS = {"wall time": "wall_s", "CPU time": "cpu_s", "peak RSS": "peak_rss_kib"}
_FEW_WORKLOADS = 12


def _stopped_cell(row: ShareRow | None) -> Cell:
    if row is None:
        return Cell()
    return Cell(
        f"{numbers.share(row.stopped)}%", numbers.share_range(row.interval), bar=row.stopped
    )


def _abi_cell(summary: Summary, name: str) -> Cell:
    results = Counter(row.result for row in summary.conformance if row.allocator == name)
    if not results:
        return Cell()
    return Cell(str(results["fail"]), f"of {results.total()}", "worse" if results["fail"] else "")


def _overview_yardsticks(summary: Summary) -> list[costs.Yardstick]:
    if len(summary.allocators) < 2:
        return []
    sticks = costs.overhead_yardsticks(summary)
    mains = (costs.main_yardstick(summary, "time"), costs.main_yardstick(summary, "memory"))
    others = [stick for stick in mains if stick and stick not in sticks]
    return sorted(sticks + others, key=lambda stick: stick.suite == costs.MICRO)


def overview(summary: Summary) -> Table:
    """A row for each allocator, the strongest first. Testing tools follow apart."""
    cells, shares = CostCells(summary), total_shares(summary)
    names = sorted(cells.names, key=lambda n: -shares[n].stopped if n in shares else 1)
    names.sort(key=summary.tools.__contains__)
    columns: dict[str, list[Cell]] = {}
    said = []
    if shares:
        columns["stopped"] = [_stopped_cell(shares.get(name)) for name in names]
        columns["detected"] = [
            Cell(f"{numbers.share(shares[name].detected)}%") if name in shares else Cell()
            for name in names
        ]
        said.append("Stopped is detected, faulted or prevented; every family weighs the same.")
    if any(share.at_exit for share in shares.values()):
        columns["only at exit"] = [at_exit_cell(shares.get(name)) for name in names]
        said.append(AT_EXIT)
    if sticks := _overview_yardsticks(summary):
        said.append(f"Costs are against {summary.baseline}; a suite's is its geometric mean.")
    for stick in sticks:
        columns[stick.label] = [cells.as_percent(stick.costs.get(name), name) for name in names]
    if said:
        said.append("Ranges are 95% intervals.")
    if summary.conformance:
        columns["ABI checks failed"] = [_abi_cell(summary, name) for name in names]
    rows = [
        Row(name, [column[place] for column in columns.values()])
        for place, name in enumerate(names if columns else ())
    ]
    if tools := [place for place, row in enumerate(rows) if row.label in summary.tools]:
        rows.insert(tools[0], Row("testing tools", []))
    said += cells.legend(rows) + costs.cost_notes(summary) + notes.weights_notes(summary)
    return Table("Scorecard", "allocator", list(columns), rows, said)


def _single_workloads(summary: Summary, cells: CostCells) -> list[Row]:
    """The micro suite's headlines. Of other suites, each workload if there are few."""
    rows = [
        row for label, key in HEADLINES.items() for row in cells.medians(label, costs.MICRO, *key)
    ]
    timed = costs.workload_rows(summary, "time")
    others = {key: found for key, found in timed.items() if key[0] != costs.MICRO or not rows}
    averaged = {stick.suite for stick in costs.means_of_several(summary)}
    for (suite, workload), found in others.items():
        if suite == BENCH:
            for label, metric in _BENCH_METRICS.items():
                rows += cells.medians(label, suite, workload, metric)
        elif any(row.suite == suite for row in summary.replays):
            continue  # they have a table of their own
        elif len(others) <= _FEW_WORKLOADS or suite not in averaged:
            rows += cells.medians(workload, suite, workload, next(iter(found.values())).metric)
    return rows


def cost_summary(summary: Summary) -> Table:
    cells = CostCells(summary)
    means = costs.means_of_several(summary)
    own = [stick for stick in costs.mean_yardsticks(summary) if stick.suite == BENCH]
    rows = [
        Row(stick.label, [cells.as_percent(stick.costs.get(n), n) for n in cells.names], True)
        for stick in sorted(
            costs.overhead_yardsticks(summary) + means + own, key=lambda s: s.suite == costs.MICRO
        )
        if len(cells.names) > 1
    ]
    rows += _single_workloads(summary, cells)
    said = cells.medians_notes(rows) + costs.cost_notes(summary) + notes.weights_notes(summary)
    if means and len(cells.names) > 1:
        said.insert(1, "A suite's row is the geometric mean over the workloads that all finished.")
    left_out = {f"{r.suite}/{name}": None for r in summary.geometric_means for name in r.left_out}
    if left_out:
        said.append(f"Left out of the means: {listed(left_out, _FEW_WORKLOADS)}.")
    return Table("Cost", "Cost", cells.names, rows, said)
