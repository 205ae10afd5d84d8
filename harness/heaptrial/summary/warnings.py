"""Signs in the trials that the timings deserve less trust, each with its remedy."""

import math
from typing import Literal

import numpy as np
from pydantic import BaseModel

from heaptrial.model import Kind, Role, Subject
from heaptrial.plan.suite import BARE_ROUNDS
from heaptrial.statistics.combined import Combination, Series
from heaptrial.statistics.stopping import reach_percent
from heaptrial.store.results import Results
from heaptrial.summary.cost import Measurements, comparisons, imprecise
from heaptrial.summary.means import metric_for
from heaptrial.text import counted, one_line

BUSY_SHARE = 0.15
DRIFT_PERCENT = 10
_DRIFT_CONFIDENCE = 0.99
_FEWEST_FOR_DRIFT = 6


class WarningRow(BaseModel):
    kind: Literal[
        "busy", "drift", "precision", "counter", "escaped", "idle", "unfollowed", "machine"
    ]
    message: str
    remedy: str


def _waiting_share(measured: Measurements, subject: Subject, allocator: str) -> float | None:
    """How much of the usual run was spent waiting for a core."""
    metrics = measured.metrics(subject.name, allocator)
    walls, cpus = (np.array(list(metrics.get(key, {}).values())) for key in ("wall_s", "cpu_s"))
    if len(walls) < BARE_ROUNDS or not (cpus.all() and walls.all()):
        return None
    # Micro workloads never sleep. Any other may, so it is held to its own best runs.
    undisturbed = 1.0 if subject.suite == "micro" else float(np.quantile(cpus / walls, 0.9))
    return 1 - float(np.mean(cpus / walls)) / undisturbed


def _busy(measured: Measurements, baseline: str) -> WarningRow | None:
    alone = [s for s in measured.subjects if s.threads == 1 and Role.CLIENT not in s.commands]
    shares = [_waiting_share(measured, subject, baseline) for subject in alone]
    known = [share for share in shares if share is not None]
    if not known or (share := float(np.median(known))) < BUSY_SHARE:
        return None
    return WarningRow(
        kind="busy",
        message=f"the machine was busy: runs spent {share:.0%} of their time waiting",
        remedy="stop other work and run again, or narrow the intervals with --precision",
    )


def _late_over_early(measured: Measurements, subject: Subject, allocator: str) -> Series:
    metric = metric_for(subject, "time")
    rounds = measured.metrics(subject.name, allocator).get(metric.name, {})
    values = [v for v in measured.on_one_machine(subject.name, rounds).values() if v > 0]
    half = len(values) // 2
    sign = metric.cost_sign
    return {place: sign * math.log(values[half + place] / values[place]) for place in range(half)}


def _drift(measured: Measurements, baseline: str) -> WarningRow | None:
    halves = [_late_over_early(measured, subject, baseline) for subject in measured.subjects]
    halves = [series for series in halves if len(series) >= _FEWEST_FOR_DRIFT]
    if not halves:
        return None
    change = Combination(halves, _DRIFT_CONFIDENCE).geometric_mean().as_percent()
    if abs(change.value) < DRIFT_PERCENT or change.low <= 0 <= change.high:
        return None
    return WarningRow(
        kind="drift",
        message=f"speed drifted: {baseline} took {abs(change.value):.0f}% "
        f"{'more' if change.value > 0 else 'less'} time in the second half of the run",
        remedy="quote the ratios, which are paired, and not the medians; or fix the CPU's "
        "frequency, stop other work and run again",
    )


def _precision(measured: Measurements, percent: float | None) -> WarningRow | None:
    if percent is None or not (short := imprecise(measured, percent)):
        return None
    reach, name = max((max(map(reach_percent, comparisons(measured, s))), s.id) for s in short)
    widest = f", within {reach:.2g}%" if percent < reach < 99 else ""
    return WarningRow(
        kind="precision",
        message=f"{counted(len(short), 'workload')} did not reach a precision of {percent:g}% "
        f"(the widest is {name}{widest})",
        remedy="raise --budget, narrow the run with --only, or use a quieter machine",
    )


def _unseen_counters(measured: Measurements) -> WarningRow | None:
    unseen = []
    for name in measured.allocators:
        finished = list(filter(None, (measured.metrics(s.name, name) for s in measured.subjects)))
        for counter in measured.arms[name].counters:
            if lacking := sum(counter not in metrics for metrics in finished):
                unseen.append(f"{counter} by {name} in {counted(lacking, 'workload')}")
    if not unseen:
        return None
    return WarningRow(
        kind="counter",
        message=f"a declared counter was not printed: {one_line(', '.join(unseen))}",
        remedy="check its pattern, and the variable or switch that makes the allocator print it",
    )


def warning_rows(results: Results, measured: Measurements, baseline: str) -> list[WarningRow]:
    if results.subjects(Kind.IMPORTED):
        return []
    percent = results.manifest.settings.precision
    warnings = (
        _busy(measured, baseline),
        _drift(measured, baseline),
        _precision(measured, percent),
        _unseen_counters(measured),
    )
    return [warning for warning in warnings if warning]
