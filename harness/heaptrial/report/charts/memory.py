"""Memory over time, for each workload that was sampled."""

import math
import statistics
from collections.abc import Iterator
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from heaptrial.catalogue.names import as_name
from heaptrial.report.charts import style
from heaptrial.report.charts.lines import MAX_LABEL, Line, draw_lines, label_inches
from heaptrial.report.charts.style import Chart
from heaptrial.report.costs import FOOTPRINT, MICRO
from heaptrial.report.leaders import listed
from heaptrial.summary import numbers
from heaptrial.summary.model import Summary
from heaptrial.text import one_line

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_KIB_IN_MIB = 1024
_STRIP_INCHES = 0.26
_STRIP_POINTS = 48
_OUTLIER = 2.5


def _peak(line: Line) -> str:
    return numbers.quantity("_kib", max(line.ys) * _KIB_IN_MIB)


def _overlaid(title: str, lines: list[Line], baseline: str) -> "Axes":
    axes = style.new_axes(title, height=3.1, right=label_inches(lines))
    axes.set(xlabel="seconds", ylabel="MiB (PSS of all processes)")
    axes.set_xlim(0, max(line.xs[-1] for line in lines) * 1.02 or 1)
    axes.set_ylim(0, max(max(line.ys) for line in lines) * 1.06 or 1)
    draw_lines(axes, lines, baseline, markers=False)
    return axes


def _coarse(line: Line) -> list[tuple[float, float]]:
    """A strip is too small to show every point, so each stretch keeps its highest."""
    points = list(zip(line.xs, line.ys, strict=True))
    step = math.ceil(len(points) / _STRIP_POINTS)
    stretches = (points[start : start + step] for start in range(0, len(points), step))
    return [points[0], *(max(stretch, key=itemgetter(1)) for stretch in stretches), points[-1]]


def _in_strips(title: str, lines: list[Line], baseline: str) -> "Axes":
    """One under another, since so many lines would be a tangle."""
    peaks = [max(line.ys) for line in lines]
    # One very hungry allocator would flatten all the others.
    top = max(peak for peak in peaks if peak <= _OUTLIER * statistics.median(peaks))
    height = 0.94 + _STRIP_INCHES * len(lines)
    axes = style.new_axes(title, height, left=label_inches(lines) - 0.2, right=0.9)
    scales = "on one scale (* on its own)" if max(peaks) > top else "on one scale"
    axes.set(xlabel=f"seconds; height is PSS, {scales}", yticks=[], ylim=(0, len(lines)))
    axes.set_xlim(0, max(line.xs[-1] for line in lines) * 1.02 or 1)
    beside: dict[str, Any] = {"transform": axes.get_yaxis_transform(), "va": "bottom"}
    axes.hlines(range(len(lines)), *axes.get_xlim(), color=style.RULE, linewidth=0.6, zorder=0)
    axes.text(1.01, len(lines) - 0.1, "peak", color=style.GREY, **beside)
    for level, line in enumerate(sorted(lines, key=lambda line: -max(line.ys))):
        is_outlier = max(line.ys) > top
        colour = style.GREY if line.allocator == baseline else style.pen(int(is_outlier)).colour
        seconds, mibs = zip(*_coarse(line), strict=True)
        heights = [level + 0.9 * mib / (max(top, *line.ys) or 1) for mib in mibs]
        axes.fill_between(seconds, level, heights, color=colour, alpha=0.25, linewidth=0)
        axes.plot(seconds, heights, color=colour, linewidth=0.9)
        axes.text(-0.02, level, one_line(line.allocator, MAX_LABEL), ha="right", **beside)
        axes.text(1.01, level, _peak(line) + "*" * is_outlier, **beside)
    return axes


def memory_charts(summary: Summary) -> Iterator[Chart]:
    workloads: dict[str, list[Line]] = {}
    sampled = [row for row in summary.memory if row.timeline]
    telling = [row for row in sampled if row.suite != MICRO or row.workload == FOOTPRINT]
    for row in telling or sampled:
        seconds, pss_kib, _ = zip(*row.timeline, strict=True)
        line = Line(row.allocator, seconds, [kib / _KIB_IN_MIB for kib in pss_kib])
        workloads.setdefault(f"{row.suite}/{row.workload}", []).append(line)
    used = set()
    for number, (workload, lines) in enumerate(workloads.items(), 1):
        title = f"Memory over time: {workload}"
        draw = _overlaid if len(lines) <= style.MOST_LINES + 1 else _in_strips
        with style.drawing():
            axes = draw(title, lines, summary.baseline)
        name = f"memory-{as_name(workload)}"
        name += f"-{number}" if name in used else ""
        used.add(name)
        peaks = [f"{line.allocator} {_peak(line)}" for line in lines]
        yield Chart.of(axes, name, title, f"Peaks: {listed(peaks, len(peaks))}.")
