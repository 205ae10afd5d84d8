"""Security against cost."""

import math
from typing import TYPE_CHECKING

from heaptrial.display import charts, numbers
from heaptrial.display.charts import Chart
from heaptrial.display.labels import Box, Point, place_labels
from heaptrial.protocol.sections import CostBasis
from heaptrial.report.leaders import tradeoff_bases, worth_weighing
from heaptrial.summary.model import Summary
from heaptrial.text import listed, one_line

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_NEAR_POINTS = 8
_FEW_POINTS = 8
MOST_WITH_BARS = 14
"""The intervals of more allocators would cross every label."""


def _in_points(axes: "Axes", x: float, y: float) -> Point:
    across, up = axes.transData.transform((x, y)) * 72 / axes.figure.dpi
    return float(across), float(up)


def _label(axes: "Axes", places: dict[str, Point], bars: list[Box], best: list[str]) -> None:
    points = [_in_points(axes, *place) for place in places.values()]
    texts = [one_line(name, 28) for name in places]
    left, bottom, right, top = (edge * 72 / axes.figure.dpi for edge in axes.bbox.extents)
    marks = bars + [Box.around(point, 8, 8) for point in points]
    widths = [charts.text_points(text) for text in texts]
    boxes = place_labels(points, widths, 11, marks, Box(left, bottom, right + 12, top + 6))
    for (name, place), point, text, box in zip(places.items(), points, texts, boxes, strict=True):
        near = box.nearest_to(point)
        # The width is an estimate, so the text starts from the edge that faces its point.
        side = "left" if near[0] == box.left else "right" if near[0] == box.right else "center"
        anchor = (box.centre[0] if side == "center" else near[0], box.centre[1])
        colour = charts.ACCENT if name in best else charts.INK
        axes.annotate(text, anchor, xycoords="figure points", ha=side, va="center", color=colour)
        if math.dist(point, near) > _NEAR_POINTS:
            leader = {"arrowstyle": "-", "color": charts.GREY, "lw": 0.7, "ls": ":", "shrinkB": 4}
            axes.annotate("", place, near, textcoords="figure points", arrowprops=leader)


def _frame(axes: "Axes", basis: CostBasis, names: list[str], baseline: str) -> tuple[float, float]:
    ratios = [basis.costs[name].ratio for name in names]
    ends = [end for name in names for end in basis.costs[name].interval]
    ends = ends if len(names) <= MOST_WITH_BARS else ratios
    # A few rounds can give an interval so wide that it would squeeze every point into one.
    low, high = max(min(ends), min(ratios) / 2), min(max(ends), max(ratios) * 2)
    margin = max(1.05, (high / low) ** 0.1)
    low, high = low / margin, high * margin
    axes.set_xscale("log")
    axes.set_xlabel(f"cost against {one_line(baseline, 24)} (log scale); up and left is better")
    charts.set_ticks(axes.xaxis, charts.round_numbers(low, high), lambda tick: f"{tick:g}\u00d7")
    axes.set_xlim(low, high)
    axes.axvline(1, color=charts.RULE, linewidth=0.8, zorder=0)
    return low, high


def _chart(name: str, summary: Summary, basis: CostBasis) -> Chart:
    shares, baseline = summary.total_shares, summary.baseline
    names = [allocator for allocator in basis.costs if allocator in shares]
    places = {n: (basis.costs[n].ratio, shares[n].stopped * 100) for n in names}
    best = worth_weighing(summary, basis)
    title = f"Security against cost: {basis.label}"
    with charts.drawing():
        if len(names) <= _FEW_POINTS:
            axes = charts.new_axes(title)
        else:
            axes = charts.new_axes(title, height=5.2, width=charts.WIDE_INCHES)
        top = min(
            100, 20 * math.ceil(max(shares[n].interval_over_cases[1] for n in names) * 5 + 0.2)
        )
        charts.set_ticks(axes.yaxis, range(0, top + 1, 20), lambda tick: f"{tick}%")
        axes.set(ylim=(-0.05 * top, 1.04 * top), ylabel="cases stopped")
        low, high = _frame(axes, basis, names, baseline)
        bars = []
        for allocator, (x, y) in places.items():
            colour = charts.ACCENT if allocator in best else charts.GREY
            fill = colour if allocator in best else "white"
            axes.plot(x, y, "o", color=colour, markerfacecolor=fill, markersize=5.5, zorder=3)
            if len(names) > MOST_WITH_BARS:
                continue
            cheap, dear = basis.costs[allocator].interval
            cheap, dear = max(cheap, low), min(dear, high)
            least, most = (end * 100 for end in shares[allocator].interval_over_cases)
            axes.plot([cheap, dear], [y, y], [x, x], [least, most], color=colour, lw=0.9, alpha=0.5)
            (left, level), (right, _) = _in_points(axes, cheap, y), _in_points(axes, dear, y)
            (middle, foot), (_, head) = _in_points(axes, x, least), _in_points(axes, x, most)
            bars += [
                Box(left, level - 1, right, level + 1),
                Box(middle - 1, foot, middle + 1, head),
            ]
        _label(axes, places, bars, best)
    figures = [f"{n} stops {y:.0f}% at {numbers.ratio(x)}" for n, (x, y) in places.items()]
    return Chart.of(axes, name, title, f"{listed(figures, len(figures))}.")


def tradeoff_charts(summary: Summary) -> list[Chart]:
    shares = summary.total_shares
    return [
        _chart(name, summary, basis)
        for name, basis in tradeoff_bases(summary).items()
        if len(shares.keys() & basis.costs.keys()) > 1
    ]
