"""A fault in words: what went wrong, in which calls, and who promised otherwise."""

from itertools import groupby

from heaptrial.kinds.findings.calls import (
    ALIGNING,
    ALLOCATING,
    BUSY,
    ENTRY_POINTS,
    MULTIPLYING,
    OPERATORS,
    PROBES,
    RESIZING,
    SYSTEM_CALLS,
    Breach,
    Call,
    Departure,
    Observation,
)
from heaptrial.text import signal_name

_SKETCHED_CALLS = 4
_PLACES = {
    "end": "the last look at the heap, or exit",
    **dict.fromkeys(["await", *BUSY], "threads that allocate at once"),
    "contend": "an allocator's call",
    **dict.fromkeys(["join", "leave", "detach"], "a thread's exit"),
    **dict.fromkeys(PROBES, "malloc or free"),
}
_CONDITIONS = {
    "limit_address_space": "at the limit on address space",
    "limit_data": "at the limit on data",
    "limit_locked": "at the limit on locked memory",
    "limit_mappings": "at the limit on mappings",
}
_HABITS = {
    Departure.FORKED_CHILD_FAILS: ", in the child of a fork beside other threads",
    Departure.SPARE_BYTES_UNSAFE: ", once the usable bytes past a request are used",
}
_STANDINGS = {
    **dict.fromkeys(
        (Departure.RESIZE_TO_ZERO_ENDS, Departure.ODD_SIZE_ENDS),
        "glibc serves that call, which one edition of C leaves undefined",
    ),
    **dict.fromkeys(_HABITS, "no standard promises that this works, and under glibc it does"),
    Departure.HANDLER_SKIPPED: "C++ asks that only of its own operators",
    Departure.STOPS_WHEN_REFUSED: "an allocator may choose that, and glibc does not",
    Departure.DEFENCE_WAIVED: "the allocator says what it gives up",
    Departure.MEMORY_KEPT: "no standard says when memory is given back",
    Departure.CONTENTS_LEFT: "no standard says what a freed block holds",
}
_OF_POSIX = (
    Breach.REFUSED,
    Breach.STAYS_REFUSED,
    Breach.ERRNO_NOT_ENOMEM,
    Breach.WRONG_ERROR,
    Breach.OUT_PARAMETER_CHANGED,
)
_OF_C = {"malloc", "calloc", "realloc", "free", "aligned_alloc", "free_sized", "free_aligned_sized"}
_POSIX_OPS = {"posix_memalign", "reallocarray", "fork", "atfork"}


def promised_by(seen: Observation) -> str | None:
    """Who says that this must not happen, given the functions that the sequence needs."""
    if isinstance(seen.goal, Departure):
        return None
    if seen.goal in (Breach.GUARD_LOST, Breach.QUARANTINE_LOST):
        return "the allocator's own defence"
    if (seen.ops & ENTRY_POINTS) - _OF_C - _POSIX_OPS - OPERATORS:
        return "the function's manual"
    if seen.ops & OPERATORS:
        return "C++"
    return "POSIX" if seen.goal in _OF_POSIX or seen.ops & _POSIX_OPS else "C"


def standing(answer: Departure) -> str:
    """Why it is no fault."""
    return _STANDINGS.get(answer, "the standards allow that, and glibc does not do it")


def function_name(op: str) -> str:
    kind, *forms = op.split("_")
    if kind not in ("new", "delete"):
        return _PLACES.get(op, op)
    return " ".join([*(f for f in forms if f != "array"), kind + "[]" * ("array" in forms)])


def _condition(call: Call) -> str:
    if call.op == "preempt":
        return f"if thread {call.thread} runs while another is stopped inside the allocator"
    if call.op == "contend":
        return f"in {call.size} {'detached ' * bool(call.extra)}threads at once"
    if call.op != "refuse":
        return _CONDITIONS.get(call.op, "")
    names = [name for bit, name in enumerate(SYSTEM_CALLS) if call.extra >> bit & 1]
    return f"if {' and '.join(names)} {'fail' if names[1:] else 'fails'} " + (
        "once" if call.times == 1 else "for a while"
    )


def complaint(seen: Observation) -> str:
    conditions = "".join(f", {text}" for text in filter(None, map(_condition, seen.calls)))
    habit = _HABITS.get(seen.goal, "") if isinstance(seen.goal, Departure) else ""
    return seen.symptom.value.format(function_name(seen.op)) + habit + conditions


def _sketch(call: Call) -> str:
    numbers = [call.extra] * (call.op in ALIGNING | MULTIPLYING) + [call.size]
    in_order = reversed(numbers) if call.op in OPERATORS else numbers
    shown = ", ".join(f"{n:#x}" if n >> 32 else str(n) for n in in_order)
    arguments = f"({shown})" if call.op in ALLOCATING | RESIZING else ""
    times = f" {call.times:,} times" * (call.times > 1 and call.op in ENTRY_POINTS)
    name = "busy threads" if call.op in BUSY else function_name(call.op)
    name = f"blocks of {call.size:,} bytes" if call.op in PROBES else name
    return name + arguments + times + f" in thread {call.thread}" * (call.thread > 0)


def _race(calls: list[Call]) -> str:
    """Which call is stopped, and where."""
    ops = [call.op for call in calls]
    at, depth = ops.index("preempt"), 0
    for after, op in enumerate(ops[at:], at + 1):
        depth += (op in ("preempt", "fork")) - (op == "end")
        if not depth and calls[after:]:
            return f": {_sketch(calls[after])} is stopped at {calls[at].size:#x} in the library"
    return ""


def detail(seen: Observation) -> str:
    """With the calls, if they are few, so that two findings of one kind read differently."""
    shows_signal = seen.signal and seen.symptom is not Breach.HANG
    ending = f" ({signal_name(seen.signal)})" if shows_signal else ""
    sketched = ENTRY_POINTS | BUSY | PROBES | {"fork", "join", "detach", "strerror"}
    steps = [step for step, _ in groupby(_sketch(c) for c in seen.calls if c.op in sketched)]
    sketch = f": {', then '.join(steps)}" if 0 < len(steps) <= _SKETCHED_CALLS else ""
    return complaint(seen) + ending + (_race(seen.calls) if "preempt" in seen.ops else sketch)
