"""An ablation as a table, as Markdown and as a chart."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rich.console import Console
from rich.text import Text

from heaptrial.judge.outcomes import Outcome
from heaptrial.report.charts import style
from heaptrial.report.escaping import markdown_text
from heaptrial.report.markdown import chart_markdown, headed, markdown_table
from heaptrial.report.tables.model import Cell, Row, Table
from heaptrial.report.terminal import table_lines
from heaptrial.store.folder import write_whole
from heaptrial.summary.ablation import Ablation, SwitchRow
from heaptrial.summary.numbers import percent_range, signed
from heaptrial.summary.rows import Interval

PANEL_INCHES = 2.1


class Figure(NamedTuple):
    value: float
    interval: Interval

    @property
    def within_noise(self) -> bool:
        return self.interval[0] <= 0 <= self.interval[1]


def _figures(row: SwitchRow) -> dict[str, Figure]:
    figures = {}
    if row.points_lost is not None and row.points_interval is not None:
        figures["share lost, points"] = Figure(row.points_lost, row.points_interval)
    for saving in row.savings:
        label = f"{saving.suite} {saving.measure} saved, %"
        figures[label] = Figure(saving.percent, saving.interval)
    return figures


def _labels(ablation: Ablation) -> list[str]:
    return list(dict.fromkeys(label for row in ablation.switches for label in _figures(row)))


def _cell(figure: Figure | None) -> Cell:
    if figure is None:
        return Cell()
    if figure.within_noise:
        return Cell(f"~{signed(figure.value)}", percent_range(figure.interval), "quiet")
    return Cell(signed(figure.value), percent_range(figure.interval))


def _notes(ablation: Ablation) -> Iterator[str]:
    yield "Under each figure: its 95% interval. ~ marks one that is within the noise."
    for row in ablation.switches:
        if not row.measured:
            yield f"{row.switch}: not measured, since a build did not run."
        elif row.lost:
            families = Counter(lost.case.partition("/")[0] for lost in row.lost).most_common()
            yield f"{row.switch} loses: {', '.join(f'{name} {n}' for name, n in families)}."
        if row.also_off:
            yield f"{row.switch} takes with it: {', '.join(row.also_off)}."


def ablation_table(ablation: Ablation) -> Table:
    labels = _labels(ablation)
    rows = []
    for row in ablation.switches:
        lost = Cell(str(len(row.lost))) if row.measured and ablation.cases else Cell()
        rows.append(Row(row.switch, [lost, *(_cell(_figures(row).get(name)) for name in labels)]))
    title = f"{ablation.allocator} without"
    return Table(title, title, ["cases lost", *labels], rows, list(_notes(ablation)))


def _chart(ablation: Ablation) -> style.Chart:
    import matplotlib.figure

    labels, rows = _labels(ablation), ablation.switches
    size = (1.8 + PANEL_INCHES * len(labels), 1.2 + 0.28 * len(rows))
    title = f"What {ablation.allocator} loses and saves without each defence"
    with style.drawing():
        drawing = matplotlib.figure.Figure(figsize=size, layout="constrained")
        drawing.suptitle(title, x=0.01, ha="left", weight="bold", size="medium")
        drawing.supxlabel(
            "Lines are 95% intervals; a hollow mark is within the noise.", size="small"
        )
        panels = drawing.subplots(1, len(labels), sharey=True, squeeze=False)[0]
        for axes, label in zip(panels, labels, strict=True):
            axes.set_xlabel(label)
            axes.axvline(0, color=style.GREY, linewidth=0.6)
            for place, row in enumerate(rows):
                if figure := _figures(row).get(label):
                    fill = "white" if figure.within_noise else style.ACCENT
                    axes.plot(figure.interval, [place, place], color=style.ACCENT)
                    axes.plot(figure.value, place, "o", color=style.ACCENT, mfc=fill, ms=5)
        panels[0].set_yticks(range(len(rows)), [row.switch for row in rows])
        panels[0].set_ylim(len(rows) - 0.5, -0.5)
    return style.Chart("ablation", title, drawing)


def _outcomes(counts: dict[Outcome, int]) -> Cell:
    return Cell(", ".join(f"{count} {outcome}" for outcome, count in counts.items()))


def _lost_section(row: SwitchRow) -> str:
    rows = [
        Row(f"{lost.suite}/{lost.case}", [_outcomes(lost.before), _outcomes(lost.after)])
        for lost in row.lost
    ]
    table = markdown_table(Table(row.switch, "case", ["with", "without"], rows))
    return headed(row.switch, markdown_text(row.summary), table or "No case was shown to be lost.")


def write_ablation(folder: Path, ablation: Ablation) -> Path:
    write_whole(folder / "ablation.json", ablation.model_dump_json() + "\n")
    blocks = [markdown_table(ablation_table(ablation))]
    if _labels(ablation):
        chart = _chart(ablation)
        chart.save(folder)
        blocks.append(chart_markdown(chart))
    blocks += [_lost_section(row) for row in ablation.switches if row.measured and ablation.cases]
    title = f"What each defence of {ablation.allocator} buys"
    write_whole(folder / "ablation.md", headed(title, *blocks, level=1) + "\n")
    return folder / "ablation.md"


def print_ablation(ablation: Ablation, problems: list[str], console: Console) -> None:
    table = ablation_table(ablation)
    table.notes.extend(f"Not measured: {problem}" for problem in problems[:10])
    console.print(Text("\n").join(table_lines([table])), soft_wrap=True)
