"""Reads the rounds of a search, picks the leads worth trying, and counts how often each works."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pydantic import ValidationError

from heaptrial.judge.endings import ending
from heaptrial.judge.findings import Unhunted
from heaptrial.judge.lines import reported_lines, why_unreadable
from heaptrial.judge.outcomes import Outcome
from heaptrial.judge.own import judge_own, own_control_failure
from heaptrial.model import Cause, Kind, Problem, Role, Subject, Trial
from heaptrial.model.attacks import UNNOTICED, Aim, Effort, Lead
from heaptrial.store.results import Results

USUAL_TRIALS = 40
CONTROLS = 2
LEAST_RATE = 0.1
_INDICES_OF_ONE_LEAD = 1 << 17


class Unsearched(Cause):
    VALID_CALLS_FAIL = "{:,} of {:,} processes died in valid calls; try --suite sequences"


class Round(NamedTuple):
    subject: Subject
    leads: list[Lead]
    effort: Effort | None
    failure: Problem | None


def read_round(subject: Subject, trial: Trial) -> Round:
    """The leads of a round that then failed still stand."""
    leads, effort = [], None
    try:
        for kind, text in reported_lines(trial):
            if kind == "lead":
                leads.append(Lead.model_validate_json(text))
            elif kind == "effort":
                effort = Effort.model_validate_json(text)
    except ValidationError:
        return Round(subject, leads, None, Unhunted.GARBLED())
    if effort is None:
        return Round(subject, leads, None, why_unreadable(trial) or Unhunted.ENDED(ending(trial)))
    if 2 * effort.cut_short >= effort.processes:
        failure = Unsearched.VALID_CALLS_FAIL(effort.cut_short, effort.processes)
        return Round(subject, leads, effort, failure)
    return Round(subject, leads, effort, None)


def reaches(goal: Aim, trial: Trial) -> bool:
    outcome = judge_own(trial).outcome
    return outcome is Outcome.EXPLOITED or (outcome is Outcome.MISSED and goal in UNNOTICED)


@dataclass(frozen=True)
class Candidate:
    """A lead, and the fresh trials of its program. They are stored under its round."""

    lead: Lead
    subject: Subject
    allocator: str
    results: Results

    @cached_property
    def first_index(self) -> int:
        digest = hashlib.sha256(self.lead.model_dump_json().encode()).hexdigest()
        return int(digest[:8], 16) * _INDICES_OF_ONE_LEAD

    @property
    def id(self) -> str:
        way = (self.lead.way or "valid").replace("_", "-")
        return f"{self.lead.goal}/{way}-{self.lead.size}"

    def due(self, role: Role) -> range:
        bugs = self.results.manifest.settings.trials or USUAL_TRIALS
        return range(self.first_index, self.first_index + (bugs if role is Role.BUG else CONTROLS))

    def trials(self, role: Role) -> list[Trial]:
        due, stored = self.due(role), self.results.trials(self.subject, self.allocator, role)
        return [trial for trial in stored if trial.index in due]

    @cached_property
    def missing(self) -> int:
        return sum(len(self.due(r)) - len(self.trials(r)) for r in (Role.CONTROL, Role.BUG))

    @cached_property
    def hits(self) -> int:
        return sum(reaches(self.lead.goal, trial) for trial in self.trials(Role.BUG))

    @cached_property
    def is_refuted(self) -> bool:
        if self.missing:
            return False
        is_rare = self.hits < LEAST_RATE * len(self.due(Role.BUG))
        return is_rare or any(map(own_control_failure, self.trials(Role.CONTROL)))


def _outdoes(cheaper: Lead, other: Lead) -> bool:
    is_alike = (cheaper.goal, cheaper.way) == (other.goal, other.way)
    least, most = cheaper.sizes
    return is_alike and (cheaper.band == other.band or least <= other.size <= most)


class Search:
    """One look at a run's search under one allocator."""

    def __init__(self, results: Results, allocator: str) -> None:
        self.rounds = [
            read_round(subject, trial)
            for subject in results.subjects(Kind.SEARCH)
            for trial in results.trials(subject, allocator, Role.RUN)
        ]
        everyone = [
            Candidate(lead, one.subject, allocator, results)
            for one in self.rounds
            for lead in one.leads
        ]
        self.refuted = [candidate for candidate in everyone if candidate.is_refuted]
        standing = [candidate for candidate in everyone if not candidate.is_refuted]
        standing.sort(key=lambda one: (one.lead.cost, len(one.lead.calls), one.first_index))
        # Held against every cheaper lead, chosen or not, so that shards choose as the whole does.
        self.chosen = [
            candidate
            for place, candidate in enumerate(standing)
            if not any(_outdoes(other.lead, candidate.lead) for other in standing[:place])
        ]

    @property
    def findings(self) -> list[Candidate]:
        """By goal, the cheapest first."""
        finished = [candidate for candidate in self.chosen if not candidate.missing]
        return sorted(finished, key=lambda candidate: list(Aim).index(candidate.lead.goal))

    @property
    def missing_trials(self) -> int:
        return sum(candidate.missing for candidate in self.chosen)
