"""Judges other people's programs. The observer's blocks and a reference run stand in for marks."""

from heaptrial.judge.endings import (
    allocator_stopped_it,
    ended_cleanly,
    ending,
    ending_and_place,
    place,
    why_spoiled,
    why_unobserved,
)
from heaptrial.judge.outcomes import Judgement, Outcome
from heaptrial.judge.reference import Misuse, Reference
from heaptrial.model import Heap, Kind, Limit, Problem, Subject, Trial
from heaptrial.model.causes import Ending, NoVerdict, Place, Seen, When
from heaptrial.model.trial import FaultPlace, Stop, StopKind

_GUARDED = {FaultPlace.FREED: Place.IN_FREED_BLOCK, FaultPlace.BORDER: Place.BESIDE_LIVE_BLOCK}
_UNGUARDED = {FaultPlace.LIVE: Place.IN_LIVE_BLOCK, FaultPlace.ELSEWHERE: Place.NEAR_NO_BLOCK}


def _failed_assert(subject: Subject, stop: Stop) -> Judgement:
    """An exploit's earlier asserts are on the heap's layout, and only the last is on its goal."""
    if 0 < subject.details.last_check <= stop.line:
        return Judgement(Outcome.PREVENTED, Seen.LAST_CHECK_FAILED())
    return Judgement(Outcome.INCONCLUSIVE, NoVerdict.OWN_ASSERT())


def _detection(trial: Trial, heap: Heap, misuse: Misuse | None) -> Judgement:
    if misuse is None:
        return Judgement(Outcome.DETECTED, ending_and_place(trial))
    delay: int | None
    if misuse.is_call and heap.calls_finished < misuse.call:
        when, delay = When.AT(misuse.what), 0
    elif delay := heap.calls_begun - misuse.call:
        when = When.AFTER(delay, misuse.what)
    else:
        # Between two of the program's calls: at the access, in libc's own malloc, or at exit.
        when, delay = When.ON_OR_AFTER(misuse.what), None
    return Judgement(Outcome.DETECTED, Ending.AT_AND_WHEN(ending(trial), place(trial), when), delay)


def _death(trial: Trial, heap: Heap) -> Judgement:
    stop, where = trial.stop, heap.fault_place
    if stop and where in _GUARDED and not stop.call:
        return Judgement(Outcome.FAULTED, Ending.AT(ending(trial), _GUARDED[where]()), 0)
    if stop and where in _UNGUARDED:
        reason = Ending.AT_AND_WHEN(ending(trial), place(trial), _UNGUARDED[where]())
        return Judgement(Outcome.CRASHED, reason)
    return Judgement(Outcome.CRASHED, ending_and_place(trial))


def _clean_end(subject: Subject, heap: Heap, misuse: Misuse | None) -> Judgement:
    if misuse:
        return Judgement(Outcome.MISSED, Seen.UNNOTICED(misuse.what))
    if subject.kind is Kind.QUESTION:
        if heap.cued:
            return Judgement(Outcome.MISSED, Seen.REACHED(subject.details.goal))
        return Judgement(Outcome.PREVENTED, Seen.NOT_REACHED(subject.details.goal))
    if why := subject.details.proves_nothing:
        return Judgement(Outcome.INCONCLUSIVE, NoVerdict.PROVES_NOTHING(why))
    return Judgement(Outcome.EXPLOITED, Seen.ASSERTS_HELD())


def _came_too_early(subject: Subject, heap: Heap, misuse: Misuse | None) -> bool:
    if misuse:
        return not misuse.was_reached_in(heap)
    # An exploit can do nothing to a heap until it has a block, or has freed a false one.
    return subject.kind is Kind.EXPLOIT and not heap.calls_finished and not heap.bad_free


def judge_outside(subject: Subject, reference: Reference, trial: Trial) -> Judgement:
    heap, problem = trial.heap, why_unobserved(trial)
    if problem or heap is None:
        return Judgement(Outcome.INVALID, problem or NoVerdict.UNTRACKED())
    # Harm wins: an exploit that works here needs no reference to show that it can.
    has_worked = subject.kind is Kind.EXPLOIT and ended_cleanly(trial) and not trial.stop
    if reference.doubt and not has_worked:
        return Judgement(Outcome.INCONCLUSIVE, reference.doubt)
    if problem := why_spoiled(trial):
        return Judgement(Outcome.INVALID, problem)
    if trial.limit is Limit.TIME:
        return Judgement(Outcome.TIMEOUT, Seen.HUNG())
    if trial.stop and trial.stop.kind is StopKind.ASSERT and not allocator_stopped_it(trial):
        return _failed_assert(subject, trial.stop)
    if _came_too_early(subject, heap, reference.misuse):
        return Judgement(Outcome.INVALID, NoVerdict.BEFORE_MISUSE(ending(trial)))
    if allocator_stopped_it(trial):
        if subject.kind is Kind.QUESTION:
            return Judgement(Outcome.INVALID, NoVerdict.WITHOUT_MISUSE(ending_and_place(trial)))
        return _detection(trial, heap, reference.misuse)
    if trial.stop or trial.signal:
        return _death(trial, heap)
    if ended_cleanly(trial):
        return _clean_end(subject, heap, reference.misuse)
    # The program's own check: an exploit's on the heap's layout, the others' on NULL.
    outcome = Outcome.INCONCLUSIVE if subject.kind is Kind.EXPLOIT else Outcome.INVALID
    return Judgement(outcome, NoVerdict.GAVE_UP(ending(trial)))


def outside_control_failure(trial: Trial) -> Problem | None:
    if problem := why_unobserved(trial):
        return problem
    if trial.heap is None:
        return NoVerdict.UNTRACKED()
    return ending_and_place(trial) if trial.stop or not ended_cleanly(trial) else None
