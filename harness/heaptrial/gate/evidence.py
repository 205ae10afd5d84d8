"""What the rules read: one look at a run's trials."""

import glob
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from heaptrial.gate.model import Check, Want
from heaptrial.gate.policy import Rule
from heaptrial.judge.cells import Cell, judge_cell
from heaptrial.model import Role, Subject
from heaptrial.model.subject import SECURITY_KINDS
from heaptrial.plan.suite import matches
from heaptrial.statistics.decisions import Answer, next_size
from heaptrial.store.results import Results
from heaptrial.summary.cost import Measurements


@dataclass
class Evidence:
    results: Results
    baseline: str
    candidate: str
    references: dict[str, str] = field(default_factory=dict)
    """The allocator that each budget's `against` stands for."""
    _cells: dict[tuple[str, str], Cell] = field(default_factory=dict)

    @property
    def sides(self) -> tuple[str, str]:
        return self.baseline, self.candidate

    @cached_property
    def measured(self) -> Measurements:
        return Measurements(self.results)

    @cached_property
    def cases(self) -> list[Subject]:
        return self.results.subjects(*SECURITY_KINDS)

    def cell(self, subject: Subject, allocator: str) -> Cell:
        key = (subject.name, allocator)
        if key not in self._cells:
            self._cells[key] = judge_cell(self.results, subject, allocator)
        return self._cells[key]

    def more(self, subject: Subject, role: Role, *allocators: str) -> list[Want]:
        """The next look's worth of trials, the same under each allocator."""
        done = min(len(self.results.trials(subject, name, role)) for name in allocators)
        return [Want(subject.name, name, role, next_size(done)) for name in allocators]


def check_of(
    rule: Rule, subject: Subject, answer: Answer, evidence: str, wants: Iterable[Want] = ()
) -> Check:
    return Check(
        rule=rule,
        suite=subject.suite,
        subject=subject.id,
        answer=answer,
        evidence=evidence,
        wants=list(wants),
        only=[glob.escape(subject.name)],
    )


def selected(
    rule: Rule, globs: list[str], subjects: list[Subject], noun: str
) -> tuple[list[Subject], list[Check]]:
    """What a policy's globs match, and an undecided check for each that matches nothing."""
    found = {g: {s.name for s in subjects if matches(g, s.suite, s.id)} for g in globs}
    text = f"matches no {noun} in this run: mend the glob, or widen --suite and --only"
    idle = [pattern for pattern, matched in found.items() if not matched]
    unmatched = [Check(rule=rule, subject=g, answer=Answer.UNDECIDED, evidence=text) for g in idle]
    names = set[str]().union(*found.values())
    return [subject for subject in subjects if subject.name in names], unmatched
