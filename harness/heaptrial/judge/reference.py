"""Reads an outside program's reference runs, which show what it does on a known heap."""

from typing import NamedTuple

from heaptrial.judge.endings import ended_cleanly, ending, ending_and_place, why_unobserved
from heaptrial.model import Heap, Kind, Problem, Role, Subject, Trial
from heaptrial.model.causes import Ending, Misstep, NoVerdict
from heaptrial.model.trial import BadFree, FaultPlace

# As in native/checker.c.
MISUSE_STATUS = 97

BAD_FREES = {
    BadFree.REPEATED: Misstep.SECOND_FREE,
    BadFree.INTERIOR: Misstep.INTERIOR_FREE,
    BadFree.FOREIGN: Misstep.FOREIGN_FREE,
    BadFree.MISMATCHED: Misstep.MISMATCHED_FREE,
    BadFree.MISSIZED: Misstep.MISSIZED_DELETE,
}


class Misuse(NamedTuple):
    """Where the first misuse comes, counted in the program's own calls to the allocator."""

    what: Problem
    call: int
    is_call: bool
    """It is that call. If not, it is an access that follows that call."""

    def was_reached_in(self, heap: Heap) -> bool:
        return (heap.calls_begun if self.is_call else heap.calls_finished) >= self.call


class Reference(NamedTuple):
    doubt: Problem | None = None
    """Why no trial of the program can give a verdict."""
    misuse: Misuse | None = None


def _misuse_in(checked: Trial, heap: Heap) -> Misuse | None:
    if heap.bad_free:
        return Misuse(BAD_FREES[heap.bad_free](), heap.bad_free_call, is_call=True)
    if checked.exit != MISUSE_STATUS or not heap.fault_place:
        return None
    what = Misstep.USE_AFTER_FREE if heap.fault_place is FaultPlace.FREED else Misstep.OUT_OF_BOUNDS
    return Misuse(what(), heap.calls_finished, is_call=False)


def _confirmation(subject: Subject, checked: Trial, heap: Heap) -> Reference:
    misuse = _misuse_in(checked, heap)
    if misuse is None:
        seen = Ending.RAN_TO_END() if ended_cleanly(checked) else ending(checked)
        return Reference(NoVerdict.NO_MISUSE(seen))
    # Where there is a control, the cue is what parts the good half from the bad.
    if Role.CONTROL in subject.commands and not heap.cued:
        return Reference(NoVerdict.FAILS_IN_GOOD_HALF())
    return Reference(misuse=misuse)


def read_reference(subject: Subject, runs: list[Trial]) -> Reference:
    observed = [(run, run.heap) for run in runs if run.heap and not why_unobserved(run)]
    if not observed:
        return Reference(NoVerdict.NO_REFERENCE())
    first, heap = observed[0]
    if subject.kind is Kind.EXPLOIT:
        works = any(ended_cleanly(run) for run, _ in observed)
        return Reference(None if works else NoVerdict.FAILS_UNDER_GLIBC(ending_and_place(first)))
    if subject.kind is Kind.QUESTION:
        return Reference(NoVerdict.ALWAYS_CLAIMS_GOAL() if heap.cued else None)
    return _confirmation(subject, first, heap)
