"""Every figure in one long table: a row for each, unrounded."""

import csv
import io
from collections.abc import Iterator
from typing import NamedTuple

from heaptrial.report.escaping import csv_text
from heaptrial.report.model import Report
from heaptrial.summary.model import Summary


class Record(NamedTuple):
    section: str
    suite: str
    subject: str
    allocator: str
    metric: str
    value: float | None = None
    low: float | None = None
    high: float | None = None
    ratio: float | None = None
    ratio_low: float | None = None
    ratio_high: float | None = None
    n: int | None = None
    text: str = ""


_NO_INTERVAL = (None, None)


def _security(summary: Summary) -> Iterator[Record]:
    for share in summary.shares:
        key = ("share", share.suite or "", share.family or "", share.allocator)
        yield Record(*key, "stopped", share.stopped, *share.interval)
        yield Record(*key, "detected", share.detected)
    for tally in summary.tallies:
        key = ("tally", tally.suite, tally.family or "", tally.allocator)
        for verdict, count in tally.verdicts.items():
            yield Record(*key, verdict, count, n=sum(tally.verdicts.values()))
    for row in summary.security:
        key = ("security", row.suite, row.case, row.allocator)
        yield Record(*key, "verdict", n=row.trials, text=row.verdict)
        yield from (Record(*key, name, count, n=row.trials) for name, count in row.outcomes.items())


def _features(summary: Summary) -> Iterator[Record]:
    for row in summary.properties:
        key = ("property", "properties", f"{row.property}/{row.size}", row.allocator)
        yield Record(*key, row.unit, row.value, n=row.runs, text=row.text)
    for check in summary.conformance:
        yield Record(
            "conformance", check.suite, check.check, check.allocator, "result", text=check.result
        )
    for found in summary.findings:
        key = ("finding", found.suite, found.id, found.allocator)
        yield Record(*key, "rate", found.rate, *found.interval, n=found.trials, text=found.file)
    for hunt in summary.hunts:
        yield Record("hunt", hunt.suite, "", hunt.allocator, "calls", hunt.calls, n=hunt.sequences)


def _costs(summary: Summary) -> Iterator[Record]:
    for row in summary.benchmarks:
        key = ("benchmark", row.suite, row.workload, row.allocator, row.metric)
        low, high = row.median_interval or _NO_INTERVAL
        least, most = row.interval or _NO_INTERVAL
        yield Record(*key, row.median, low, high, row.ratio, least, most, row.rounds)
    for mean in summary.geometric_means:
        key = ("geometric_mean", mean.suite, "", mean.allocator, mean.measure)
        yield Record(*key, None, None, None, mean.ratio, *mean.interval, len(mean.workloads))
    for total in summary.overhead:
        start = ("overhead", "micro", total.pattern, total.allocator)
        yield Record(*start, "percent", total.percent, *total.interval)
        yield Record(
            *start, "geometric_percent", total.geometric_percent, *total.geometric_interval
        )
        for size, points in total.contributions.items():
            yield Record(*start, f"points_at_{size}", points)


def _profiled(summary: Summary) -> Iterator[Record]:
    for row in summary.memory:
        key = ("memory", row.suite, row.workload, row.allocator)
        low, high = row.interval or _NO_INTERVAL
        yield Record(
            *key, "peak_pss_kib", row.peak_pss_kib, low, high, n=row.runs, text=row.unavailable
        )
    for perf in summary.perf:
        key = ("perf", perf.suite, perf.workload, perf.allocator)
        shares = {
            "allocator_percent": perf.allocator_percent,
            "kernel_percent": perf.kernel_percent,
        }
        for name, figure in (perf.counters | shares).items():
            if figure:
                yield Record(*key, name, figure.median, *figure.interval)
            else:
                yield Record(*key, name, text="unavailable")


def _circumstances(summary: Summary) -> Iterator[Record]:
    yield Record("run", "", "", summary.baseline, "baseline")
    yield Record("run", "", "", "", "missing_trials", summary.missing_trials)
    for allocator in summary.allocators:
        if allocator.caveat:
            yield Record("run", "", "", allocator.name, "caveat", text=allocator.caveat)
    for warning in summary.warnings:
        yield Record("warning", "", "", "", warning.kind, text=warning.message)
    for row in summary.failures:
        yield Record("failure", row.suite, row.subject, row.allocator, "reason", text=row.reason)
    for gap in summary.omissions:
        yield Record("omission", gap.suite, gap.subject, "", "reason", n=gap.count, text=gap.reason)


def render_csv(report: Report) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(Record._fields)
    for section in (_security, _features, _costs, _profiled, _circumstances):
        for record in section(report.summary):
            writer.writerow(csv_text(cell) if isinstance(cell, str) else cell for cell in record)
    return text.getvalue()
