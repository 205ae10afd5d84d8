"""Time and memory for each workload and each replay, against the baseline."""

from collections.abc import Iterator
from dataclasses import replace
from typing import get_args

from heaptrial.display import numbers
from heaptrial.display.tables import Cell, Row, Table
from heaptrial.kinds.timed.cells import CostCells, crowding
from heaptrial.kinds.timed.costs import (
    MICRO,
    NO_SLOWDOWN,
    SLOWDOWN_ERROR,
    cost_notes,
    cost_of,
    mean_bases,
    means_of_several,
    served_notes,
    slowdown_bases,
    weights_notes,
    workload_rows,
)
from heaptrial.kinds.timed.measurements import PATTERNS
from heaptrial.kinds.timed.micro_tables import HEADLINES
from heaptrial.kinds.timed.replay import (
    ALLOCATOR_TIME,
    FRAGMENTATION,
    HEAP_PEAK,
    IDEAL_PEAK,
    REPLAY,
)
from heaptrial.kinds.timed.rows import BenchmarkRow, OverheadRow, TimedSummary
from heaptrial.kinds.timed.suites import BENCH
from heaptrial.model import CPU, PEAK_RSS, WALL
from heaptrial.model.metric import Measure
from heaptrial.protocol.sections import Cost
from heaptrial.text import listed

_BENCH_METRICS = {"wall time": "wall_s", "CPU time": "cpu_s", "peak RSS": "peak_rss_kib"}
_FEW_WORKLOADS = 12


def _single_workloads(summary: TimedSummary, cells: CostCells) -> list[Row]:
    """The micro suite's headlines. Of other suites, each workload if there are few."""
    rows = [row for label, key in HEADLINES.items() for row in cells.medians(label, MICRO, *key)]
    timed = workload_rows(summary, "time")
    others = {key: found for key, found in timed.items() if key[0] != MICRO or not rows}
    averaged = {basis.suite for basis in means_of_several(summary)}
    for (suite, workload), found in others.items():
        if suite == BENCH:
            for label, metric in _BENCH_METRICS.items():
                rows += cells.medians(label, suite, workload, metric)
        elif any(row.suite == suite for row in summary.replays):
            continue  # they have a table of their own
        elif len(others) <= _FEW_WORKLOADS or suite not in averaged:
            rows += cells.medians(workload, suite, workload, next(iter(found.values())).metric)
    return rows


def _largest_part(row: OverheadRow | None) -> Cell:
    if row is None or not any(row.contributions.values()):
        return Cell()
    size, points = max(row.contributions.items(), key=lambda pair: abs(pair[1]))
    return Cell(numbers.byte_size(size), f"{numbers.signed(points)} points")


def _overhead_rows(summary: TimedSummary, cells: CostCells) -> Iterator[Row]:
    """Each weighted overhead, and under it the size that makes up most of it."""
    for pattern in PATTERNS if len(cells.names) > 1 else ():
        if found := {row.allocator: row for row in summary.overhead if row.pattern == pattern}:
            costs = {n: Cost.of_percent(row.percent, row.interval) for n, row in found.items()}
            line = [cells.as_percent(costs.get(name), name) for name in cells.names]
            yield Row(f"weighted overhead, {pattern}", line)
            yield Row("its largest part", [_largest_part(found.get(n)) for n in cells.names])


def cost_summary(summary: TimedSummary) -> Table:
    cells = CostCells(summary)
    means = means_of_several(summary)
    own = [basis for basis in mean_bases(summary) if basis.suite == BENCH]
    rows = [
        Row(basis.label, [cells.as_percent(basis.costs.get(n), n) for n in cells.names], True)
        for basis in slowdown_bases(summary) + sorted(means + own, key=lambda s: s.suite == MICRO)
        if len(cells.names) > 1
    ]
    rows += _overhead_rows(summary, cells)
    rows += _single_workloads(summary, cells)
    said = cells.medians_notes(rows) + cost_notes(summary) + weights_notes(summary)
    said += served_notes(summary)
    if means and len(cells.names) > 1:
        said.insert(1, "A suite's row is the geometric mean over the workloads that all finished.")
    left_out = {f"{r.suite}/{name}": None for r in summary.geometric_means for name in r.left_out}
    if left_out:
        said.append(f"Left out of the means: {listed(left_out, _FEW_WORKLOADS)}.")
    return Table("Cost", "Cost", cells.names, rows, said)


_METRIC_NAMES = {WALL.name: "wall time", CPU.name: "CPU time", PEAK_RSS.name: "peak RSS"}


def workload_suites(summary: TimedSummary) -> list[str]:
    """All but the micro suite, which has tables of its own."""
    return list(dict.fromkeys(row.suite for row in summary.benchmarks if row.suite != MICRO))


def _by_workload(
    summary: TimedSummary, suite: str, measure: Measure
) -> dict[str, dict[str, BenchmarkRow]]:
    found = workload_rows(summary, measure).items()
    return {workload: rows for (owner, workload), rows in found if owner == suite}


def _normalised_cell(cells: CostCells, row: BenchmarkRow) -> Cell:
    cost, median = cost_of(row), numbers.quantity(row.metric, row.median)
    if cost is None:
        return replace(cells.alone(row), hint=f"no ratio to {cells.baseline}")
    cell = cells.as_ratio(cost, row.allocator)
    return replace(cell, detail=cell.detail or median, hint=median)


