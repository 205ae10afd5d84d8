"""Reads the hunts, groups what they saw, and counts how often each finding's program fails."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from pydantic import ValidationError

from heaptrial.judge.endings import ended_cleanly, ending, why_spoiled
from heaptrial.judge.lines import reported_lines, why_unreadable
from heaptrial.judge.proof import unproved
from heaptrial.model import Cause, Kind, Problem, Role, Subject, Trial
from heaptrial.model.calls import (
    ALIGNING,
    BUSY,
    ON_BLOCKS,
    Breach,
    Call,
    Observation,
    Tally,
    goal_name,
)
from heaptrial.store.results import Results

TRIALS_OF_ONE_PROGRAM = 1 << 12
"""A program's trials are numbered from its `first_index`, so it needs no subject of its own."""

FEWEST_TRIALS = 8
_PLAIN_SIZE = 16
_SILENT_LINES = ("touch", "await", "end", "repeat", "screen", "cycle", "free")


class Unhunted(Cause):
    """Why a batch of sequences has no result."""

    GARBLED = "the hunt's report was garbled"
    ENDED = "the process that forks each sequence {}"


class Batch(NamedTuple):
    observations: list[Observation]
    tally: Tally | None
    failure: Problem | None


def read_batch(trial: Trial) -> Batch:
    """What was seen before a batch failed still stands."""
    observations, tally = [], None
    try:
        for kind, text in reported_lines(trial):
            if kind == "finding":
                observations.append(Observation.model_validate_json(text))
            elif kind == "tried":
                tally = Tally.model_validate_json(text)
    except ValidationError:
        return Batch(observations, None, Unhunted.GARBLED())
    if tally:
        return Batch(observations, tally, None)
    return Batch(observations, None, why_unreadable(trial) or Unhunted.ENDED(ending(trial)))


def _digest(content: object) -> str:
    return hashlib.sha256(repr(content).encode()).hexdigest()


def _feature(call: Call) -> tuple[str, bool, int, int]:
    size = call.bytes if call.op in ON_BLOCKS else _PLAIN_SIZE
    return (
        call.op,
        call.thread > 0,
        size.bit_length(),
        call.extra.bit_length() * (call.op in ALIGNING),
    )


def _shape(observation: Observation) -> object:
    """What is left of a sequence is what its fault needs. A race shrinks to no one shape."""
    calls = observation.calls
    if any(call.op in BUSY for call in calls):
        return "busy", any(call.op == "fork" for call in calls)
    plain = {_feature(Call("malloc", size=_PLAIN_SIZE))}
    features = {_feature(call) for call in calls if call.op not in _SILENT_LINES or call.thread}
    return sorted(features - plain)


def _id_of(observation: Observation) -> str:
    is_growth = observation.goal in (Breach.MEMORY_GROWTH, Breach.ADDRESS_GROWTH)
    shape = _digest((observation.signal, _shape(observation)))[:6]
    return f"{goal_name(observation.goal)}/{'loop' if is_growth else observation.op}/{shape}"


def _first_index(observation: Observation) -> int:
    """Stored trials are found by this, so it can never change."""
    content = (
        observation.promise,
        observation.at,
        observation.value,
        *map(tuple, observation.calls),
    )
    return int(_digest(content)[:10], 16) * TRIALS_OF_ONE_PROGRAM


@dataclass(frozen=True)
class Finding:
    """Equal observations under one allocator, and the shortest of them."""

    id: str
    allocator: str
    lane: Subject
    observation: Observation

    @cached_property
    def first_index(self) -> int:
        return _first_index(self.observation)

    @property
    def is_allowed(self) -> bool:
        return not isinstance(self.observation.goal, Breach)


def _shows(trial: Trial) -> bool | None:
    """None if the trial says nothing either way."""
    return None if trial.start_error or why_spoiled(trial) else not ended_cleanly(trial)


class Hunts:
    """One look at a run's hunts."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self.lanes = results.subjects(Kind.HUNT)
        self.usable = {name for name in results.allocators if not unproved(results, name)}
        self.batches = {
            name: [
                (lane, read_batch(trial))
                for lane in self.lanes
                for trial in results.trials(lane, name, Role.RUN)
            ]
            for name in results.allocators
        }
        self._trials: dict[tuple[str, int], list[Trial]] = {}
        for lane in self.lanes:
            for name in results.allocators:
                for trial in results.trials(lane, name, Role.CONFIRM):
                    first = trial.index - trial.index % TRIALS_OF_ONE_PROGRAM
                    self._trials.setdefault((name, first), []).append(trial)
        self._findings = {name: self._grouped(name) for name in results.allocators}

    def _rank(self, finding: Finding) -> tuple[bool, int, int]:
        """One whose program has run stays, so that a longer hunt wastes no trials."""
        calls = finding.observation.calls
        has_run = bool(self.trials(finding, finding.allocator))
        return not has_run, len(calls), sum(call.times for call in calls)

    def findings(self, allocator: str) -> list[Finding]:
        return self._findings[allocator]

    def _grouped(self, allocator: str) -> list[Finding]:
        groups: dict[str, list[Finding]] = {}
        for lane, batch in self.batches[allocator]:
            for observation in batch.observations:
                finding = Finding(_id_of(observation), allocator, lane, observation)
                groups.setdefault(finding.id, []).append(finding)
        return [min(groups[name], key=self._rank) for name in sorted(groups)]

    def failures(self, allocator: str) -> Iterator[tuple[Subject, Problem]]:
        return ((lane, batch.failure) for lane, batch in self.batches[allocator] if batch.failure)

    def trials(self, finding: Finding, allocator: str) -> list[Trial]:
        return self._trials.get((allocator, finding.first_index), [])

    def hits(self, finding: Finding, allocator: str) -> list[Trial]:
        return [trial for trial in self.trials(finding, allocator) if _shows(trial)]

    def telling(self, finding: Finding, allocator: str) -> list[Trial]:
        return [trial for trial in self.trials(finding, allocator) if _shows(trial) is not None]

    def missing_trials(self) -> int:
        baseline = self.results.allocators[0]
        return sum(
            max(0, FEWEST_TRIALS - len(self.trials(finding, name)))
            for allocator in self.results.allocators
            for finding in self.findings(allocator)
            for name in self.usable & {allocator, baseline}
        )
