"""A run as JUnit XML: a test suite for each allocator, and a test for each of its cells."""

from collections.abc import Iterator

from heaptrial.judge.outcomes import STOPPED, Outcome
from heaptrial.report.junit import Status, Test, junit_xml
from heaptrial.report.model import Report
from heaptrial.report.tables.findings import shown_in
from heaptrial.summary import numbers
from heaptrial.summary.model import BenchmarkRow, SecurityRow, Summary
from heaptrial.text import counted

WHOLE_RUN = "heaptrial run"


def _test(allocator: str, suite: str, name: str, status: Status, message: str) -> Test:
    return Test(allocator, f"{allocator}.{suite or 'run'}", name, status, message)


def _case_status(row: SecurityRow) -> Status:
    if row.verdict is Outcome.INVALID:
        return "error"
    if row.verdict is Outcome.INCONCLUSIVE:
        return "skipped"
    return "passed" if row.verdict in STOPPED else "failure"


def _figures(row: BenchmarkRow, baseline: str) -> str:
    spread = numbers.quantity_range(row.metric, row.median, row.median_interval)
    text = f"{row.metric} {numbers.quantity(row.metric, row.median)} ({spread})"
    if row.interval and row.allocator != baseline:
        text += f", {numbers.ratio_range(row.interval)} of {baseline}"
    return text


def _tests(summary: Summary) -> Iterator[Test]:
    for row in summary.security:
        message = f"{row.verdict} {row.outcomes.get(row.verdict, 0)}/{row.trials}: {row.reason}"
        yield _test(row.allocator, row.suite, row.case, _case_status(row), message)
    for check in summary.conformance:
        message = f"{check.result}: {check.reason}" if check.reason else ""
        status: Status = "failure" if check.result == "fail" else "passed"
        yield _test(check.allocator, check.suite, check.check, status, message)
    for found in summary.findings:
        message = f"{found.detail}; {shown_in(found)}. {found.file}"
        yield _test(found.allocator, found.suite, found.id, "failure", message)
    for hunt in summary.hunts:
        if not any(
            (f.allocator, f.suite) == (hunt.allocator, hunt.suite) for f in summary.findings
        ):
            message = f"no finding in {hunt.calls:,} calls"
            yield _test(hunt.allocator, hunt.suite, "hunt", "passed", message)
    for cell in summary.properties:
        status = "passed" if cell.is_measured else "skipped"
        message = f"{cell.text} ({cell.reason or cell.unit})"
        yield _test(cell.allocator, "properties", f"{cell.property}/{cell.size}", status, message)
    for timed in summary.benchmarks:
        if timed.primary:
            message = _figures(timed, summary.baseline)
            yield _test(timed.allocator, timed.suite, timed.workload, "passed", message)
    for failure in summary.failures:
        yield _test(failure.allocator, failure.suite, failure.subject, "error", failure.reason)
    for gap in summary.omissions:
        status = "error" if gap.was_asked_for else "skipped"
        yield _test(WHOLE_RUN, gap.suite, f"{gap.subject}: {gap.reason}", status, gap.reason)
    if summary.missing_trials:
        message = f"{counted(summary.missing_trials, 'trial')} still to run"
        yield _test(WHOLE_RUN, "", "finished", "error", message)


def render_junit(report: Report) -> str:
    # A failure to measure comes later than the cell's own row, and takes its place.
    return junit_xml(list({test[:3]: test for test in _tests(report.summary)}.values()))
