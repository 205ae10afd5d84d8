"""How a process ended, and who ended it. What it printed is never evidence."""

import signal

from heaptrial.model import Facts, Limit, Problem
from heaptrial.model.causes import Absent, Ending, NoVerdict, Place
from heaptrial.model.trial import Owner, StopKind

MEMORY_FAULTS = (signal.SIGSEGV, signal.SIGBUS)


def ended_cleanly(trial: Facts) -> bool:
    return trial.exit == 0 and not trial.limit


def ending(trial: Facts) -> Problem:
    if trial.start_error:
        return Ending.NOT_STARTED(trial.start_error)
    if trial.limit:
        return Ending.LIMIT(trial.limit)
    return Ending.SIGNAL(trial.signal) if trial.signal else Ending.EXIT(trial.exit or 0)


def place(trial: Facts) -> Problem:
    stop = trial.stop
    if call := stop.call if stop else trial.open_call:
        return Place.IN_CALL(call)
    return Place.IN_CODE(stop.owner) if stop and stop.owner != Owner.UNKNOWN else Place.UNKNOWN()


def ending_and_place(trial: Facts) -> Problem:
    return Ending.AT(ending(trial), place(trial))


def allocator_stopped_it(trial: Facts) -> bool:
    """The allocator's code ended the process on purpose: by abort, trap or exit."""
    stop = trial.stop
    if trial.limit:
        return False
    if stop is None:
        # Only an exit system call made by hand gets past the observer unnoted.
        return trial.exit is not None and bool(trial.open_call)
    is_allocators = bool(stop.call) or stop.owner is Owner.ALLOCATOR
    return stop.deliberate and is_allocators and stop.kind is not StopKind.COMPILER_CHECK


def why_unobserved(trial: Facts) -> Problem | None:
    """Why an observed trial says nothing about the allocator, if that is so."""
    if not trial.attached:
        return NoVerdict.BEFORE_PROGRAM(ending(trial))
    return None if trial.forwards else Absent.NOT_FORWARDED_TO()


def why_spoiled(trial: Facts) -> Problem | None:
    """Why the way that a trial ended cannot be put down to a defence or to its absence."""
    stop = trial.stop
    if trial.limit is Limit.MEMORY or (stop and stop.out_of_memory):
        return NoVerdict.OUT_OF_MEMORY()
    if trial.signal == signal.SIGKILL and not stop and not trial.limit:
        return NoVerdict.KILLED()
    return NoVerdict.COMPILER_CHECK() if stop and stop.kind is StopKind.COMPILER_CHECK else None
