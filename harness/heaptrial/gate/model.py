"""gate.json: the gate's answer, and every check behind it."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from pydantic import BaseModel, Field

from heaptrial.errors import EXIT_GATE_FAILED, EXIT_NOT_MEASURED
from heaptrial.gate.policy import Rule
from heaptrial.model import Role
from heaptrial.statistics.decisions import Answer
from heaptrial.summary.model import WarningRow

FORMAT = 1


class Want(NamedTuple):
    """Trials that would help to settle a check."""

    subject: str
    allocator: str
    role: Role
    trials: int
    """In all, counting those that have run."""


class Check(BaseModel):
    rule: Rule
    suite: str = ""
    subject: str
    answer: Answer
    evidence: str
    excepted: str = ""
    """The reason of the known exception that keeps this check out of the gate's answer."""
    repeat: str = ""
    """For a check that did not pass: the command that makes it again."""
    explain: str = ""
    """For a case that did not pass: the command that shows its trials."""
    wants: list[Want] = Field(default_factory=list, exclude=True)
    only: list[str] = Field(default_factory=list, exclude=True)
    """The globs that select what the check needs. Empty is the gate's whole selection."""

    @property
    def name(self) -> str:
        return f"{self.suite}/{self.subject}" if self.suite else self.subject


def overall(checks: Iterable[Check]) -> Answer:
    """An observed failure outranks anything undecided."""
    answers = {check.answer for check in checks if not check.excepted}
    return next((a for a in (Answer.FAIL, Answer.UNDECIDED) if a in answers), Answer.PASS)


class Verdict(BaseModel):
    format: int = FORMAT
    answer: Answer
    baseline: str
    candidate: str
    trials: int
    checks: list[Check]
    notices: list[str]
    """Exceptions that are no longer needed, and what the run left out."""
    warnings: list[WarningRow]

    @property
    def exit_status(self) -> int:
        return {Answer.FAIL: EXIT_GATE_FAILED, Answer.UNDECIDED: EXIT_NOT_MEASURED}.get(
            self.answer, 0
        )

    def as_json(self) -> str:
        # The standard library's encoder, because it can write a path that is not UTF-8.
        return json.dumps(self.model_dump(), indent=1) + "\n"

    def answered(self, answer: Answer) -> list[Check]:
        """Without the known exceptions."""
        return [check for check in self.checks if check.answer == answer and not check.excepted]

    @property
    def excepted(self) -> list[Check]:
        return [check for check in self.checks if check.excepted]

    def tallies(self) -> dict[str, Counter[str]]:
        """By rule: how many checks had each answer, or were excepted."""
        by_rule: dict[str, Counter[str]] = {}
        for check in self.checks:
            state = "excepted" if check.excepted else check.answer
            by_rule.setdefault(check.rule, Counter())[state] += 1
        return by_rule
