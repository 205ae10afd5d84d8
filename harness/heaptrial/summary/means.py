"""Each suite's geometric means, over the workloads that every allocator finished."""

from collections.abc import Iterator, Sequence
from typing import Literal, get_args

from pydantic import BaseModel

from heaptrial.model import PEAK_RSS, WALL, Metric, Subject, Unit
from heaptrial.statistics.combined import Combination
from heaptrial.summary.cost import Measurements, Rounds
from heaptrial.summary.rows import Interval

Measure = Literal["time", "memory"]


class GeometricMeanRow(BaseModel):
    suite: str
    allocator: str
    measure: Measure
    """Time is each workload's own metric, with a throughput inverted. Memory is peak RSS."""
    ratio: float
    """Over the baseline's. Above 1 is always worse."""
    interval: Interval
    within_noise: bool
    """The interval includes 1."""
    workloads: list[str]
    left_out: dict[str, str]
    """The suite's other workloads, each with the reason. They are the same for every allocator."""


def metric_for(subject: Subject, measure: Measure) -> Metric:
    if measure == "memory":
        return PEAK_RSS
    own = subject.metric_named(subject.metric)
    return WALL if own.unit is Unit.KIB else own


def cost_ratios(
    measured: Measurements, subject: Subject, measure: Measure, allocator: str, baseline: str
) -> Rounds:
    """Log ratios by round, signed so that more is worse."""
    metric = metric_for(subject, measure)
    ratios = measured.log_ratios(subject.name, metric.name, allocator, baseline)
    return {index: metric.cost_sign * ratio for index, ratio in ratios.items()}


def finished_by_all(
    measured: Measurements,
    subjects: Sequence[Subject],
    measure: Measure,
    allocators: Sequence[str],
    baseline: str,
) -> tuple[list[Subject], dict[str, str]]:
    """The workloads that can be compared, and why each of the others cannot."""
    finished, left_out = [], {}
    for subject in subjects:
        metric = metric_for(subject, measure).name
        lacking = [
            a for a in allocators if len(measured.metrics(subject.name, a).get(metric, ())) < 2
        ]
        unpaired = [
            a for a in allocators if len(measured.log_ratios(subject.name, metric, a, baseline)) < 2
        ]
        if lacking:
            left_out[subject.id] = f"not finished by {', '.join(lacking)}"
        elif unpaired:
            left_out[subject.id] = f"{metric} gives no ratio for {', '.join(unpaired)}"
        else:
            finished.append(subject)
    return finished, left_out


def geometric_mean_rows(measured: Measurements, baseline: str) -> Iterator[GeometricMeanRow]:
    for suite in dict.fromkeys(subject.suite for subject in measured.subjects):
        subjects = [subject for subject in measured.subjects if subject.suite == suite]
        # An arm whose compiler built none of the suite must not take the others' means away.
        arms = (measured.arms[name] for name in measured.allocators)
        names = [arm.name for arm in arms if any(s.is_built_for(arm) for s in subjects)]
        for measure in get_args(Measure):
            finished, left_out = finished_by_all(measured, subjects, measure, names, baseline)
            for allocator in names if finished else ():
                series = [cost_ratios(measured, s, measure, allocator, baseline) for s in finished]
                mean = Combination(series, measured.confidence).geometric_mean()
                yield GeometricMeanRow(
                    suite=suite,
                    allocator=allocator,
                    measure=measure,
                    ratio=mean.value,
                    interval=(mean.low, mean.high),
                    within_noise=mean.low <= 1 <= mean.high,
                    workloads=[subject.id for subject in finished],
                    left_out=left_out,
                )
