"""An attacker's success against the allocations spent, in each allocator's worst state."""

from collections.abc import Iterator

from heaptrial.report.charts import style
from heaptrial.report.charts.lines import Line, draw_lines, in_groups, label_inches
from heaptrial.report.charts.style import Chart
from heaptrial.summary.curves import CurveRow
from heaptrial.summary.model import Summary
from heaptrial.summary.numbers import byte_size

_AIMS = {"reuse-delay": "Reuse of a freed block", "adjacency-effort": "A block beside a given one"}
_CAPTION = (
    "The share of attempts that had succeeded after so many allocations, in the state of the heap "
    "that was easiest for the attacker. A line that stops short of 100% was followed no further."
)


def _line(row: CurveRow) -> Line:
    return Line(row.allocator, [x for x, _ in row.points], [100 * y for _, y in row.points])


def _chart(name: str, title: str, lines: list[Line], baseline: str, last: int) -> Chart:
    with style.drawing():
        axes = style.new_axes(title, height=3.0, right=label_inches(lines))
        axes.set(xscale="log", xlabel="allocations spent", ylabel="% of attempts")
        axes.set(xlim=(0.85, last * 1.15), ylim=(-3, 104))
        ticks = [10**power for power in range(len(str(last)))]
        style.set_ticks(axes.xaxis, ticks, lambda effort: f"{effort:,.0f}")
        draw_lines(axes, lines, baseline, markers=False)
    return Chart.of(axes, name, title, _CAPTION)


def effort_charts(summary: Summary) -> Iterator[Chart]:
    """For a small size and the largest; summary.json has every size and state."""
    for name, aim in _AIMS.items():
        worst = [row for row in summary.curves if row.property == name and row.worst]
        sizes = sorted({row.size for row in worst})
        for size in dict.fromkeys([64 if 64 in sizes else sizes[0], sizes[-1]] if sizes else []):
            rows = [row for row in worst if row.size == size]
            last = max(10, *(row.points[-1][0] for row in rows))
            groups = in_groups([_line(row) for row in rows], summary.baseline)
            for number, lines in enumerate(groups, 1):
                stem = f"{name}-{size}" + (f"-{number}" if number > 1 else "")
                yield _chart(stem, f"{aim}, {byte_size(size)}", lines, summary.baseline, last)
