"""perf's counters, and the share of a workload's CPU time that its allocator took."""

from collections.abc import Iterator, Sequence

from pydantic import BaseModel

from heaptrial.judge.perf import allocator_samples, parse_counts, total_samples
from heaptrial.model import Role, Trial
from heaptrial.statistics.paired import median_estimate
from heaptrial.store.results import Results
from heaptrial.summary.memory import TOO_SHORT, profiled_cells
from heaptrial.summary.rows import FailureRow, Interval

FEWEST_SAMPLES = 50
UNNAMED = "glibc's functions have no names here: install libc6-dbg, or glibc-debuginfo"


class Figure(BaseModel):
    median: float
    interval: Interval


class PerfRow(BaseModel):
    suite: str
    workload: str
    allocator: str
    counters: dict[str, Figure | None]
    """By perf's name for the event; task-clock is in ms. Null where the machine lacks it."""
    allocator_percent: Figure | None = None
    """Of CPU time, in the allocator's own code: not in the kernel or in memset on its behalf."""
    kernel_percent: Figure | None = None
    samples: int = 0
    user_only: bool = False
    """The kernel's part could not be seen, so every figure is of user mode alone."""
    unavailable: str = ""
    """Why there is no allocator_percent."""


def _figure(values: Sequence[float | None], most: float = float("inf")) -> Figure | None:
    known = [value for value in values if value is not None]
    if len(known) < max(2, len(values)):
        return None
    estimate = median_estimate(known)
    return Figure(median=estimate.value, interval=(max(0, estimate.low), min(most, estimate.high)))


def _add_shares(row: PerfRow, trials: list[Trial]) -> None:
    records = [trial.perf_record for trial in trials if trial.perf_record]
    totals = [total_samples(record) for record in records]
    row.samples = sum(totals)
    if len(records) < 2 or min(totals) < FEWEST_SAMPLES:
        row.unavailable = next((t.perf_error for t in trials if t.perf_error), TOO_SHORT)
        return

    def percent(counts: list[int | None]) -> Figure | None:
        pairs = zip(counts, totals, strict=True)
        return _figure([None if part is None else 100 * part / whole for part, whole in pairs], 100)

    row.user_only |= any(record.user_only for record in records)
    row.kernel_percent = None if row.user_only else percent([r.kernel for r in records])
    row.allocator_percent = percent([allocator_samples(record) for record in records])
    if row.allocator_percent is None:
        row.unavailable = UNNAMED


def perf_rows(results: Results) -> Iterator[PerfRow]:
    for subject, arm, counted in profiled_cells(results, Role.COUNTERS):
        runs = [parse_counts(t.perf_stat) for t in counted if t.perf_stat is not None]
        if len(runs) < 2:
            continue
        row = PerfRow(
            suite=subject.suite,
            workload=subject.id,
            allocator=arm.name,
            counters={e: _figure([run.events.get(e) for run in runs]) for e in runs[0].events},
            user_only=any(run.user_only for run in runs),
        )
        _add_shares(row, results.trials(subject, arm.name, Role.SAMPLES))
        yield row


def perf_failures(results: Results) -> list[FailureRow]:
    """Once for each allocator and cause, since a missing perf fails every workload alike."""
    errors = ((t.allocator, t.perf_error) for t in results if t.perf_error)
    return [
        FailureRow(allocator=allocator, subject="perf", reason=reason)
        for allocator, reason in dict.fromkeys(errors)
    ]
