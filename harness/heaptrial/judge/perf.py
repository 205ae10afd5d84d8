"""Reads what perf saw. An event that was not counted is None, and never zero."""

import math
import re
from typing import NamedTuple

from heaptrial.model import PerfSamples

# Only the kernel does these, so a count that is confined to user mode is always zero.
_KERNEL_EVENTS = ("context-switches", "cpu-migrations")
_GLIBC_ALLOCATOR = re.compile(
    r"(__GI_)?_*(libc_|int_|mid_)?(malloc|c?free|calloc|realloc(array)?|p?valloc|(posix_)?memalign"
    r"|aligned_alloc)(2|_\w+)?"
    r"|sysmalloc\w*|systrim|mtrim|tcache_\w+|(unlink|munmap|mremap)_chunk|ptmalloc_init"
    r"|(alloc_)?(new|grow|shrink)_heap|heap_trim|_int_new_arena|arena_get\w*|reused_arena"
    r"|detach_arena|get_free_list|(alloc|free)_perturb|__(default|glibc)_morecore"
)
_UNNAMED = "[unknown]"
MOST_UNNAMED_SHARE = 0.01


class Counts(NamedTuple):
    events: dict[str, float | None]
    user_only: bool


def _event_name(field: str) -> tuple[str, bool]:
    """From `cycles`, `cycles:u` or, with two kinds of core, `cpu_atom/cycles/u`."""
    parts = re.split(r"[/:]", field)
    name, *modifiers = parts[1:] if "/" in field else parts
    return name, "u" in "".join(modifiers)


def _count(field: str) -> float | None:
    try:
        value = float(field)
    except ValueError:
        return None
    return value if 0 <= value < math.inf else None


def parse_counts(text: str) -> Counts:
    """Reads `perf stat -x ';'`: value, unit and event, then fields that vary by version."""
    events: dict[str, float | None] = {}
    user_only = False
    for fields in (line.split(";") for line in text.splitlines() if not line.startswith("#")):
        if len(fields) < 3 or not fields[2]:
            continue
        name, is_user_only = _event_name(fields[2])
        user_only |= is_user_only
        value = None if is_user_only and name in _KERNEL_EVENTS else _count(fields[0])
        before = events.get(name)
        events[name] = before if value is None else value + (before or 0)
    return Counts(events, user_only)


def total_samples(record: PerfSamples) -> int:
    return sum(record.files.values()) + record.kernel


def allocator_samples(record: PerfSamples) -> int | None:
    """In the allocator's library and in glibc's malloc, to which a wrapper may forward.

    None where the allocator is the C library and its functions have no names.
    """
    in_glibc_malloc = sum(
        count
        for function, count in record.libc.items()
        if _GLIBC_ALLOCATOR.fullmatch(re.split(r"[.@]", function)[0])
    )
    if not record.is_libc:
        return record.files.get(record.library, 0) + in_glibc_malloc
    if record.libc.get(_UNNAMED, 0) > MOST_UNNAMED_SHARE * total_samples(record):
        return None
    return in_glibc_malloc
