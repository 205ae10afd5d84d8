"""The hunt: faults in valid use, which a generator shows by breaking a promise."""

import hashlib
import random
import re
import signal
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from operator import attrgetter

from heaptrial.builder.compiler import suffix_of
from heaptrial.judge.endings import ended_cleanly, reported_lines, why_spoiled
from heaptrial.kinds.findings import HUNT
from heaptrial.kinds.findings.calls import (
    ALIGNING,
    BUSY,
    ENTRY_POINTS,
    GOALS,
    GROWTH,
    ON_BLOCKS,
    OPERATORS,
    RACING,
    REFUSING,
    SWEEPING,
    Breach,
    Call,
    Departure,
    Observation,
    Tally,
    call_key,
    goal_name,
)
from heaptrial.kinds.findings.fault_program import program_of
from heaptrial.kinds.findings.fault_text import complaint, detail, promised_by, standing
from heaptrial.kinds.findings.loop import FINDINGS, Finding, Generator
from heaptrial.model import Arm, Role, Step, Subject, Trial
from heaptrial.model.trial import Limit
from heaptrial.statistics.decisions import Rate, chance_of_fall
from heaptrial.store.results import Results
from heaptrial.text import signal_name

_TRIALS = (8, 32, 128)
# A program that fails this often on both sides, every time, is run no more.
_SHARED_TRIALS = 2
# By which every rate of growth must exceed every one of the baseline's.
_FASTER = 1.05
# Of blaming one allocator for what another does as often.
_RISK = 0.001
_PLAIN_SIZE = 16
_SILENT_LINES = ("touch", "await", "end", "repeat", "screen", "cycle", "free")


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
    if disturbances := [(c.op, c.extra) for c in calls if c.op in SWEEPING | RACING]:
        return disturbances, max(call.bytes for call in calls if call.op != "preempt").bit_length()
    plain = {_feature(Call("malloc", size=_PLAIN_SIZE))}
    features = {_feature(call) for call in calls if call.op not in _SILENT_LINES or call.thread}
    return sorted(features - plain)


def is_worse(own: Rate, other: Rate) -> bool:
    return bool(own.trials and other.trials) and chance_of_fall(own, other) <= _RISK


class Fault(Finding[Observation]):
    """A broken promise, or an answer unlike glibc's. Its program runs under the baseline too."""

    role, indices = Role.CONFIRM, 1 << 12

    @cached_property
    def id(self) -> str:
        seen = self.seen
        shape = _digest((seen.signal, _shape(seen)))[:6]
        return f"{goal_name(seen.goal)}/{'loop' if seen.goal in GROWTH else seen.op}/{shape}"

    @property
    def is_allowed(self) -> bool:
        return not isinstance(self.seen.goal, Breach)

    @property
    def standing(self) -> str:
        """What the standards say of an answer."""
        return standing(self.seen.goal) if isinstance(self.seen.goal, Departure) else ""

    @property
    def gravity(self) -> int:
        """The worst is 0."""
        return list(GOALS.values()).index(self.seen.goal)

    @property
    def cause(self) -> str:
        """What faults that one bug is likely to be behind have in common.

        A race or a refusal does its harm out of sight, and any later call may show it.
        """
        seen, goal = self.seen, goal_name(self.seen.goal)
        is_general = not self.is_allowed and seen.goal not in GROWTH
        if is_general and seen.ops & RACING and "fork" not in seen.ops:
            return "race"
        if seen.goal in GROWTH:
            return "growth" + " with threads" * bool(seen.ops & {"join", "detach", "contend"})
        if seen.goal is not seen.symptom:
            return goal
        if seen.site:
            return f"{goal} {seen.site}"
        family = (
            seen.op.partition("_")[0] if seen.op in OPERATORS else seen.op.removesuffix("array")
        )
        return f"{goal} {seen.signal} {'refusal' if seen.ops & REFUSING else family}"

    @property
    def sides(self) -> list[str]:
        """The baseline first."""
        both = (self.generator.results.allocators[0], self.allocator)
        return [name for name in self.generator.usable if name in both]

    @property
    def asks_kib(self) -> int:
        threads = self.seen.contenders or 1
        return threads * sum(call.bytes_in_all for call in self.seen.calls) >> 10

    def key(self) -> int:
        seen = self.seen
        return int(
            _digest((seen.promise, seen.at, seen.value, *map(call_key, seen.calls)))[:10], 16
        )

    def written(self) -> str:
        return program_of(self.seen, complaint(self.seen))

    def shows(self, trial: Trial) -> bool | None:
        """A program that looks for a hang has an alarm of its own."""
        is_void = trial.start_error or why_spoiled(trial) or trial.limit is Limit.TIME
        return None if is_void else not ended_cleanly(trial)

    def growth(self, allocator: str = "") -> list[float]:
        """In bytes a round, from each trial that saw it go on."""
        texts = (
            text for t in self.hits(allocator) for w, text in reported_lines(t) if w == "grows"
        )
        return [float(rate[0]) for text in texts if (rate := re.match(r"\d+\.\d", text))]

    @property
    def grows_faster(self) -> bool:
        own, theirs = self.growth(), self.growth(self.sides[0])
        return bool(own and theirs) and min(own) > _FASTER * max(theirs)

    @property
    def is_new(self) -> bool:
        """Its program fails more often than under the baseline, or shows faster growth."""
        is_measured = min(len(self.growth(name)) for name in self.sides) >= _TRIALS[0] - 1
        return is_worse(self.rate(), self.rate(self.sides[0])) or (
            is_measured and self.grows_faster
        )

    @property
    def is_refuted(self) -> bool:
        """Its program never showed it. One that sweeps does the same every time."""
        rate = self.rate()
        return not rate.hits and rate.trials >= _TRIALS[0 if self.seen.ops & SWEEPING else 1]

    @property
    def _is_plainly_shared(self) -> bool:
        """The baseline's own are not compared, but another allocator may have shown the same."""
        others = (f for f in self.generator.all_findings if f.allocator != self.allocator)
        is_compared = len(self.sides) > 1 or any(f.id == self.id for f in others)
        rates = [self.rate(name) for name in self.sides]
        is_steady = all(rate.hits == rate.trials >= _SHARED_TRIALS for rate in rates)
        return is_compared and is_steady and not self.grows_faster

    def owed(self) -> dict[tuple[str, Role], int]:
        due = _SHARED_TRIALS if self._is_plainly_shared else _TRIALS[0]
        return {(name, self.role): due for name in self.sides}

    def wanted(self) -> dict[tuple[str, Role], int]:
        """A fault that strikes now and then needs more."""
        done = min(len(self.trials(name)) for name in self.sides)
        own, theirs = self.rate(), self.rate(self.sides[0])
        is_shared = theirs.hits > 0 and 2 * theirs.hits >= own.hits
        is_clear = not own.trials or self.is_refuted or is_shared or self.is_new
        is_settled = self._is_plainly_shared or (done >= _TRIALS[0] and is_clear)
        counts = (count for count in (_SHARED_TRIALS, *_TRIALS) if count > done)
        return dict.fromkeys(self.owed(), 0 if is_settled else next(counts, 0))

    @property
    def _other_ending(self) -> str:
        """One bug can end a process in several ways, and the program's is the one to debug."""
        expected = signal.SIGALRM if self.seen.symptom is Breach.HANG else self.seen.signal
        signals = {trial.signal or 0 for trial in self.hits()}
        if not signals or signals & {0, expected}:
            return ""
        return f"; its program ends by {signal_name(min(signals))} instead"

    def described(self) -> dict[str, object]:
        source, name = self.source, self.id.replace("/", "-")
        return {
            "goal": goal_name(self.seen.goal),
            "detail": detail(self.seen) + self._other_ending,
            "promised_by": promised_by(self.seen),
            "calls": sum(call.times for call in self.seen.calls if call.op in ENTRY_POINTS),
            "file": source and f"{FINDINGS}/{self.allocator}/{name}{suffix_of(source)}",
            "source": source,
        }


