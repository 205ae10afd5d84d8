"""Latency by size, and throughput by threads."""

import math
from collections.abc import Iterator
from itertools import zip_longest

from heaptrial.report.charts import style
from heaptrial.report.charts.lines import Line, draw_lines, in_groups, label_inches
from heaptrial.report.charts.style import Chart
from heaptrial.report.costs import MICRO
from heaptrial.report.leaders import listed
from heaptrial.report.tables.cells import CostCells
from heaptrial.report.tables.micro import LATENCY, LOOPS, THROUGHPUT, steps
from heaptrial.summary import numbers
from heaptrial.summary.cost import PATTERNS
from heaptrial.summary.model import Summary
from heaptrial.text import counted

_FEWEST_STEPS = 3
_LOOP_TITLES = {"pair": "one block at a time (pair)", "live": "with many blocks held (live)"}


def _lines(summary: Summary, stem: str, metric: str) -> list[Line]:
    cells, workloads = CostCells(summary), steps(summary, stem)
    lines = []
    for name in cells.names if len(workloads) >= _FEWEST_STEPS else ():
        rows = [cells.row(MICRO, workload, metric, name) for workload in workloads.values()]
        medians = [row.median if row and row.median > 0 else math.nan for row in rows]
        intervals = [(row and row.median_interval) or (math.nan, math.nan) for row in rows]
        if not all(map(math.isnan, medians)):
            lines.append(Line(name, list(workloads), medians, intervals))
    return lines


def _medians(lines: list[Line]) -> list[float]:
    return [y for line in lines for y in line.ys if not math.isnan(y)]


def _parts(lines: list[Line], baseline: str, name: str) -> Iterator[tuple[str, list[Line]]]:
    for number, group in enumerate(in_groups(lines, baseline) if lines else (), 1):
        yield (name if number == 1 else f"{name}-{number}"), group


def _described(title: str, lines: list[Line]) -> tuple[str, str]:
    names = [line.allocator for line in lines]
    return f"{title}, for {listed(names, len(names))}", "The table has the figures."


def _short(metric: str, value: float) -> str:
    scale, unit = numbers.unit_of(metric, value)
    return f"{value / scale:g}{unit}".replace("us", "\u00b5s") if value else "0"


def _size_tick(size: float) -> str:
    return numbers.byte_size(int(size)).replace(" ", "").removesuffix("B").removesuffix("i")


def _latency_charts(summary: Summary, pattern: str) -> Iterator[Chart]:
    lines = _lines(summary, LOOPS[pattern], LATENCY)
    title = f"Latency of malloc and free, {_LOOP_TITLES[pattern]}"
    for name, group in _parts(lines, summary.baseline, f"latency-{pattern}"):
        low, high = min(_medians(lines)) / 1.4, max(_medians(lines)) * 1.4
        sizes = group[0].xs
        with style.drawing():
            axes = style.new_axes(title, right=label_inches(lines))
            axes.set(xscale="log", yscale="log", xlabel="block size in bytes")
            ticks = [size for size in sizes if math.log(size, 4) % 1 < 0.01] or sizes
            style.set_ticks(axes.xaxis, ticks, _size_tick)
            ticks = style.round_numbers(low, high)
            style.set_ticks(axes.yaxis, ticks, lambda tick: _short(LATENCY, tick))
            axes.set(xlim=(sizes[0] / 1.3, sizes[-1] * 1.2), ylim=(low, high))
            draw_lines(axes, group, summary.baseline)
        yield Chart.of(axes, name, *_described(title, group))


def latency_charts(summary: Summary) -> Iterator[Chart]:
    """The patterns take turns, so that the charts of the same allocators stand side by side."""
    turns = zip_longest(*(_latency_charts(summary, pattern) for pattern in PATTERNS))
    return (chart for turn in turns for chart in turn if chart)


def scaling_charts(summary: Summary) -> Iterator[Chart]:
    lines = _lines(summary, "throughput", THROUGHPUT)
    title, cores = "Throughput by threads (higher is better)", summary.environment.cores
    for name, group in _parts(lines, summary.baseline, "thread-scaling"):
        threads = group[0].xs
        first, last = threads[0] / 1.1, threads[-1] * 1.06
        with style.drawing():
            axes = style.new_axes(title, right=label_inches(lines))
            axes.set(xscale="log", xlabel="threads")
            style.set_ticks(axes.xaxis, threads, str)
            axes.set(xlim=(first, last), ylim=(0, max(_medians(lines)) * 1.18))
            axes.yaxis.set_major_formatter(lambda tick, _: _short(THROUGHPUT, tick))
            if 0 < cores < threads[-1]:
                axes.axvspan(cores, last, color=style.RULE, alpha=0.4, linewidth=0, zorder=0)
                axes.set_xlabel(f"threads (shaded: more than the {counted(cores, 'core')})")
            draw_lines(axes, group, summary.baseline)
        yield Chart.of(axes, name, *_described(title, group))
