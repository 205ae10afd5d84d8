"""Writes a finding as a program that needs nothing of ours, and exits 0 under a sound allocator.

All of its C is in native/programs/. This module only chooses the lines and gives the values.
"""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from jinja2 import Environment, FunctionLoader, Template

from heaptrial.builder.compiler import build_command
from heaptrial.kinds.findings.calls import (
    ALIGNING,
    ALLOCATING,
    BUSY,
    ENTRY_POINTS,
    LIMITS,
    MULTIPLYING,
    ON_BLOCKS,
    OPENING,
    OPERATORS,
    PROBES,
    RELEASING,
    RESIZING,
    SWEEPING,
    SYSTEM_CALLS,
    Call,
    Observation,
)
from heaptrial.paths import NATIVE

MOST_LINES = 80
MOST_LINES_OF_A_SWEEP = 200
_POINTS_EACH_WAY = 32
_LIMIT_POINTS = 4
_LOSSES = (
    "guard_lost",
    "quarantine_lost",
    "contents_left",
    "memory_kept",
    "defence_waived",
    "stays_refused",
)
_KINDS = [name.upper().replace(" ", "_") for name in SYSTEM_CALLS]
_WIDTH = 92
_WRAP = 1 << 64


def _as_jinja(name: str) -> str:
    """native/programs/placeholders.h explains the notation."""
    text = (NATIVE / "programs" / name).read_text()
    text = re.sub(r"(?m)^(.*?) +//\? (.*)$", r"//% if \2\n\1\n//% endif", text)
    text = re.sub(r'(?m)^#include (?!"moves.h")(".*")$', r"//% include \1", text)
    return re.sub(r"\$([a-z]\w*)", r"<$ \1 $>", text)


@cache
def template(name: str) -> Template:
    jinja = Environment("<%", "%>", "<$", "$>", "<#", "#>", "//%", keep_trailing_newline=True)
    jinja.loader = FunctionLoader(_as_jinja)
    jinja.globals.update(ALLOCATING=ALLOCATING, BUSY=BUSY, ON_BLOCKS=ON_BLOCKS, RESIZING=RESIZING)
    jinja.globals.update(
        ENTRY_POINTS=ENTRY_POINTS, LIMITS=LIMITS, PROBES=PROBES, RELEASING=RELEASING
    )
    return jinja.get_template(name)


def number(value: int) -> str:
    if value >= _WRAP - (1 << 32):
        return "SIZE_MAX" if value == _WRAP - 1 else f"(SIZE_MAX - {_WRAP - 1 - value})"
    return f"{value:#x}ul" if value >= 1 << 31 else str(value)


def progression(start: int, step: int, counter: str = "i") -> str:
    if not step:
        return number(start)
    sign, step = ("-", _WRAP - step) if step >= _WRAP // 2 else ("+", step)
    term = counter if step == 1 else f"{number(step)} * {counter}"
    return f"{number(start)} {sign} {term}" if start or sign == "-" else term


def slots_of(calls: Iterable[Call]) -> set[int]:
    return {s for c in calls if c.op in ON_BLOCKS for s in range(c.slot, c.last_slot + 1)}


def compact(calls: list[Call], slots: list[int]) -> list[Call]:
    """Slots count from 0 again, and a single call has no counter to step by."""
    calls = [c._replace(slot=bisect_left(slots, c.slot) * (c.op in ON_BLOCKS)) for c in calls]
    return [c if c.times > 1 else c._replace(step=0, stride=0) for c in calls]


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def _folded(lines: list[str]) -> list[str]:
    line = " ".join(map(str.strip, lines))
    return [line] if len(line) <= _WIDTH else lines


