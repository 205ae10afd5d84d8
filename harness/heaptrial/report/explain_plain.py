"""The evidence behind an ABI check's result or a property's value."""

from collections import Counter
from collections.abc import Iterator

from heaptrial.judge.conformance import judge_check, worst, worst_parts
from heaptrial.judge.lines import reported_lines
from heaptrial.judge.properties import probe_failure
from heaptrial.model import Kind, Role, Subject
from heaptrial.report.explain_findings import lane_lines
from heaptrial.store.results import Results
from heaptrial.summary.properties import property_row
from heaptrial.summary.wording import sentence
from heaptrial.text import one_line, program_output


def _check_lines(results: Results, subject: Subject, allocator: str) -> Iterator[str]:
    runs = [judge_check(trial) for trial in results.trials(subject, allocator, Role.RUN)]
    yield f"Result: {worst(runs).result or 'not measured'}"
    for (result, reason), count in Counter(runs).most_common():
        seen = f"{result or 'not measured'}: {sentence(reason)}" if reason else result
        yield f"  {count}/{len(runs)} {seen}"
    parts = worst_parts(results.trials(subject, allocator, Role.RUN)).values()
    if len(faults := [part for part in parts if part.reason]) > 1:
        yield "Each part that did not pass:"
        yield from (
            f"  {part.result or 'not measured'}: {sentence(part.reason)}" for part in faults
        )
    yield f"Held against: {subject.details.source}"


def _property_lines(results: Results, subject: Subject, allocator: str) -> Iterator[str]:
    row, _ = property_row(results, subject, allocator)
    if row.value is None:
        yield f"Value: {row.text}: {row.reason}"
    else:
        yield f"Value, in {row.unit}: {row.text} (the {subject.details.combine} of the samples)"
    for trial in results.trials(subject, allocator, Role.RUN):
        lines = (line for line in reported_lines(trial) if line.text)
        samples = [f"at least {text}" if kind == "at-least" else text for kind, text in lines]
        seen = one_line(program_output(", ".join(samples)))
        yield f"  run {trial.index + 1}: {sentence(probe_failure(trial)) or seen}"


def plain_lines(results: Results, subject: Subject, allocator: str) -> Iterator[str]:
    if subject.kind is Kind.HUNT:
        return lane_lines(results, subject, allocator)
    return (_check_lines if subject.kind is Kind.CHECK else _property_lines)(
        results, subject, allocator
    )
