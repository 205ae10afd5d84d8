"""The result of each ABI check under each allocator."""

from pydantic import BaseModel

from heaptrial.judge.conformance import Result, judge_check, worst
from heaptrial.model import Kind, Role
from heaptrial.store.results import Results
from heaptrial.summary.rows import FailureRow
from heaptrial.summary.wording import sentence


class ConformanceRow(BaseModel):
    check: str
    allocator: str
    result: Result
    reason: str
    """What was seen. Empty for a pass."""
    summary: str
    source: str
    """The text that makes the promise."""
    suite: str = "abi"


def conformance_rows(results: Results) -> tuple[list[ConformanceRow], list[FailureRow]]:
    """A check that could not be made has no row, and is listed among the failures."""
    rows, failures = [], []
    for subject in results.subjects(Kind.CHECK):
        for allocator in results.allocators:
            trials = results.trials(subject, allocator, Role.RUN)
            if not trials:
                continue
            result, problem = worst(map(judge_check, trials))
            if result is None:
                failures += [FailureRow.of(subject, allocator, problem)] if problem else []
                continue
            rows.append(
                ConformanceRow(
                    check=subject.id,
                    allocator=allocator,
                    result=result,
                    reason=sentence(problem),
                    summary=subject.summary,
                    source=subject.details.source,
                    suite=subject.suite,
                )
            )
    return rows, failures
