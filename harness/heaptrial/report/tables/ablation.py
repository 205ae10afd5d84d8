"""An ablation's table: a row for each switch that was left out, or for each step."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from heaptrial.model.replay import REPLAY
from heaptrial.report.costs import NO_SLOWDOWN, measure_name
from heaptrial.report.tables.model import Cell, Row, Table
from heaptrial.summary.ablation import Ablation, LostCase, StepRow, SwitchRow
from heaptrial.summary.numbers import percent_range, share, share_range, signed
from heaptrial.summary.rows import Interval

STOPPED = "stopped, %"
_NOISE = "Under each figure: its 95% interval. ~ marks one that is within the noise."


class Figure(NamedTuple):
    value: float
    interval: Interval

    @property
    def within_noise(self) -> bool:
        return self.interval[0] <= 0 <= self.interval[1]


def ablation_title(ablation: Ablation) -> str:
    if ablation.varied:
        return f"What {ablation.varied} buys {ablation.allocator}"
    return f"What each {'added ' if ablation.steps else ''}defence of {ablation.allocator} buys"


def _switch_figures(row: SwitchRow) -> Iterator[tuple[str, Figure]]:
    if row.points_lost is not None and row.points_interval is not None:
        yield "share lost, points", Figure(row.points_lost, row.points_interval)
    for saving in row.savings:
        label = f"{saving.suite} {measure_name(saving.measure, saving.suite)} saved, %"
        yield label, Figure(saving.percent, saving.interval)


def _step_figures(row: StepRow) -> Iterator[tuple[str, Figure]]:
    if row.stopped is not None and row.stopped_interval is not None:
        low, high = row.stopped_interval
        yield STOPPED, Figure(100 * row.stopped, (100 * low, 100 * high))
    for cost in row.costs:
        label = f"{cost.suite} {measure_name(cost.measure, cost.suite)}, %"
        yield label, Figure(cost.percent, cost.interval)


def ablation_figures(ablation: Ablation) -> tuple[list[str], dict[str, dict[str, Figure]]]:
    """The columns' labels, and each row's figures by those."""
    rows = {row.switch: dict(_switch_figures(row)) for row in ablation.switches}
    rows |= {row.step: dict(_step_figures(row)) for row in ablation.steps}
    return list(dict.fromkeys(label for row in rows.values() for label in row)), rows


def _cell(figure: Figure | None) -> Cell:
    if figure is None:
        return Cell()
    if figure.within_noise:
        return Cell(f"~{signed(figure.value)}", percent_range(figure.interval), "quiet")
    return Cell(signed(figure.value), percent_range(figure.interval))


def _families(cases: list[LostCase]) -> str:
    families = Counter(case.case.partition("/")[0] for case in cases).most_common()
    return ", ".join(f"{name} {count}" for name, count in families)


def _switch_notes(ablation: Ablation) -> Iterator[str]:
    yield (
        "Cases lost are stopped or detected less often than by the full build. The share lost is "
        "the fall in the stopped share, and savings are of the full build's cost."
    )
    for row in ablation.switches:
        if not row.measured:
            yield f"{row.switch}: not measured, since a build did not run."
        elif row.lost:
            yield f"{row.switch} loses: {_families(row.lost)}."
        if row.also_off:
            yield f"{row.switch} takes with it: {', '.join(row.also_off)}."


def _step_notes(ablation: Ablation) -> Iterator[str]:
    if ablation.cases:
        yield "Cases won and lost are stopped or detected more, or less, often than a row above."
        yield "Stopped is the share of cases detected, faulted or prevented."
    if any(row.costs for row in ablation.steps):
        yield "Costs are over the first row's, as each suite's geometric mean."
    for row in ablation.steps:
        if not row.measured:
            yield f"{row.step}: not measured, since its build did not run."
        if row.same_as:
            yield f"{row.step} gives the very same library and settings as {row.same_as}."
        for verb, cases in (("wins", row.gained), ("loses", row.lost)):
            if cases:
                yield f"{row.step} {verb}: {_families(cases)}."


def _switch_table(ablation: Ablation) -> Table:
    (labels, figures), rows = ablation_figures(ablation), []
    for row in ablation.switches:
        lost = Cell(str(len(row.lost))) if row.measured and ablation.cases else Cell()
        rows.append(Row(row.switch, [lost, *(_cell(figures[row.switch].get(n)) for n in labels)]))
    corner, notes = f"{ablation.allocator} without", list(_switch_notes(ablation))
    return Table(ablation_title(ablation), corner, ["cases lost", *labels], rows, notes)


def _step_cell(row: StepRow, label: str, figure: Figure | None, is_first: bool) -> Cell:
    if label == STOPPED and row.stopped is not None and row.stopped_interval:
        return Cell(share(row.stopped), share_range(row.stopped_interval), bar=row.stopped)
    return Cell("0") if figure and is_first else _cell(figure)


def _step_table(ablation: Ablation) -> Table:
    (labels, figures), rows = ablation_figures(ablation), []
    counts = ["cases won", "cases lost"] if ablation.cases else []
    for row in ablation.steps:
        is_first = row is ablation.steps[0]
        changes = [
            Cell(str(len(cases))) if row.measured and not is_first else Cell()
            for cases in (row.gained, row.lost)[: len(counts)]
        ]
        cells = [_step_cell(row, n, figures[row.step].get(n), is_first) for n in labels]
        rows.append(Row(row.step, changes + cells))
    corner, notes = ablation.varied or ablation.allocator, list(_step_notes(ablation))
    return Table(ablation_title(ablation), corner, counts + labels, rows, notes)


def ablation_table(ablation: Ablation) -> Table:
    table = _step_table(ablation) if ablation.steps else _switch_table(ablation)
    table.notes.insert(0, _NOISE)
    suites = {saving.suite for row in ablation.switches for saving in row.savings}
    if REPLAY in suites | {cost.suite for row in ablation.steps for cost in row.costs}:
        table.notes.append(NO_SLOWDOWN)
    return table
