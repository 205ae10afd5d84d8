"""What the candidate does better or differently. None of it bears on the gate's answer."""

from collections.abc import Container, Iterator

from heaptrial.gate.counts import counts
from heaptrial.gate.evidence import Evidence
from heaptrial.gate.model import Gain, PropertyChange, Want
from heaptrial.judge.conformance import judge_check, worst
from heaptrial.judge.counts import INSTRUCTIONS
from heaptrial.judge.outcomes import NO_VERDICT, STOPPED, Outcome
from heaptrial.judge.properties import samples_of
from heaptrial.model import Kind, Role, Subject
from heaptrial.statistics.combined import Combination
from heaptrial.statistics.counts import percent_more
from heaptrial.statistics.decisions import LOOKS, Rate, chance_of_fall
from heaptrial.statistics.paired import has_exact_interval
from heaptrial.statistics.samples import combine
from heaptrial.summary.means import Measure, cost_ratios, finished_by_all
from heaptrial.summary.properties import property_row

GAIN_RISK = 0.05
"""That a candidate which is no better is credited with any gain of one kind."""
_LEAST_SAVING_PERCENT = 1
_LEAST_CHANGE = 0.1
# So many runs of one side all lie beyond as many of the other by chance once in 6,435 times.
_RUNS_TO_SHOW_A_CHANGE = 8
_MEASURES: tuple[Measure, ...] = ("time", "memory")


def _case_gain(evidence: Evidence, subject: Subject, risk: float) -> Gain | None:
    cells = [evidence.cell(subject, name).judgements for name in evidence.sides]
    # A trial with no verdict says nothing against the baseline.
    judged = [[j.outcome for j in cell if j.outcome not in NO_VERDICT] for cell in cells]
    for word, outcomes in (("stopped", STOPPED), ("detected", {Outcome.DETECTED})):
        before, after = (Rate(sum(o in outcomes for o in side), len(side)) for side in judged)
        if all(judged) and chance_of_fall(after, before) <= risk:
            text = f"{word} {after}, up from {before}"
            return Gain(kind=word, suite=subject.suite, subject=subject.id, evidence=text)
    return None


def _mended(evidence: Evidence) -> Iterator[Gain]:
    for subject in evidence.results.subjects(Kind.CHECK):
        runs = (evidence.results.trials(subject, name, Role.RUN) for name in evidence.sides)
        before, after = ([judge_check(run) for run in side] for side in runs)
        if before and all(run.result == "fail" for run in before) and worst(after).result == "pass":
            text = f"passes, and fails under {evidence.baseline}"
            yield Gain(kind="mended", suite=subject.suite, subject=subject.id, evidence=text)


def _savings(evidence: Evidence) -> Iterator[Gain]:
    measured, (old, new) = evidence.measured, evidence.sides
    suites = list(dict.fromkeys(subject.suite for subject in measured.subjects))
    for suite, measure in ((suite, measure) for suite in suites for measure in _MEASURES):
        workloads = [subject for subject in measured.subjects if subject.suite == suite]
        finished, _ = finished_by_all(measured, workloads, measure, (old, new), old)
        series = [cost_ratios(measured, subject, measure, new, old) for subject in finished]
        confidence = 1 - 2 * GAIN_RISK / (LOOKS * len(suites) * len(_MEASURES))
        if series and has_exact_interval(min(map(len, series)), confidence):
            change = Combination(series, confidence).geometric_mean().as_percent()
            if change.high < -_LEAST_SAVING_PERCENT:
                text = f"{change.value:+.1f}% ({change.low:+.1f} to {change.high:+.1f})"
                yield Gain(kind=measure, suite=suite, subject="geometric-mean", evidence=text)


def _fewer_instructions(evidence: Evidence) -> Iterator[Gain]:
    subjects = evidence.measured.subjects
    for subject in subjects:
        before, after = counts(evidence, subject, INSTRUCTIONS)
        if before[1:] and after[1:]:
            change = percent_more(before, after, GAIN_RISK / (LOOKS * len(subjects)))
            if change.high < -_LEAST_SAVING_PERCENT:
                text = f"{change.value:+.2f}% instructions"
                yield Gain(
                    kind="instructions", suite=subject.suite, subject=subject.id, evidence=text
                )


def gains(evidence: Evidence, failed: Container[str] = ()) -> Iterator[Gain]:
    """A case that failed is no gain: it may be stopped more often, and yet do more harm."""
    for subject in evidence.cases:
        gain = _case_gain(evidence, subject, GAIN_RISK / (2 * len(evidence.cases)))
        if gain and subject.name not in failed:
            yield gain
    yield from _mended(evidence)
    yield from _savings(evidence)
    yield from _fewer_instructions(evidence)


def _runs(evidence: Evidence, subject: Subject, allocator: str) -> list[float]:
    runs = filter(None, map(samples_of, evidence.results.trials(subject, allocator, Role.RUN)))
    return [combine(subject.details.combine, [run]).value for run in runs]


def _compared(evidence: Evidence, subject: Subject) -> tuple[PropertyChange, bool]:
    """With whether it seems to have changed, and has too few runs to show that."""
    old, new = (property_row(evidence.results, subject, name)[0] for name in evidence.sides)
    before, after = (_runs(evidence, subject, name) for name in evidence.sides)
    differs = old.text != new.text and old.is_measured and new.is_measured
    if differs and old.value is not None and new.value is not None:
        differs = abs(new.value - old.value) > _LEAST_CHANGE * max(old.value, new.value)
    # A figure that compares runs with each other has no value for a single run.
    if differs and len({*before, *after}) > 1:
        differs = max(before) < min(after) or max(after) < min(before)
    is_shown = min(old.runs, new.runs) >= _RUNS_TO_SHOW_A_CHANGE
    changed = (differs and is_shown) or old.is_measured != new.is_measured
    change = PropertyChange(
        name=subject.id, unit=old.unit, baseline=old.text, candidate=new.text, changed=changed
    )
    return change, differs and not is_shown


def property_changes(evidence: Evidence) -> list[PropertyChange]:
    return [_compared(evidence, s)[0] for s in evidence.results.subjects(Kind.PROPERTY)]


def wanted_for_properties(evidence: Evidence) -> list[Want]:
    return [
        Want(subject.name, name, Role.RUN, _RUNS_TO_SHOW_A_CHANGE)
        for subject in evidence.results.subjects(Kind.PROPERTY)
        if _compared(evidence, subject)[1]
        for name in evidence.sides
    ]
