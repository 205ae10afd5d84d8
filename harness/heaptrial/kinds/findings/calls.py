"""Generated sequences of allocator calls, and what they can show. native/calls/ defines both."""

from enum import StrEnum
from operator import attrgetter
from typing import Annotated, Literal, NamedTuple

from pydantic import BaseModel, Field

from heaptrial.judge.endings import DELIBERATE_SIGNALS
from heaptrial.model.program import Count

_NEW = [
    f"new{array}{aligned}{nothrow}"
    for array in ("", "_array")
    for aligned in ("", "_aligned")
    for nothrow in ("", "_nothrow")
]
_DELETE = [op.replace("new", "delete") for op in _NEW] + [
    f"delete{array}_sized{aligned}" for array in ("", "_array") for aligned in ("", "_aligned")
]
_C_ALIGNED = ["aligned_alloc", "posix_memalign", "memalign"]

ALLOCATING = frozenset(["malloc", "calloc", "valloc", "pvalloc", *_C_ALIGNED, *_NEW])
RESIZING = frozenset(["realloc", "reallocarray"])
RELEASING = frozenset(["free", "free_sized", "free_aligned_sized", *_DELETE])
ON_BLOCKS = ALLOCATING | RESIZING | RELEASING | {"malloc_usable_size", "malloc_object_size"}
ENTRY_POINTS = ON_BLOCKS | frozenset(
    ["malloc_trim", "mallopt", "mallinfo", "mallinfo2", "malloc_info", "malloc_stats"]
)
OPERATORS = frozenset([*_NEW, *_DELETE])
ALIGNING = frozenset([*_C_ALIGNED, *(op for op in _NEW if "aligned" in op), "busy_aligned"])
MULTIPLYING = frozenset(["calloc", "reallocarray"])
BUSY = frozenset(["busy_malloc", "busy_calloc", "busy_realloc", "busy_aligned", "busy_threads"])
OPENING = frozenset(["repeat", "fork", "screen", "cycle", "preempt", "contend"])
LIMITS = frozenset(["limit_address_space", "limit_data", "limit_locked", "limit_mappings"])
REFUSING = LIMITS | {"refuse"}
RACING = BUSY | {"preempt", "contend"}
SWEEPING = REFUSING | {"preempt"}
"""A sequence with one of these runs once for each point at which it can be disturbed."""
PROBES = frozenset(["check_guards", "check_quarantine", "check_wiping", "check_purging"])
SYSTEM_CALLS = ("mmap", "fixed mmap", "mprotect", "madvise", "mremap", "munmap", "brk")
"""A `refuse` line's `extra` has a bit for each."""

UNLIKELY_BYTES = 1 << 48
"""From here the machine refuses a request."""
_LARGEST_ALIGNMENT_OF_A_TYPE = 1 << 28

Op = Annotated[str, Field(pattern=r"^[a-z_2]{1,40}$")]


class Call(NamedTuple):
    """`times` real calls. The i-th is on the block in slot + i * stride, with size + i * step."""

    op: Op
    thread: Count = 0
    slot: Count = 0
    times: Count = 1
    stride: Count = 1
    size: Count = 0
    step: Count = 0
    """Wraps, as a size_t does."""
    extra: Count = 0
    """The alignment, or a product's other factor."""

    @property
    def last_slot(self) -> int:
        return self.slot + (self.times - 1) * self.stride

    @property
    def bytes(self) -> int:
        return self.size * self.extra if self.op in MULTIPLYING else self.size

    @property
    def bytes_in_all(self) -> int:
        """Roughly, and leaving out a request that has to fail."""
        if self.op in PROBES:
            return 96 * self.size + (4 << 20)
        is_request = self.op in ALLOCATING | RESIZING | BUSY and self.bytes < UNLIKELY_BYTES
        return self.bytes * self.times * is_request


call_key = attrgetter("op", "thread", "slot", "times", "stride", "size", "step", "extra")
"""A call's part in the key of a stored trial. A new field must leave it as it is."""


class Breach(StrEnum):
    """A value is what was seen, with {} for the function. Its name is the interpreter's."""

    CRASH = "valid use ends the process, in {}"
    HANG = "valid use hangs, in {}"
    INACCESSIBLE = "a live block cannot be read or written, at {}"
    OVERLAP = "a block overlaps another live block, after {}"
    CONTENTS_CHANGED = "a live block's contents changed, as seen at {}"
    CONTENTS_LOST = "{} does not keep the block's contents"
    NOT_ZEROED = "{} returns memory that is not zeroed"
    MISALIGNED = "{} returns a block that is not aligned as promised"
    USABLE_SIZE_SHORT = "{} is less than the size that was asked for"
    IMPOSSIBLE_SERVED = "{} returns a block for a size that no address space holds"
    REFUSED = "{} refuses an ordinary request that the machine would serve"
    ERRNO_NOT_ENOMEM = "{} fails without setting errno to ENOMEM"
    ERRNO_CLEARED = "{} sets errno to zero, which no library function may do"
    WRONG_ERROR = "{} returns the wrong error code"
    OUT_PARAMETER_CHANGED = "{} fails, and stores a pointer all the same"
    NEW_NULL = "{} returns NULL instead of throwing bad_alloc"
    MEMORY_GROWTH = "memory grew for as long as a loop ran, although it frees every block"
    ADDRESS_GROWTH = "address space grew for as long as a loop ran, although it frees every block"
    SILENT_STOP = "{} ends the process without a word"
    STAYS_REFUSED = "{} still fails after the kernel has stopped refusing"
    GUARD_LOST = "blocks are handed out without the guard pages that they otherwise have"
    QUARANTINE_LOST = "freed blocks are reused at once, although they otherwise wait"


