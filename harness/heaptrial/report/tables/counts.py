"""The table of --instructions."""

from heaptrial.judge.counts import INSTRUCTIONS, PAGE_FAULTS, SYSTEM_CALLS
from heaptrial.report.tables.cells import CostCells
from heaptrial.report.tables.model import Cell, Row, Table
from heaptrial.summary.model import BenchmarkRow, Summary

_NOTES = [
    "Instructions are those of the program and its libraries. System calls and page faults "
    "stand for the kernel's work, which the count leaves out.",
    "Each is a median, with its change from the baseline's. Servers and workloads of several "
    "threads are not counted.",
]


def _cell(row: BenchmarkRow | None, baseline: str) -> Cell:
    if row is None:
        return Cell()
    has_change = row.ratio is not None and row.allocator != baseline
    return Cell(f"{row.median:,.0f}", f"{(row.ratio or 1) - 1:+.2%}" if has_change else "")


def counts_table(summary: Summary) -> Table:
    cells, rows = CostCells(summary), []
    counted = ((r.suite, r.workload) for r in summary.benchmarks if r.metric == INSTRUCTIONS)
    for suite, workload in dict.fromkeys(counted):
        rows.append(Row(f"{suite}/{workload}", []))
        for metric in (INSTRUCTIONS, SYSTEM_CALLS, PAGE_FAULTS):
            found = [cells.row(suite, workload, metric, name) for name in summary.names]
            rows.append(Row(metric.replace("_", " "), [_cell(r, summary.baseline) for r in found]))
    return Table("Instructions", "counts", summary.names, rows, _NOTES)