class _Writer:
    def __init__(self, seen: Observation) -> None:
        slots = sorted(slots_of(seen.calls))
        self.seen, self.calls = seen, compact(seen.calls, slots)
        self.functions: list[str] = []
        self._is_rival = self._is_refused = self._has_swept = False
        self._unread = iter(range(len(self.calls)))
        ops, goal = {call.op for call in self.calls}, seen.promise
        calls_cxx = bool(ops & (OPERATORS | {"new_handler"}))
        # Which system calls and instructions a sweep meets depends on what the heap holds already.
        needs_cxx_library = seen.has_cxx_library and bool(ops & SWEEPING) and not calls_cxx
        self.traits: dict[str, Any] = {
            "ops": ops,
            "uses": lambda *names: not ops.isdisjoint(names),
            "goal": goal,
            "slots": (len(slots) or 1) * (1 + seen.contenders),
            "own_slots": len(slots),
            "sweeps": bool(ops & SWEEPING),
            "limits": bool(ops & LIMITS),
            "is_loss": goal in _LOSSES,
            "spares_middle": any(call.op == "touch" and call.extra for call in self.calls),
            "dense": next((call.size for call in self.calls if call.op == "touch"), 0),
            "is_cxx": calls_cxx or needs_cxx_library,
            "needs_cxx_library": needs_cxx_library,
            "is_busy": bool(ops & BUSY),
            "has_workers": any(call.thread for call in self.calls),
            "resizes": bool(ops & RESIZING),
            "takes": bool(ops & (RESIZING | RELEASING)),
            "has_optional": bool(ops & {"free_sized", "free_aligned_sized", "malloc_object_size"}),
            "tracks": goal == "overlap" or any(re.search("touch|_size", op) for op in ops),
            "rereads": "touch" in ops and goal in ("contents_changed", "inaccessible"),
            "uses_errno": "errno" in goal,
            "uses_malloc_h": any(re.match("memalign|pvalloc|mall(oc_|opt|info)", o) for o in ops),
        }

    def _alignment_of(self, release: Call) -> int:
        blocks = slots_of([release])
        aligned = (call for call in self.calls if call.op in ALIGNING)
        return next((call.extra for call in aligned if blocks & slots_of([call])), 16)

    def _written(self, at: int, call: Call, part: str = "", **more: object) -> list[str]:
        seen, k = self.seen, progression(call.slot, call.stride)
        k = f"own + {k}" if "contend" in self.traits["ops"] else k
        factor = call.extra if call.op in MULTIPLYING else 1
        total = progression(min(call.bytes, _WRAP - 1), call.step * factor % _WRAP)
        brackets = "[]" * ("array" in call.op)
        values = {
            "part": part,
            "op": call.op,
            "form": call.op.replace("_array", "") * (call.op in OPERATORS),
            "new": f"operator new{brackets}",
            "delete": f"operator delete{brackets}",
            "thread": call.thread,
            "times": call.times,
            "loops": call.times > 1 and call.op in ENTRY_POINTS | {"repeat", "fork"},
            "k": k,
            "block": "old" if more.get("is_stopped") else f"take({k})",
            "is_rival": self._is_rival,
            "is_refused": self._is_refused,
            "kinds": " | ".join(n for bit, n in enumerate(_KINDS) if call.extra >> bit & 1) or 0,
            "in_a_row": "SIZE_MAX / 2" if call.times > 1 else 1,
            "limit": call.op,
            "p": "p" if call.op in RESIZING else f"b[{k}]",
            "size": progression(call.size, call.step, f"(turn % {call.times})" if part else "i"),
            "total": total,
            "extra": number(call.extra),
            "parameter": call.extra - _WRAP * (call.extra >= _WRAP // 2),
            "alignment": self._alignment_of(call),
            "job": f"body{at}",
            "renew": f"renew{at}",
            "checks": at == seen.at and call.op in ON_BLOCKS,
            "value": number(seen.value),
            "least": seen.value if call.op not in ALIGNING and seen.value <= 16 else 1,
            "lacks_block": not seen.value and call.extra >= 8 and call.extra.bit_count() == 1,
        }
        text = template("line.c").render(self.traits | values | more)
        lines, depth = [], 0
        for line in filter(None, map(str.strip, text.splitlines())):
            depth -= line == "}"
            lines.append("    " * depth + line)
            depth += line.endswith("{")
        return lines

    def _define(self, name: str, body: list[str]) -> None:
        self.functions += _folded([f"static void {name}(void) {{", *_indented(body), "}"])

    def _race(self, at: int) -> list[str]:
        rival, self._is_rival = self.calls[at], True
        leaving = self._written(at, rival, "rival's exit") * bool(rival.extra)
        self._define(f"body{at}", [*self.lines(is_nested=True), *leaving])
        stopped, self._is_rival = next(self._unread), False
        call, name = self.calls[stopped], f"line{stopped}"
        self._define(name, self._written(stopped, call, is_stopped=True))
        return self._written(at, call, "race", stopped=name, rival=rival.thread)

    def _sweep(self) -> list[str]:
        """Another build makes other calls, so the program tries the points around the one seen."""
        self._has_swept = True
        line = next(call for call in self.calls if call.op in SWEEPING)
        first, last = 1, _LIMIT_POINTS if line.op in LIMITS else "MOST_POINTS"
        if line.op == "refuse":
            first, last = max(1, line.size - _POINTS_EACH_WAY), line.size + _POINTS_EACH_WAY
        return self._written(0, line, "sweep", first=first, last=last)

    def _line(self, at: int) -> list[str]:
        call = self.calls[at]
        if call.op == "preempt":
            return self._race(at)
        self._is_refused |= call.op == "refuse"
        if call.op in OPENING:
            self._define(f"body{at}", list(self.lines(is_nested=True)))
        elif call.op == "atfork":
            self._define(f"body{at}", self._written(at, call._replace(op="handler")))
        elif call.op in BUSY:
            self.functions += self._written(at, call, "renewal")
        lines = _folded(self._written(at, call))
        if not call.thread or call.op in BUSY:
            return lines
        if any(lines) and call.op != "start":
            self._define(f"line{at}", lines)
        return self._written(at, call, "handover", job=f"line{at}")

    def lines(self, is_nested: bool = False) -> Iterator[str]:
        for at in self._unread:
            if self.calls[at].op == "end" and is_nested:
                return
            is_disturbed = self.calls[at].thread or self.calls[at].op in SWEEPING
            if self.traits["sweeps"] and is_disturbed and not self._has_swept:
                yield from self._sweep()
            yield from filter(None, self._line(at))


def program_of(observation: Observation, complaint: str) -> str:
    """`complaint` says what is wrong, in words that need no quoting."""
    writer = _Writer(observation)
    statements = "\n    ".join(writer.lines())
    text = template("program.c").render(
        writer.traits,
        complaint=complaint,
        build=" ".join(build_command("THIS.cc" if writer.traits["is_cxx"] else "THIS.c")),
        functions="\n".join(writer.functions),
        statements=statements,
    )
    # A sequence that shrinking had no time for gets a line for each function, or for several.
    for line_ends in (r"\n +|\n(?=})", r"\n(?=static void (body|line)\d*[1-9]\()"):
        if text.count("\n") > (MOST_LINES_OF_A_SWEEP if writer.traits["sweeps"] else MOST_LINES):
            text = re.sub(line_ends, " ", text)
    return text
