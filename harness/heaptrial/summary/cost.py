"""Time and memory against the baseline, and the weighted overhead."""

import math
from collections import Counter
from collections.abc import Iterator

from pydantic import BaseModel, Field

from heaptrial.judge.counters import counters_of
from heaptrial.judge.counts import counted_metrics
from heaptrial.judge.proof import unproved
from heaptrial.judge.timing import metrics_of, workload_failure
from heaptrial.model import Better, Kind, Metric, Role, Subject
from heaptrial.statistics.combined import Series, weighted_overhead
from heaptrial.statistics.paired import CONFIDENCE, hodges_lehmann, log_ratios, median_estimate
from heaptrial.statistics.stopping import CONFIDENCE_WHEN_STOPPING, is_precise
from heaptrial.store.results import Results
from heaptrial.summary.rows import FailureRow, Interval

PATTERNS = ("pair", "live")

Rounds = dict[int, float]


class BenchmarkRow(BaseModel):
    suite: str
    workload: str
    allocator: str
    metric: str
    better: Better = Field(default_factory=lambda row: Metric.named(row["metric"]).better)
    median: float
    median_interval: Interval | None
    """Null, as is `interval`, for a single run: only an import has those."""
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


class Measurements:
    """Every metric of every workload that succeeded, by round."""

    def __init__(self, results: Results) -> None:
        self.subjects = [subject for subject in results.manifest.plan.subjects if subject.timed]
        self.allocators = [name for name in results.allocators if not unproved(results, name)]
        self.arms = {arm.name: arm for arm in results.manifest.plan.arms}
        self.cores = results.manifest.host.cores
        self.failures: list[FailureRow] = []
        self.confidence = CONFIDENCE
        """What to ask of an interval, so that it covers the truth 95 times in 100."""
        self._home_rounds: dict[str, set[int]] = {}
        self._values: dict[tuple[str, str], dict[str, Rounds]] = {}
        for subject in self.subjects:
            for name in self.allocators:
                self._read(results, subject, name)
            self._read_rounds(results, subject)

    def _read_rounds(self, results: Results, subject: Subject) -> None:
        runs = [run for name in self.allocators for run in results.trials(subject, name, Role.RUN)]
        machines = Counter(run.machine for run in runs)
        home = max(machines, key=machines.__getitem__, default=None)
        away = {run.index for run in runs if run.machine != home}
        rounds = {run.index for run in runs}
        self._home_rounds[subject.name] = rounds - away
        if results.manifest.settings.precision or len(rounds) > subject.repeats[Role.RUN]:
            self.confidence = CONFIDENCE_WHEN_STOPPING

    def _read(self, results: Results, subject: Subject, name: str) -> None:
        if problem := workload_failure(results, subject, name):
            self.failures.append(FailureRow.of(subject, name, problem))
            return
        by_metric = self._values[subject.name, name] = counted_metrics(results, subject, name)
        for trial in results.trials(subject, name, Role.RUN):
            figures = metrics_of(subject, trial)
            counters = counters_of(self.arms[name], trial)
            for metric, value in (figures | counters | figures).items():
                by_metric.setdefault(metric, {})[trial.index] = value

    def metrics(self, subject_name: str, allocator: str) -> dict[str, Rounds]:
        return self._values.get((subject_name, allocator), {})

    def on_one_machine(self, subject_name: str, values: Rounds) -> Rounds:
        """Ratios pair up within a round, but absolute figures from two machines do not mix."""
        home = self._home_rounds[subject_name]
        return {index: value for index, value in values.items() if index in home}

    def log_ratios(self, subject_name: str, metric: str, allocator: str, baseline: str) -> Rounds:
        ours, theirs = (self.metrics(subject_name, name) for name in (allocator, baseline))
        return log_ratios(ours.get(metric, {}), theirs.get(metric, {}))


def _benchmark_row(
    measured: Measurements, subject: Subject, metric: str, allocator: str, baseline: str
) -> BenchmarkRow | None:
    rounds = measured.metrics(subject.name, allocator)[metric]
    values = list(measured.on_one_machine(subject.name, rounds).values())
    paired = list(measured.log_ratios(subject.name, metric, allocator, baseline).values())
    # An import shows what its file holds, which is often one run. Our own figures need two.
    fewest = 1 if subject.kind is Kind.IMPORTED else 2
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
    if len(values) > 1:
        median = median_estimate(values, measured.confidence)
        row.median, row.median_interval = median.value, (max(0.0, median.low), median.high)
    if len(paired) > 1:
        ratio = hodges_lehmann(paired, measured.confidence).exp()
        row.ratio, row.interval = ratio.value, (ratio.low, ratio.high)
        row.within_noise = ratio.low <= 1 <= ratio.high
    return row


def benchmark_rows(measured: Measurements, baseline: str) -> Iterator[BenchmarkRow]:
    for subject in measured.subjects:
        for allocator in measured.allocators:
            for metric in measured.metrics(subject.name, allocator):
                if row := _benchmark_row(measured, subject, metric, allocator, baseline):
                    yield row


def latency_workload(pattern: str, size: int) -> str:
    return f"micro/latency/{pattern}/{size}"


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


def comparisons(measured: Measurements, subject: Subject) -> list[Series]:
    """Each allocator against the first that works. One alone is held to its own values."""
    names = [name for name in measured.allocators if measured.metrics(subject.name, name)]
    if len(names) == 1:
        values = measured.metrics(subject.name, names[0])[subject.metric]
        return [{index: math.log(value) for index, value in values.items() if value > 0}]
    return [measured.log_ratios(subject.name, subject.metric, name, names[0]) for name in names[1:]]


def imprecise(measured: Measurements, percent: float) -> list[Subject]:
    # A metric that is always zero has no ratio, and more rounds would give it none.
    series = ((subject, comparisons(measured, subject)) for subject in measured.subjects)
    return [subject for subject, each in series if not is_precise(filter(None, each), percent)]
