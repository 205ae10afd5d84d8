"""Cells and notes that the tables of cost share."""

from collections.abc import Iterable
from dataclasses import replace

from heaptrial.display import numbers
from heaptrial.display.numbers import ONE_RUN, WITHIN_NOISE
from heaptrial.display.tables import Cell, Row, Tone
from heaptrial.kinds.timed.costs import cost_of
from heaptrial.kinds.timed.rows import BenchmarkRow, TimedSummary
from heaptrial.protocol.sections import UNKNOWN, Cost

FAILED = "failed"
CROWDED = "*"


def _tone(cost: Cost) -> Tone:
    if cost.interval == UNKNOWN:
        return ""
    return "quiet" if cost.within_noise else "worse" if cost.ratio > 1 else "better"


def _compared(text: str, spread: str, cost: Cost) -> Cell:
    mark = WITHIN_NOISE if cost.within_noise else ""
    return Cell(mark + text, ONE_RUN if cost.interval == UNKNOWN else spread, _tone(cost))


class CostCells:
    def __init__(self, summary: TimedSummary) -> None:
        self.names = summary.names
        self.baseline = summary.baseline
        self._cores = summary.environment.cores
        self._rows = {(r.suite, r.workload, r.metric, r.allocator): r for r in summary.benchmarks}
        self._failures = {(r.suite, r.subject, r.allocator): r.reason for r in summary.failures}

    def row(self, suite: str, workload: str, metric: str, name: str) -> BenchmarkRow | None:
        return self._rows.get((suite, workload, metric, name))

    def absent(self, suite: str, workload: str, name: str) -> Cell:
        reason = self._failures.get((suite, workload, name))
        return Cell(FAILED, tone="worse", hint=reason) if reason else Cell()

    def as_percent(self, cost: Cost | None, name: str) -> Cell:
        if cost is None or name == self.baseline:
            return Cell("0%") if cost else Cell()
        points, low, high = map(numbers.as_percent, (cost.ratio, *cost.interval))
        return _compared(numbers.percent(points), numbers.percent_range((low, high)), cost)

    def as_ratio(self, cost: Cost | None, name: str) -> Cell:
        if cost is None or name == self.baseline:
            return Cell("1.00") if cost else Cell()
        spread = numbers.ratio_range(cost.interval).removesuffix("x")
        return _compared(numbers.three_figures(cost.ratio), spread, cost)

    def plain_ratio(self, row: BenchmarkRow | None) -> Cell:
        """The ratio as it was measured, so that more throughput is above 1."""
        if not (row and row.ratio and row.interval and (cost := cost_of(row))):
            return Cell()
        cell = self.as_ratio(Cost(row.ratio, row.interval), row.allocator)
        return replace(cell, tone=cell.tone and _tone(cost))

    def alone(self, row: BenchmarkRow) -> Cell:
        """The median, with its own interval."""
        spread = numbers.quantity_range(row.metric, row.median, row.median_interval)
        return Cell(numbers.quantity(row.metric, row.median), spread)

    def against_baseline(self, row: BenchmarkRow) -> Cell:
        """The median, with the interval of its ratio to the baseline's."""
        cost = cost_of(row)
        if cost is None or row.interval is None or row.allocator == self.baseline:
            return self.alone(row)
        median = numbers.quantity(row.metric, row.median)
        return _compared(median, numbers.ratio_range(row.interval), cost)

    def medians(self, label: str, suite: str, workload: str, metric: str) -> list[Row]:
        """One row with a cell for each allocator, or none if no allocator has the figure."""
        rows = {name: self.row(suite, workload, metric, name) for name in self.names}
        cells = [
            self.against_baseline(row) if row else self.absent(suite, workload, name)
            for name, row in rows.items()
        ]
        return [Row(label + crowding(rows.values()), cells)] if any(rows.values()) else []

    def legend(self, rows: list[Row]) -> list[str]:
        """Explains the marks that these rows use."""
        notes = []
        if any(cell.text.startswith(WITHIN_NOISE) for row in rows for cell in row.cells):
            notes.append(
                f"A figure with {WITHIN_NOISE} was not shown to differ from {self.baseline}'s."
            )
        if any(cell.detail == ONE_RUN for row in rows for cell in row.cells):
            notes.append("One run gives no interval, so its figure may be noise.")
        if any(row.label.endswith(CROWDED) for row in rows):
            notes.append(f"{CROWDED} The threads outnumber the cores ({self._cores}).")
        return notes

    def medians_notes(self, rows: list[Row]) -> list[str]:
        against = f"; one that ends in x is a ratio to {self.baseline}" if self.names[1:] else ""
        return [f"With each median is its 95% interval{against}.", *self.legend(rows)]


def crowding(rows: Iterable[BenchmarkRow | None]) -> str:
    return CROWDED if any(row and row.oversubscribed for row in rows) else ""
