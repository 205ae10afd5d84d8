"""An ablation as a chart, with a panel for each of its table's figures."""

import math
from typing import TYPE_CHECKING

from heaptrial.report.charts import style
from heaptrial.report.tables.ablation import STOPPED, Figure, ablation_figures, ablation_title
from heaptrial.summary.ablation import Ablation
from heaptrial.text import one_line

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PANEL_INCHES = 2.1
_SHORT_LABEL = 6


def _mark(axes: "Axes", x: float, y: float, is_hollow: bool) -> None:
    axes.plot(x, y, "o", color=style.ACCENT, mfc="white" if is_hollow else style.ACCENT, ms=5)


def _beside_names(axes: "Axes", label: str, figures: list[Figure | None]) -> None:
    axes.set_xlabel(label)
    axes.axvline(0, color=style.GREY, linewidth=0.6)
    for place, figure in enumerate(figures):
        if figure:
            axes.plot(figure.interval, [place, place], color=style.ACCENT)
            _mark(axes, figure.value, place, figure.within_noise)


def _along_steps(axes: "Axes", label: str, figures: list[Figure | None]) -> None:
    axes.set_title(label, loc="left", size="medium", weight="normal")
    axes.axhline(0, color=style.GREY, linewidth=0.6)
    axes.plot([f.value if f else math.nan for f in figures], color=style.ACCENT, linewidth=0.9)
    for place, figure in enumerate(figures):
        if figure:
            axes.plot([place, place], figure.interval, color=style.ACCENT, alpha=0.5)
            _mark(axes, place, figure.value, label != STOPPED and place > 0 and figure.within_noise)


def ablation_charts(ablation: Ablation) -> list[style.Chart]:
    import matplotlib.figure

    labels, rows = ablation_figures(ablation)
    if not labels:
        return []
    names, title = [one_line(name, 28) for name in rows], ablation_title(ablation)
    is_slanted = max(map(len, names)) > _SHORT_LABEL
    if ablation.steps:
        size = (max(style.WIDTH_INCHES, 0.5 * len(rows)), 1.2 + is_slanted + 1.3 * len(labels))
    else:
        size = (max(style.WIDTH_INCHES, 1.8 + _PANEL_INCHES * len(labels)), 1.2 + 0.28 * len(rows))
    with style.drawing():
        drawing = matplotlib.figure.Figure(figsize=size, layout="constrained")
        drawing.suptitle(one_line(title, 64), x=0.01, ha="left", weight="bold", size="medium")
        drawing.supxlabel(
            "Bars are 95% intervals; a hollow mark is within the noise.", size="small"
        )
        if ablation.steps:
            panels = drawing.subplots(len(labels), 1, sharex=True, squeeze=False)[:, 0]
            slant = {"rotation": 35, "ha": "right"} if is_slanted else {}
            panels[-1].set_xticks(range(len(rows)), names, **slant)
            panels[-1].set_xlabel(one_line(ablation.varied, 60))
        else:
            panels = drawing.subplots(1, len(labels), sharey=True, squeeze=False)[0]
            panels[0].set_yticks(range(len(rows)), names)
            panels[0].set_ylim(len(rows) - 0.5, -0.5)
        draw = _along_steps if ablation.steps else _beside_names
        for axes, label in zip(panels, labels, strict=True):
            draw(axes, label, [row.get(label) for row in rows.values()])
    return [style.Chart("ablation", title, drawing)]