def normalised(summary: TimedSummary, suite: str, measure: Measure) -> Table:
    """A row for each workload and a column for each allocator, as in the StarMalloc paper."""
    cells = CostCells(summary)
    rows = [
        Row(
            workload + crowding(found.values()),
            [
                _normalised_cell(cells, found[n])
                if n in found
                else cells.absent(suite, workload, n)
                for n in cells.names
            ],
        )
        for workload, found in _by_workload(summary, suite, measure).items()
    ]
    means = [r for r in summary.geometric_means if (r.suite, r.measure) == (suite, measure)]
    said = [f"Ratios to {cells.baseline}, with 95% intervals; lower is better."]
    if measure == "time" and suite == REPLAY:
        said.append(NO_SLOWDOWN)
    elif measure == "time":
        said.append("Where a workload reports a rate, the ratio is that of its time per operation.")
    if means and len(rows) > 1:
        costs = {row.allocator: Cost(row.ratio, row.interval) for row in means}
        rows.append(
            Row("geometric mean", [cells.as_ratio(costs.get(n), n) for n in cells.names], True)
        )
        said += [f"The mean leaves out {name}: {why}." for name, why in means[0].left_out.items()]
        if lacking := [name for name in cells.names if name not in costs]:
            said.append(f"Too few of them ran for a mean under {listed(lacking, len(lacking))}.")
    title = f"{'Time' if measure == 'time' else 'Peak RSS'}: {suite}"
    return Table(title, "workload", cells.names, rows, said + cells.legend(rows))


def normalised_tables(summary: TimedSummary) -> list[Table]:
    suites, measures = workload_suites(summary), get_args(Measure)
    tables = [normalised(summary, suite, measure) for suite in suites for measure in measures]
    return [table for table in tables if table]


def overhead_by_workload(summary: TimedSummary, suite: str) -> Table:
    """Each median beside its overhead, as in the compatmalloc paper's table of applications."""
    cells = CostCells(summary)
    others = [name for name in cells.names if name != cells.baseline]
    rows = []
    for workload, found in _by_workload(summary, suite, "time").items():
        line = []
        for name in (cells.baseline, *others):
            row = found.get(name)
            line.append(cells.alone(row) if row else cells.absent(suite, workload, name))
            if name != cells.baseline:
                line.append(cells.as_percent(cost_of(row) if row else None, name))
        rows.append(Row(workload + crowding(found.values()), line))
    columns = [cells.baseline, *(heading for name in others for heading in (name, "overhead"))]
    said = [
        "Medians, with 95% intervals. The overhead comes from paired rounds, so it can differ "
        "from the ratio of two medians.",
        *cells.legend(rows),
        *([NO_SLOWDOWN] if suite == REPLAY else []),
    ]
    return Table(f"Overhead: {suite}", "workload", columns, rows, said, repeated=1, together=2)


def other_metrics(summary: TimedSummary, suite: str) -> Table:
    """Every metric of every workload, in its own unit."""
    cells = CostCells(summary)
    metrics: dict[str, dict[str, None]] = {}
    for row in summary.benchmarks:
        if row.suite == suite:
            metrics.setdefault(row.workload, {})[row.metric] = None
    rows = []
    for workload, names in metrics.items():
        rows.append(Row(workload, []))
        for metric in names:
            rows += cells.medians(_METRIC_NAMES.get(metric, metric), suite, workload, metric)
    return Table(f"Every metric: {suite}", "metric", cells.names, rows, cells.medians_notes(rows))


_LABELS = {
    PEAK_RSS: "peak RSS",
    HEAP_PEAK: "heap's peak",
    IDEAL_PEAK: "ideal peak",
    FRAGMENTATION: "fragmentation (%)",
    ALLOCATOR_TIME: "allocator time",
}
_MEANINGS = (
    "Peak RSS is the heap plus what the recorded program held outside it. The ideal peak is the "
    "most bytes live at once. Fragmentation is the share of the resident heap that held no live "
    "byte, over the whole replay."
)


_NO_TIME = (
    "an expected slowdown needs the baseline's replay and the program's own time, which a trace "
    "lacks if it is from release 0.1.0, reached a limit, or was recorded without ptrace."
)


def replay_table(summary: TimedSummary) -> Table:
    cells, rows = CostCells(summary), []
    gaps = {(row.suite, row.workload): row.gaps for row in summary.replays}
    expected = {basis.workload: basis.costs for basis in slowdown_bases(summary)}
    for suite, trace in gaps:
        rows.append(Row(trace, []))
        if costs := expected.get(trace):
            line = [cells.as_percent(costs.get(name), name) for name in cells.names]
            rows.append(Row("expected slowdown", line))
        for metric, label in _LABELS.items():
            if metric is not IDEAL_PEAK:
                rows += cells.medians(label, suite, trace, metric.name)
                continue
            found = [cells.row(suite, trace, metric.name, name) for name in cells.names]
            exact = [Cell(numbers.quantity(r.metric, r.median)) if r else Cell() for r in found]
            rows.append(Row(label, exact))
    lacking = [f"{trace}: {text}." for (_, trace), text in gaps.items() if text]
    said = [*lacking, *cells.medians_notes(rows), _MEANINGS, NO_SLOWDOWN]
    said += [SLOWDOWN_ERROR] * bool(expected)
    said += [f"{trace}: {_NO_TIME}" for _, trace in gaps if trace not in expected]
    return Table("Replays", "Replay", cells.names, rows, said)
