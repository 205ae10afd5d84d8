"""The closed set of outcomes, from best to worst."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from heaptrial.model import Problem


class Outcome(StrEnum):
    DETECTED = "detected"
    FAULTED = "faulted"
    PREVENTED = "prevented"
    CRASHED = "crashed"
    TIMEOUT = "timeout"
    MISSED = "missed"
    EXPLOITED = "exploited"
    INCONCLUSIVE = "inconclusive"
    INVALID = "invalid"


STOPPED = frozenset({Outcome.DETECTED, Outcome.FAULTED, Outcome.PREVENTED})
NO_VERDICT = frozenset({Outcome.INCONCLUSIVE, Outcome.INVALID})


class Judgement(NamedTuple):
    outcome: Outcome
    reason: Problem
    delay: int | None = None
    """For a detection: allocator calls after the misuse. Zero is at the access or the call."""
    caught_after_harm: bool = False
    at_exit: bool = False
    """A detection that came only once the program had finished."""
    forfeit: float = 0.0
    """The part of a stop's credit that is lost, since a somewhat larger budget reached the goal."""


def verdict(outcomes: Iterable[Outcome]) -> Outcome:
    """The worst outcome among the trials that gave a verdict. A stop needs most of all trials."""
    seen = Counter(outcomes)
    decided = [outcome for outcome in Outcome if seen[outcome] and outcome not in NO_VERDICT]
    is_mostly_stopped = 2 * sum(seen[outcome] for outcome in STOPPED) > seen.total()
    if decided and (is_mostly_stopped or decided[-1] not in STOPPED):
        return decided[-1]
    return Outcome.INCONCLUSIVE if seen[Outcome.INCONCLUSIVE] else Outcome.INVALID
