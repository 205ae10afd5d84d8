"""Time and memory against the baseline: for each workload, for each suite, and weighted."""

import math
from collections.abc import Iterator
from typing import Any, get_args

from pydantic import BaseModel, Field

from heaptrial.display.numbers import Interval
from heaptrial.kinds.timed import IMPORTED
from heaptrial.kinds.timed.instructions import count_failure, is_countable
from heaptrial.kinds.timed.measurements import (
    PATTERNS,
    Measurements,
    cost_ratios,
    finished_by_all,
    latency_workload,
)
from heaptrial.kinds.timed.memory import MemoryRow, ReplayRow, memory_rows, replay_rows
from heaptrial.kinds.timed.own import DecisionRow, ServedRow, decision_rows, served_rows
from heaptrial.kinds.timed.perf import PerfRow, perf_failures, perf_rows
from heaptrial.kinds.timed.slowdown import SlowdownRow, slowdown_rows
from heaptrial.kinds.timed.soak import IDLE_RSS
from heaptrial.kinds.timed.soak.rows import SoakRow, soak_failures, soak_rows
from heaptrial.kinds.timed.warnings import doubt_rows, warning_rows
from heaptrial.model import PEAK_RSS, Better, Metric, Subject
from heaptrial.model.metric import Measure
from heaptrial.protocol.rows import CommonSummary, FailureRow
from heaptrial.statistics.combined import Combination, weighted_overhead
from heaptrial.statistics.paired import CONFIDENCE, hodges_lehmann, log_ratios, median_estimate
from heaptrial.store.results import Results
from heaptrial.text import sentence


class BenchmarkRow(BaseModel):
    suite: str
    workload: str
    allocator: str
    metric: str
    better: Better = Field(default_factory=lambda row: Metric.named(row["metric"]).better)
    median: float
    median_interval: Interval | None
    """Null, as is `interval`, for a single run: only an import and a long soak have those."""
    ratio: float | None
    """This allocator's value over the baseline's. Null if the baseline has no value."""
    interval: Interval | None
    within_noise: bool = False
    """The interval includes 1: no difference from the baseline was shown."""
    rounds: int
    primary: bool
    """Whether this is the workload's own metric."""
    threads: int = 1
    oversubscribed: bool = False
    """The threads outnumber the cores."""
    counter: bool = False
    """The allocator printed it, as its recipe declares."""


class OverheadRow(BaseModel):
    allocator: str
    pattern: str
    percent: float
    interval: Interval
    within_noise: bool = False
    """The interval includes 0."""
    geometric_percent: float
    geometric_interval: Interval
    contributions: dict[int, float]
    """Each size's points of `percent`."""


def _with_intervals(
    row: BenchmarkRow, values: list[float], paired: list[float], confidence: float
) -> BenchmarkRow:
    if len(values) > 1:
        median = median_estimate(values, confidence)
        row.median, row.median_interval = median.value, (max(0.0, median.low), median.high)
    if len(paired) > 1:
        ratio = hodges_lehmann(paired, confidence).exp()
        row.ratio, row.interval = ratio.value, (ratio.low, ratio.high)
        row.within_noise = ratio.low <= 1 <= ratio.high
    return row


def _benchmark_row(
    measured: Measurements, subject: Subject, metric: str, allocator: str, baseline: str
) -> BenchmarkRow | None:
    rounds = measured.metrics(subject.name, allocator)[metric]
    values = list(measured.on_one_machine(subject.name, rounds).values())
    paired = list(measured.log_ratios(subject.name, metric, allocator, baseline).values())
    # An import shows what its file holds, which is often one run. Our own figures need two.
    fewest = 1 if subject.kind == IMPORTED else 2
    if len(values) < fewest:
        return None
    counter = None if metric == subject.metric else measured.arms[allocator].counters.get(metric)
    row = BenchmarkRow(
        suite=subject.suite,
        workload=subject.id,
        allocator=allocator,
        metric=metric,
        better=(counter and counter.better) or subject.metric_named(metric).better,
        counter=counter is not None,
        median=values[0],
        median_interval=None,
        ratio=math.exp(paired[0]) if len(paired) >= fewest else None,
        interval=None,
        rounds=len(rounds),
        primary=metric == subject.metric,
        threads=subject.threads,
        oversubscribed=0 < measured.cores < subject.threads,
    )
    return _with_intervals(row, values, paired, measured.confidence)


def benchmark_rows(measured: Measurements, baseline: str) -> Iterator[BenchmarkRow]:
    for subject in measured.subjects:
        for allocator in measured.allocators:
            for metric in measured.metrics(subject.name, allocator):
                if row := _benchmark_row(measured, subject, metric, allocator, baseline):
                    yield row