class Hunt(Generator[Observation, Tally, Fault]):
    tag, finding = HUNT, Fault
    seen_line, spent_line = ("finding", Observation), ("tried", Tally)

    def __init__(self, results: Results) -> None:
        super().__init__(results)
        for allocator in results.allocators[1:]:
            self._join_twins(results.allocators[0], allocator)

    def _join_twins(self, baseline: str, allocator: str) -> None:
        """Of what both hunts saw alike, one program for each cause is run, and it serves both."""
        # Each loop's growth has a rate of its own to compare.
        theirs = {(f.id, f.cause): f for f in self.findings[baseline] if f.seen.goal not in GROWTH}
        twins = [fault for fault in self.findings[allocator] if (fault.id, fault.cause) in theirs]
        causes = set[str]()
        for own in sorted(twins, key=lambda f: (not f.trials(), len(f.seen.calls))):
            twin = theirs[own.id, own.cause]
            borrowed = replace(own, allocator=baseline)
            is_kept = bool(own.trials()) or own.cause not in causes
            # A program that did not show it on both sides stands for nothing.
            stands = all(not fault.trials() or fault.hits() for fault in (own, borrowed))
            causes |= {own.cause} if stands else set()
            if not is_kept:
                self.findings[allocator].remove(own)
            if stands and not twin.trials():
                at = self.findings[baseline].index(twin)
                self.findings[baseline][at : at + 1] = [borrowed] * is_kept

    def batch_step(self, subject: Subject, arm: Arm, index: int) -> Step:
        """Every allocator gets the same seed, and may be asked for as much."""
        plan = self.results.manifest.plan
        seed = random.Random(f"{plan.seed} {subject.name} {index}").getrandbits(63)
        _, *sweep, part = subject.id.split("/")
        if sweep:  # hunt.c reads the batch's number from the seed's last byte
            seed += (2 * index + int(part) - 1) % 256 - seed % 256
        asks_kib = self.results.manifest.host.affordable_mib << 10
        return Step(arm, Role.RUN, (index,), {index: f"{seed}\n"}, asks_kib=asks_kib)

    def grouped(self, sightings: list[Fault]) -> list[Fault]:
        def rank(fault: Fault) -> tuple[int, ...]:
            """One whose program has run stays, so that a longer hunt wastes no trials."""
            calls = fault.seen.calls
            length = len(calls), sum(call.times for call in calls)
            return not fault.trials(), *length, fault.seen.has_cxx_library

        by_id = attrgetter("id")
        valid = sorted((fault for fault in sightings if not fault.seen.is_undefined), key=by_id)
        return [min(alike, key=rank) for _, alike in groupby(valid, by_id)]

    def by_cause(self, allocator: str) -> list[list[Fault]]:
        """Without those that were refuted. The first of each is the one to show."""

        def rank(fault: Fault) -> tuple[object, ...]:
            rate = fault.rate()
            is_steady = 0 < rate.hits == rate.trials
            return not is_steady, "preempt" not in fault.seen.ops, len(fault.seen.calls)

        causes: dict[str, list[Fault]] = {}
        for fault in self.findings[allocator]:
            if not fault.is_refuted:
                causes.setdefault(fault.cause, []).append(fault)
        return [sorted(alike, key=rank) for alike in causes.values()]
