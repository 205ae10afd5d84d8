"""gate.json: the gate's answer, and every check behind it."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, Field

from heaptrial.errors import EXIT_GATE_FAILED, EXIT_NOT_MEASURED
from heaptrial.gate.policy import Rule
from heaptrial.model import Role
from heaptrial.statistics.decisions import Answer
from heaptrial.summary.model import WarningRow

FORMAT = 1
VERDICT = "gate.json"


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
    shared: bool = False
    """It fails under the baseline too. It is kept out of the gate's answer, and is no pass."""
    repeat: str = ""
    """For a check that did not pass: the command that makes it again."""
    explain: str = ""
    """For a case that did not pass: the command that shows its trials."""
    wants: list[Want] = Field(default_factory=list, exclude=True)
    only: list[str] = Field(default_factory=list, exclude=True)
    """The globs that select what the check needs. Empty is the gate's whole selection."""
    seed: int | None = Field(default=None, exclude=True)
    """For what generated calls turned up. Where they turn up nothing, there is no such check."""

    @property
    def name(self) -> str:
        return f"{self.suite}/{self.subject}" if self.suite else self.subject

    @property
    def state(self) -> str:
        """Its answer, unless that is kept out of the gate's."""
        return "excepted" if self.excepted else "shared" if self.shared else self.answer


class Sighting(BaseModel):
    """How one side's trial ended."""

    allocator: str
    ending: str
    message: str = ""
    backtrace: list[str] = []
    """Innermost first."""


class Group(BaseModel):
    """Checks with one cause. The rule, the evidence and the commands are those of the first."""

    title: str
    answer: Answer
    rule: Rule
    checks: list[str]
    evidence: str
    sightings: list[Sighting]
    repeat: str
    explain: str
    members: list[Check] = Field(default_factory=list, exclude=True)

    @classmethod
    def of(cls, title: str, checks: list[Check], sightings: list[Sighting]) -> Self:
        first = checks[0].model_dump(include={"answer", "rule", "evidence", "repeat", "explain"})
        names = list(dict.fromkeys(check.name for check in checks))
        return cls(title=title, checks=names, sightings=sightings, members=checks, **first)


class Gain(BaseModel):
    kind: Literal["stopped", "detected", "mended", "time", "memory", "instructions"]
    suite: str
    subject: str
    evidence: str


class PropertyChange(BaseModel):
    name: str
    unit: str
    baseline: str
    candidate: str
    changed: bool


class Commit(BaseModel):
    id: str
    title: str
    answer: Answer
    """Undecided if it could not be built or judged."""


class Bisection(BaseModel):
    tried: list[Commit]
    suspects: list[Commit] = []
    """Those that may be the first to fail."""
    uncommitted: bool = False
    """No commit was seen to fail, so changes that are not committed may be the cause."""

    @property
    def first_bad(self) -> str | None:
        return self.suspects[0].id if len(self.suspects) == 1 and not self.uncommitted else None


def overall(checks: Iterable[Check]) -> Answer:
    """An observed failure outranks anything undecided."""
    answers = {check.state for check in checks}
    return next((a for a in (Answer.FAIL, Answer.UNDECIDED) if a in answers), Answer.PASS)


class Verdict(BaseModel):
    format: int = FORMAT
    answer: Answer
    baseline: str
    candidate: str
    against: str | None = None
    baseline_commit: str | None = None
    first_bad_commit: str | None = None
    identical: bool = False
    """The two sides have the same code and settings."""
    failures: list[Group] = []
    doubts: list[Group] = []
    gains: list[Gain] = []
    properties: list[PropertyChange] = []
    bisection: Bisection | None = None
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
        """Without the known exceptions, and what fails on both sides."""
        return [check for check in self.checks if check.state == answer]

    def groups(self, answer: Answer) -> list[Group]:
        """A verdict that was stored without groups has one for each check."""
        if self.failures or self.doubts:
            return self.failures if answer == Answer.FAIL else self.doubts
        return [Group.of(f"{c.rule}: {c.name}", [c], []) for c in self.answered(answer)]

    @property
    def excepted(self) -> list[Check]:
        return [check for check in self.checks if check.excepted]

    def tallies(self) -> dict[str, Counter[str]]:
        """By rule: how many checks had each answer, or were excepted."""
        by_rule: dict[str, Counter[str]] = {}
        for check in self.checks:
            by_rule.setdefault(check.rule, Counter())[check.state] += 1
        return by_rule
