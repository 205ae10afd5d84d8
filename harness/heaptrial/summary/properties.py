"""The value of each property, at each size, under each allocator."""

import math

from pydantic import BaseModel, Field

from heaptrial.judge.proof import unproved
from heaptrial.judge.properties import probe_failure, samples_of, why_no_samples
from heaptrial.model import Kind, Printed, Problem, Role, Subject, Trial
from heaptrial.model.causes import NoVerdict, Seen, Unmeasured
from heaptrial.plan.suites.properties import fewest_runs
from heaptrial.statistics.samples import combine
from heaptrial.store.results import Results
from heaptrial.summary.rows import FailureRow
from heaptrial.summary.wording import sentence


class PropertyRow(BaseModel):
    property: str
    size: int
    allocator: str
    value: int | float | None = None
    at_least: bool = False
    """The probe's search ended at its bound, which is then the value."""
    unit: str
    text: str = "not measured"
    """The cell as a table shows it."""
    reason: str = ""
    """Why there is no value."""
    state: str = ""
    """For a property that is measured in several states of the heap: the worst."""
    runs: int
    summary: str
    is_measured: bool = Field(default=False, exclude=True)
    """If so, a null value means that what was looked for never happens."""


def _figure(subject: Subject, trials: list[Trial]) -> dict[str, object]:
    how = subject.details.combine
    if len(trials) < fewest_runs(how):
        return {"reason": sentence(Unmeasured.TOO_FEW_RUNS(len(trials), fewest_runs(how)))}
    runs = [samples for trial in trials if (samples := samples_of(trial))]
    if not runs:
        return {"reason": sentence(why_no_samples(trials[0]))}
    figure = combine(how, runs)
    if math.isinf(figure.value):
        note = Seen.REPORTED(Printed(figure.note))
        return {"text": "never", "reason": sentence(note), "is_measured": True}
    # A bound is rounded down, so that it stays true.
    tenths = (math.floor if figure.at_least else round)(figure.value * 10)
    value = tenths / 10 if tenths % 10 else tenths // 10
    text = f"at least {value:,}" if figure.at_least else f"{value:,}"
    text = dict(enumerate(subject.details.levels)).get(int(value), text)
    row = {"value": value, "at_least": figure.at_least, "text": text, "state": figure.state}
    return row | {"is_measured": True}


def property_row(
    results: Results, subject: Subject, allocator: str
) -> tuple[PropertyRow, Problem | None]:
    """The row, and why its probe failed if it did."""
    trials = results.trials(subject, allocator, Role.RUN)
    failure = next(filter(None, map(probe_failure, trials)), None)
    absence = failure or (None if trials else unproved(results, allocator) or NoVerdict.NOT_RUN())
    cell = {
        "property": subject.family,
        "size": subject.size,
        "allocator": allocator,
        "unit": subject.details.unit,
        "runs": len(trials),
        "summary": subject.summary,
    }
    figure = {"reason": sentence(absence)} if absence else _figure(subject, trials)
    return PropertyRow.model_validate(cell | figure), failure


def property_rows(results: Results) -> tuple[list[PropertyRow], list[FailureRow]]:
    rows, failures = [], []
    for subject in results.subjects(Kind.PROPERTY):
        for allocator in results.allocators:
            row, failure = property_row(results, subject, allocator)
            rows.append(row)
            if failure:
                failures.append(FailureRow.of(subject, allocator, failure))
    return rows, failures
