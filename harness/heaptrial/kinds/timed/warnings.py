"""Signs in the trials that a figure deserves less trust, each with its remedy."""

import math
from collections.abc import Iterator

import numpy as np

from heaptrial.judge.machine import shortage
from heaptrial.judge.served import escape_of
from heaptrial.kinds.timed import IMPORTED, WORKLOAD
from heaptrial.kinds.timed.measurements import Measurements, comparisons, imprecise, metric_for
from heaptrial.model import Role, Subject, Trial
from heaptrial.model.program import LEAST_ESCAPED
from heaptrial.protocol.rows import WarningRow
from heaptrial.protocol.suites import BARE
from heaptrial.statistics.combined import Combination, Series
from heaptrial.statistics.stopping import reach_percent
from heaptrial.store.results import Results
from heaptrial.text import counted, one_line, sentence

BUSY_SHARE = 0.15
DRIFT_PERCENT = 10
_DRIFT_CONFIDENCE = 0.99
_FEWEST_FOR_DRIFT = 6


def _waiting_share(measured: Measurements, subject: Subject, allocator: str) -> float | None:
    """How much of the usual run was spent waiting for a core."""
    metrics = measured.metrics(subject.name, allocator)
    walls, cpus = (np.array(list(metrics.get(key, {}).values())) for key in ("wall_s", "cpu_s"))
    if len(walls) < BARE.rounds or not (cpus.all() and walls.all()):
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
    if results.subjects(IMPORTED):
        return []
    percent = results.manifest.settings.precision
    warnings = (
        _busy(measured, baseline),
        _drift(measured, baseline),
        _precision(measured, percent),
        _unseen_counters(measured),
    )
    return [warning for warning in warnings if warning]


FEWEST_CALLS = 1000
# Large blocks cost more each. Fewer than this is a pool that the program divides up itself.
FEWEST_LARGE_CALLS = 100
LARGE_KIB = 4 << 10


def _escaped(results: Results, subject: Subject, timed: list[str]) -> Iterator[WarningRow]:
    escapes = filter(None, (escape_of(results, subject, name) for name in timed))
    worst = max(escapes, key=lambda escape: escape.share, default=None)
    if worst and worst.share >= LEAST_ESCAPED:
        yield WarningRow(
            kind="escaped",
            message=f"in {subject.id}, {worst.share:.0%} of the CPU time escaped the allocator: "
            + sentence(worst.problem),
            remedy="differences are that much smaller than they would be without it",
        )


def _idle(subject: Subject, warmup: Trial) -> Iterator[WarningRow]:
    programs = warmup.programs or []
    calls, served_kib = sum(p.calls for p in programs), sum(p.served_kib for p in programs)
    if programs and calls < (FEWEST_CALLS if served_kib < LARGE_KIB else FEWEST_LARGE_CALLS):
        remedy = "its time says little about an allocator, so give it more work"
        command = subject.commands[Role.RUN]
        if command.discard_stdout or command.drain_stdout:
            remedy += ", or try --input FILE" + " or --output pipe" * command.discard_stdout
        message = f"the command of {subject.id} made only {counted(calls, 'allocation')}"
        yield WarningRow(kind="idle", message=message, remedy=remedy)


def doubt_rows(results: Results, measured: Measurements) -> Iterator[WarningRow]:
    is_unfollowed = False
    for subject in results.subjects(WORKLOAD):
        timed = [name for name in measured.allocators if measured.metrics(subject.name, name)]
        warmups = [t for name in timed for t in results.trials(subject, name, Role.WARMUP)]
        is_unfollowed |= any(warmup.unfollowed for warmup in warmups)
        yield from _escaped(results, subject, timed)
        for warmup in warmups[:1]:
            yield from _idle(subject, warmup)
    if is_unfollowed:
        yield WarningRow(
            kind="unfollowed",
            message="processes could not all be traced, so some may have escaped the allocator",
            remedy="see `heaptrial doctor`, and run heaptrial under no debugger",
        )
    if lack := shortage(results.manifest.host):
        remedy = "lift the limit before you blame an allocator for a failure"
        yield WarningRow(kind="machine", message=sentence(lack), remedy=remedy)
