"""Every kind of cost in one shape: a ratio to the baseline's, where more is worse."""

import math
from dataclasses import dataclass

from heaptrial.model import PEAK_RSS, WALL, Better, Metric, Unit
from heaptrial.model.replay import REPLAY
from heaptrial.plan.own_command import BENCH
from heaptrial.summary.cost import PATTERNS
from heaptrial.summary.means import Measure
from heaptrial.summary.model import BenchmarkRow, Summary
from heaptrial.summary.numbers import as_ratio
from heaptrial.summary.rows import Interval

MICRO = "micro"
FOOTPRINT = "footprint"
"""The micro suite's other workloads hold so little that their memory is all start-up."""

# The nearer that a suite is to real use, the better it stands for an allocator's cost.
APPS = "apps"
_MOST_TELLING_FIRST = (BENCH, APPS, "mimalloc-bench")

WHAT_OVERHEAD_IS = (
    "The weighted overhead is the extra time of malloc and free alone, averaged over block sizes; "
    "it is not a program's slowdown."
)
NO_SLOWDOWN = (
    "A replay's allocator time orders allocators, but is no prediction of the program's slowdown."
)

UNKNOWN: Interval = (0.0, math.inf)
"""The interval of a single run, which only an import can give."""


@dataclass(frozen=True)
class Cost:
    ratio: float
    interval: Interval

    @classmethod
    def of_percent(cls, points: float, interval: Interval) -> "Cost":
        return cls(as_ratio(points), (as_ratio(interval[0]), as_ratio(interval[1])))

    @property
    def within_noise(self) -> bool:
        return self.interval != UNKNOWN and self.interval[0] <= 1 <= self.interval[1]

    def is_clearly_above(self, other: "Cost") -> bool:
        return self.interval[0] > other.interval[1]


@dataclass(frozen=True)
class Yardstick:
    """One way to compare costs, with the cost of each allocator that has one."""

    label: str
    measure: Measure
    suite: str
    costs: dict[str, Cost]
    workload: str = ""


def cost_of(row: BenchmarkRow) -> Cost | None:
    if not row.ratio:
        return None
    low, high = row.interval or UNKNOWN
    if row.better is Better.LOWER:
        return Cost(row.ratio, (low, high))
    return Cost(1 / row.ratio, (1 / high, 1 / low if low else math.inf))


def overhead_yardsticks(summary: Summary) -> list[Yardstick]:
    found = []
    for pattern in PATTERNS:
        costs = {
            row.allocator: Cost.of_percent(row.percent, row.interval)
            for row in summary.overhead
            if row.pattern == pattern
        }
        if costs:
            found.append(Yardstick(f"weighted overhead, {pattern}", "time", MICRO, costs))
    return found


def measure_name(measure: Measure, suite: str) -> str:
    if (measure, suite) == ("time", REPLAY):
        return "allocator time"
    return "peak RSS" if measure == "memory" else measure


def mean_yardsticks(summary: Summary) -> list[Yardstick]:
    found: dict[tuple[str, Measure], dict[str, Cost]] = {}
    for row in summary.geometric_means:
        costs = found.setdefault((row.suite, row.measure), {})
        costs[row.allocator] = Cost(row.ratio, row.interval)
    return [
        Yardstick(f"{suite}, {measure_name(measure, suite)}", measure, suite, costs)
        for (suite, measure), costs in found.items()
    ]


def means_of_several(summary: Summary) -> list[Yardstick]:
    """The mean of one workload would only repeat it."""
    suites = {row.suite for row in summary.geometric_means if len(row.workloads) > 1}
    return [stick for stick in mean_yardsticks(summary) if stick.suite in suites]


def workload_rows(
    summary: Summary, measure: Measure
) -> dict[tuple[str, str], dict[str, BenchmarkRow]]:
    """By suite and workload, then by allocator: the row that stands for its time or its memory."""
    timed_by = {
        (row.suite, row.workload): row.metric
        for row in summary.benchmarks
        if row.primary and Metric.named(row.metric).unit is not Unit.KIB
    }
    found: dict[tuple[str, str], dict[str, BenchmarkRow]] = {}
    for row in summary.benchmarks:
        workload = (row.suite, row.workload)
        metric = PEAK_RSS.name if measure == "memory" else timed_by.get(workload, WALL.name)
        if row.metric == metric:
            found.setdefault(workload, {})[row.allocator] = row
    return found


def workload_yardsticks(summary: Summary, measure: Measure) -> list[Yardstick]:
    return [
        Yardstick(
            f"{suite}/{workload}, {measure_name(measure, suite)}",
            measure,
            suite,
            {name: cost for name, row in rows.items() if (cost := cost_of(row))},
            workload,
        )
        for (suite, workload), rows in workload_rows(summary, measure).items()
    ]


def footprint_yardsticks(summary: Summary) -> list[Yardstick]:
    sticks = workload_yardsticks(summary, "memory")
    return [stick for stick in sticks if (stick.suite, stick.workload) == (MICRO, FOOTPRINT)]


def cost_notes(summary: Summary) -> list[str]:
    """What the costs that are not a program's own are."""
    said = {WHAT_OVERHEAD_IS: summary.overhead, NO_SLOWDOWN: summary.replays}
    return [text for text, rows in said.items() if rows]


def main_yardstick(summary: Summary, measure: Measure) -> Yardstick | None:
    """Real programs if the run has any; for time, next the weighted overhead of a live set."""
    means = [stick for stick in mean_yardsticks(summary) if stick.measure == measure]
    choices = [stick for suite in _MOST_TELLING_FIRST for stick in means if stick.suite == suite]
    if measure == "time":
        choices += reversed(overhead_yardsticks(summary))
    choices += [stick for stick in means if stick.suite != MICRO]
    choices += footprint_yardsticks(summary) if measure == "memory" else []
    choices += means
    return choices[0] if choices else None
