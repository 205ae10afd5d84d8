"""The counters that allocators keep of themselves."""

from heaptrial.report.costs import MICRO
from heaptrial.report.tables.cells import CostCells
from heaptrial.report.tables.model import Cell, Row, Table
from heaptrial.summary.model import Summary

_MEANING = (
    "Counters are the allocator's own word, as its recipe declares them: the median of the timed "
    "runs, with its 95% interval."
)


def counter_table(summary: Summary) -> Table:
    """The micro suite has so many workloads that it is shown only if it is alone."""
    cells, rows = CostCells(summary), []
    counted = [row for row in summary.benchmarks if row.counter]
    counted = [row for row in counted if row.suite != MICRO] or counted
    for metric in dict.fromkeys(row.metric for row in counted):
        rows.append(Row(metric, []))
        for suite, name in dict.fromkeys(
            (r.suite, r.workload) for r in counted if r.metric == metric
        ):
            found = [cells.row(suite, name, metric, allocator) for allocator in cells.names]
            line = [cells.alone(row) if row and row.counter else Cell() for row in found]
            rows.append(Row(f"{suite}/{name}", line))
    return Table("Allocators' own counters", "Counters", cells.names, rows, [_MEANING])
