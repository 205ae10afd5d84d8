"""Time and memory for each workload, against the baseline."""

from dataclasses import replace
from typing import get_args

from heaptrial.model import CPU, PEAK_RSS, WALL
from heaptrial.model.replay import REPLAY
from heaptrial.report.costs import MICRO, NO_SLOWDOWN, Cost, cost_of, workload_rows
from heaptrial.report.tables.cells import CostCells, crowding
from heaptrial.report.tables.model import Cell, Row, Table
from heaptrial.summary import numbers
from heaptrial.summary.means import Measure
from heaptrial.summary.model import BenchmarkRow, Summary

_METRIC_NAMES = {WALL.name: "wall time", CPU.name: "CPU time", PEAK_RSS.name: "peak RSS"}


def workload_suites(summary: Summary) -> list[str]:
    """All but the micro suite, which has tables of its own."""
    return list(dict.fromkeys(row.suite for row in summary.benchmarks if row.suite != MICRO))


def _by_workload(
    summary: Summary, suite: str, measure: Measure
) -> dict[str, dict[str, BenchmarkRow]]:
    found = workload_rows(summary, measure).items()
    return {workload: rows for (owner, workload), rows in found if owner == suite}


def _normalised_cell(cells: CostCells, row: BenchmarkRow) -> Cell:
    cost, median = cost_of(row), numbers.quantity(row.metric, row.median)
    if cost is None:
        return replace(cells.alone(row), hint=f"no ratio to {cells.baseline}")
    cell = cells.as_ratio(cost, row.allocator)
    return replace(cell, detail=cell.detail or median, hint=median)


def normalised(summary: Summary, suite: str, measure: Measure) -> Table:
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
    title = f"{'Time' if measure == 'time' else 'Peak RSS'}: {suite}"
    return Table(title, "workload", cells.names, rows, said + cells.legend(rows))


def normalised_tables(summary: Summary) -> list[Table]:
    suites, measures = workload_suites(summary), get_args(Measure)
    tables = [normalised(summary, suite, measure) for suite in suites for measure in measures]
    return [table for table in tables if table]


def overhead_by_workload(summary: Summary, suite: str) -> Table:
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


def other_metrics(summary: Summary, suite: str) -> Table:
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
