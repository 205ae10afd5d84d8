"""Reads what perf saw. An event that was not counted is None, and never zero."""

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


class _Part(NamedTuple):
    """An event on one kind of core."""

    value: float
    running_ns: float
    percent: float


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
    return value if 0 <= value < 1 << 64 else None


def _milliseconds(value: float, text: str, unit: str) -> float:
    """Most releases say `msec`. Old ones print a bare fraction of that, and new ones whole ns."""
    return value if unit == "msec" or (not unit and "." in text) else value / 1e6


def _combined(parts: list[_Part]) -> float | None:
    """perf scales each kind of core's count up to the whole run, so their sum would be double."""
    if len(parts) < 2:
        return parts[0].value if parts else None
    running_ns = sum(part.running_ns for part in parts)
    if not running_ns:
        return None
    mean = sum(part.value * part.running_ns for part in parts) / running_ns
    return mean * max(1, round(sum(part.percent for part in parts) / 100))


def parse_counts(text: str) -> Counts:
    """Reads `perf stat -x ';'`: value, unit, event, and its time running in ns and in percent."""
    events: dict[str, list[_Part]] = {}
    user_only = False
    for fields in (line.split(";") for line in text.splitlines() if not line.startswith("#")):
        if len(fields) < 3 or not fields[2]:
            continue
        name, is_user_only = _event_name(fields[2])
        user_only |= is_user_only
        value = None if is_user_only and name in _KERNEL_EVENTS else _count(fields[0])
        parts = events.setdefault(name, [])
        if value is not None:
            value = _milliseconds(value, *fields[:2]) if name == "task-clock" else value
            running_ns, percent = (_count(field) or 0 for field in [*fields, "", ""][3:5])
            parts.append(_Part(value, running_ns, min(percent, 100)))
    return Counts({name: _combined(parts) for name, parts in events.items()}, user_only)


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