def soak_benchmarks(soaks: list[SoakRow], baseline: str) -> Iterator[BenchmarkRow]:
    baselines = {(s.suite, s.workload): s.by_run for s in soaks if s.allocator == baseline}
    for soak, metric in ((one, name) for one in soaks for name in one.metrics):
        if metric == PEAK_RSS.name and not soak.is_service:
            continue  # the timed rounds have a row of that name
        sides = (soak.by_run, baselines.get((soak.suite, soak.workload), []))
        ours, theirs = ({i: run.get(metric, 0) for i, run in enumerate(runs)} for runs in sides)
        paired = list(log_ratios(ours, theirs).values())
        row = BenchmarkRow(
            **soak.model_dump(include={"suite", "workload", "allocator"}),
            metric=metric,
            median=0,
            median_interval=None,
            ratio=math.exp(paired[0]) if paired else None,
            interval=None,
            rounds=soak.runs,
            primary=soak.is_service and metric == IDLE_RSS.name,
        )
        _with_intervals(row, list(ours.values()), paired, CONFIDENCE)
        row.median = soak.metrics[metric]  # which for the longest call is the one that repeated
        if interval := row.median_interval:
            row.median_interval = (min(interval[0], row.median), interval[1])
        yield row


def overhead_rows(
    measured: Measurements, baseline: str, weights: dict[int, float]
) -> Iterator[OverheadRow]:
    """An allocator that lacks any one size has no weighted overhead."""
    for pattern in PATTERNS:
        names = [latency_workload(pattern, size) for size in weights]
        for allocator in measured.allocators:
            by_size = [measured.log_ratios(n, "latency_ns", allocator, baseline) for n in names]
            if any(len(rounds) < 2 for rounds in by_size):
                continue
            overhead = weighted_overhead(by_size, list(weights.values()), measured.confidence)
            yield OverheadRow(
                allocator=allocator,
                pattern=pattern,
                percent=overhead.percent.value,
                interval=overhead.percent[1:],
                within_noise=overhead.percent.low <= 0 <= overhead.percent.high,
                geometric_percent=overhead.geometric_percent.value,
                geometric_interval=overhead.geometric_percent[1:],
                contributions=dict(zip(weights, overhead.contributions, strict=True)),
            )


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


def _averaged(measured: Measurements, subjects: list[Subject], baseline: str) -> list[str]:
    """An allocator that fails much of a suite must not take those workloads from the others."""

    def finished(*names: str) -> int:
        return len(finished_by_all(measured, subjects, "time", names, baseline)[0])

    arms = (measured.arms[name] for name in measured.allocators)
    built = [arm.name for arm in arms if any(s.is_built_for(arm) for s in subjects)]
    whole = finished(baseline)
    able = [name for name in built if whole - finished(name) <= max(1, whole // 4)]
    return able if len(able) > 1 else built


def geometric_mean_rows(measured: Measurements, baseline: str) -> Iterator[GeometricMeanRow]:
    for suite in dict.fromkeys(subject.suite for subject in measured.subjects):
        subjects = [subject for subject in measured.subjects if subject.suite == suite]
        names = _averaged(measured, subjects, baseline)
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


def count_failures(results: Results, measured: Measurements) -> list[FailureRow]:
    """Once for each allocator and reason, since most reasons hold for every workload."""
    if not results.manifest.settings.instructions:
        return []
    subjects = list(filter(is_countable, measured.subjects))
    failures: dict[tuple[str, str], list[str]] = {}
    for name in measured.allocators:
        for subject in subjects:
            if problem := count_failure(results, subject, name):
                failures.setdefault((name, sentence(problem)), []).append(subject.name)
    return [
        FailureRow(
            allocator=name,
            subject="instructions",
            reason=f"no count of {first}{f' and {len(rest):,} more' if rest else ''}: {reason}",
        )
        for (name, reason), (first, *rest) in failures.items()
    ]


class TimedSummary(CommonSummary):
    benchmarks: list[BenchmarkRow]
    overhead: list[OverheadRow]
    weights: dict[int, float]
    """Each size's share in the weighted overhead."""
    geometric_means: list[GeometricMeanRow]
    memory: list[MemoryRow]
    replays: list[ReplayRow] = Field(default=[])
    expected_slowdown: list[SlowdownRow] = Field(default=[])
    soaks: list[SoakRow] = Field(default=[])
    heap_served: list[ServedRow] = Field(default=[])
    decisions: list[DecisionRow] = Field(default=[])
    perf: list[PerfRow]


def rows(results: Results, common: CommonSummary) -> dict[str, Any]:
    measured, baseline, weights = (
        Measurements(results),
        common.baseline,
        results.manifest.plan.weights,
    )
    soaks = list(soak_rows(results))
    failures = [*measured.failures, *soak_failures(results), *perf_failures(results)]
    return {
        "benchmarks": [*benchmark_rows(measured, baseline), *soak_benchmarks(soaks, baseline)],
        "expected_slowdown": list(slowdown_rows(measured, baseline)),
        "soaks": soaks,
        "heap_served": list(served_rows(results, measured)),
        "decisions": list(decision_rows(results, common, measured)),
        "overhead": list(overhead_rows(measured, baseline, weights)),
        "weights": weights,
        "geometric_means": list(geometric_mean_rows(measured, baseline)),
        "memory": list(memory_rows(results)),
        "replays": list(replay_rows(results)),
        "perf": list(perf_rows(results)),
        "failures": failures + count_failures(results, measured),
        "warnings": [*warning_rows(results, measured, baseline), *doubt_rows(results, measured)],
    }