class Departure(StrEnum):
    """An answer that a program may notice, and that breaks no promise of every standard."""

    ZERO_SIZE_NULL = "{} returns NULL for no bytes"
    RESIZE_TO_ZERO_BLOCK = "{} returns a block when it resizes to no bytes"
    RESIZE_TO_ZERO_ENDS = "{} ends the process when it resizes to no bytes"
    ODD_SIZE_REFUSED = "{} refuses a size that is no multiple of the alignment"
    ODD_SIZE_ENDS = "{} ends the process for a size that is no multiple of the alignment"
    WEAK_ALIGNMENT = "{} aligns a tiny or empty block less than it does others"
    FREE_SETS_ERRNO = "{} changes errno"
    SUCCESS_SETS_ERRNO = "{} changes errno although it succeeds"
    FAILURE_KEEPS_ERRNO = "{} fails without setting errno"
    NULL_STORED = "{} stores NULL when it fails"
    LARGE_REFUSED = "{} refuses a request above 1 MiB that the machine would serve"
    ALIGNMENT_REFUSED = "{} refuses an alignment above a page"
    HANDLER_SKIPPED = "{} gives up while a new handler is still installed"
    STOPS_WHEN_REFUSED = "{} ends the process with a message of its own"
    DEFENCE_WAIVED = "a guard page or a quarantine is given up, with a warning"
    CONTENTS_LEFT = "freed blocks stay readable, although they otherwise do not"
    MEMORY_KEPT = "freed blocks stay in memory, although they are otherwise given back"
    FORKED_CHILD_FAILS = "{} goes wrong in the child of a fork beside other threads"
    SPARE_BYTES_UNSAFE = "{} goes wrong once the usable bytes past a request are used"


GROWTH = (Breach.MEMORY_GROWTH, Breach.ADDRESS_GROWTH)
CORRUPTION = (
    Breach.CRASH,
    Breach.HANG,
    Breach.INACCESSIBLE,
    Breach.OVERLAP,
    Breach.CONTENTS_CHANGED,
    Breach.CONTENTS_LOST,
)
"""What a damaged heap shows as."""

Goal = Breach | Departure
GOALS: dict[str, Goal] = {goal.name.lower(): goal for goal in (*Breach, *Departure)}


def goal_name(goal: Goal) -> str:
    return goal.name.lower().replace("_", "-")


class Observation(BaseModel):
    """What the interpreter saw, with the shrunk sequence that shows it."""

    promise: Annotated[str, Field(pattern=f"^({'|'.join(GOALS)})$")]
    op: Op
    at: Count
    """The line where it showed, or the number of lines if that was after the last."""
    signal: Count
    value: Count
    site: Count = 0
    """For a death: a digest of the allocator's words, or else the place in its library."""
    has_cxx_library: bool = False
    """The interpreter had it, and it allocates before main."""
    calls: list[Call]

    @property
    def ops(self) -> set[str]:
        return {call.op for call in self.calls}

    @property
    def contenders(self) -> int:
        """The threads that run the same lines at once, each with blocks of its own."""
        return max((call.size for call in self.calls if call.op == "contend"), default=0)

    @property
    def symptom(self) -> Goal:
        """Whatever the call, a crash is a crash."""
        goal = GOALS[self.promise]
        has_crashed = self.signal and self.signal not in DELIBERATE_SIGNALS
        return Breach.CRASH if has_crashed and isinstance(goal, Departure) else goal

    @property
    def goal(self) -> Goal:
        """The symptom, unless the sequence leans on something that only glibc promises."""
        if self.symptom not in CORRUPTION:
            return self.symptom
        if self._is_in_child_of_threads:
            return Departure.FORKED_CHILD_FAILS
        is_the_call_itself = self.op == "malloc_usable_size" and self.symptom in CORRUPTION[:2]
        uses_spare_bytes = "touch" in self.ops or self.symptom is Breach.OVERLAP
        if "malloc_usable_size" in self.ops and uses_spare_bytes and not is_the_call_itself:
            return Departure.SPARE_BYTES_UNSAFE
        return self.symptom

    @property
    def _is_in_child_of_threads(self) -> bool:
        threads, opened = set[int](), list[bool]()
        # A child that hangs in a fork handler is still at the fork's own line.
        is_inside = self.op == "end" or (self.op, self.promise, self.value) == ("fork", "hang", 1)
        for call in self.calls[: self.at + is_inside]:
            threads |= {-1} if call.op in BUSY else {call.thread} - {0}
            if call.op in ("join", "detach"):
                threads.discard(call.thread)
            elif call.op in OPENING:
                opened.append(call.op == "fork" and bool(threads))
            elif call.op == "end":
                del opened[-1:]
        return any(opened)

    @property
    def is_undefined(self) -> bool:
        """Release 0.1.0 gave `new` alignments that no type can have."""
        aligned = (call.extra for call in self.calls if call.op in OPERATORS & ALIGNING)
        return any(alignment > _LARGEST_ALIGNMENT_OF_A_TYPE for alignment in aligned)


class Tally(BaseModel):
    """What one batch tried."""

    calls: dict[str, Count]
    size_bits: dict[Annotated[int, Field(ge=0, le=64)], Count]
    """Requests, by the number of bits in their size."""
    asked: dict[str, Count]
    sequences: Count
    limited: Count
    skipped: Count
    unsettled: Count
    unaffordable: Count = 0
    affordable_mib: Count | None = None
    unable: list[Literal["refuse system calls", "stop a thread inside the allocator"]] = []
