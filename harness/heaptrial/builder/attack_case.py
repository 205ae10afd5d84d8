"""Writes a lead of the search as a case, in the moves of exploits/runtime/moves.h."""

import json
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from heaptrial.builder.compiler import compile_cases
from heaptrial.builder.standalone_calls import number
from heaptrial.model.attacks import Aim, Lead, Misuse, Way
from heaptrial.model.calls import ON_BLOCKS, Call

_MOVES = {
    "malloc": "move_malloc({slot}, {size})",
    "calloc": "move_calloc({slot}, {size})",
    "posix_memalign": "move_align({slot}, {size}, {extra})",
    "realloc": "move_realloc({slot}, {size})",
    "free": "move_free({slot})",
    "malloc_trim": "move_trim()",
    "churn": "move_churn({times} /* blocks */, {size} /* bytes */, {extra} /* freed at a time */)",
    "ask_too_much": "move_ask_too_much()",
}
# The arguments of each misuse, and its CWE.
_MISUSES = {
    Way.FREE_AGAIN: ("{slot}", 415),
    Way.REALLOC_AGAIN: ("{slot}", 415),
    Way.FREE_INSIDE: ("{slot}, {offset}", 761),
    Way.REALLOC_INSIDE: ("{slot}, {offset}", 761),
    Way.FREE_FORGED: ("{words}", 590),
    Way.OVERWRITE_HEADER: ("{slot}, {offset}, {word}", 124),
    Way.READ_NEW: ("{slot}", 908),
    Way.READ_FREED: ("{slot}", 416),
    Way.OVERFLOW_INVERTING: ("{slot}, {offset}", 122),
    Way.OVERFLOW_FILLING: ("{slot}, {offset}, {word}", 122),
    Way.LINK_PLAINLY: ("{slot}, {offset}, {target}", 416),
    Way.LINK_BY_XOR: ("{slot}, {offset}, {other}, {target}", 416),
    Way.LINK_BY_SUM: ("{slot}, {offset}, {other}, {target}", 416),
    Way.COPY_LINK: ("{slot}, {offset}, {other}", 416),
}
_CWE_WITHOUT_MISUSE = {Aim.REUSE: 416, Aim.ADJACENT: 122}
_ANY_MEMORY_ERROR = 119
TIMEOUT_S = 10

Renumber = Callable[[int | None], str]


def _renumbering(lead: Lead) -> Renumber:
    """Slots count from 0 again, now that most of the lines are gone."""
    used = {s for c in lead.calls if c.op in ON_BLOCKS for s in range(c.slot, c.last_slot + 1)}
    if misuse := lead.misuse:
        named = (
            None if misuse.kind is Way.FREE_FORGED else misuse.slot,
            misuse.other,
            misuse.target,
        )
        used |= {slot for slot in named if slot is not None}
    places: dict[int | None, int] = {slot: place for place, slot in enumerate(sorted(used))}
    return lambda slot: str(places.get(slot, "NO_SLOT"))


def _stepped(first: str, step: int) -> str:
    term = "i" if step == 1 else f"{step} * i"
    return first if not step else term if first == "0" else f"{first} + {term}"


def _move(call: Call, renumber: Renumber) -> str:
    slot, size = renumber(call.slot), number(call.size)
    loop = ""
    if call.times > 1 and call.op in ON_BLOCKS:
        loop = f"for (size_t i = 0; i < {call.times}; i++) "
        slot, size = _stepped(slot, call.stride), _stepped(size, call.step)
    return loop + _MOVES[call.op].format(slot=slot, size=size, times=call.times, extra=call.extra)


def _misuse(misuse: Misuse, renumber: Renumber) -> str:
    words = [f"{word:#x}" if word else "0" for word in misuse.words]
    slots = {key: renumber(getattr(misuse, key)) for key in ("slot", "other", "target")}
    arguments = _MISUSES[misuse.kind][0].format(
        offset=misuse.offset, word=words[0], words=", ".join(words), **slots
    )
    return f"misuse_{misuse.kind}({arguments})"


def _statements(lead: Lead) -> Iterator[str]:
    renumber, thread = _renumbering(lead), 0
    yield f"begin_moves(GOAL_{lead.goal.name})"
    if not lead.knows_usable_size:
        yield "moves_ignore_usable_size()"
    if any(call.thread for call in lead.calls):
        yield "start_other_thread()"
    for call in lead.calls:
        if call.thread != thread:
            thread = call.thread
            yield f"move_to_thread({thread})"
        if call.op in _MOVES:
            yield _move(call, renumber)
        elif lead.misuse:
            yield _misuse(lead.misuse, renumber)
    yield "end_moves()"


def case_of(lead: Lead, summary: str, budget: str) -> str:
    cwe = _MISUSES[lead.way][1] if lead.way else _CWE_WITHOUT_MISUSE.get(lead.goal)
    lines = [
        "/* heaptrial",
        f"summary = {json.dumps(summary)}",
        f"budget = {json.dumps(budget)}",
        f"cwe = {cwe or _ANY_MEMORY_ERROR}",
        f"timeout_s = {TIMEOUT_S}",
        "*/",
        '#include "moves.h"',
        "",
        "void run_case(void) {",
        *(f"    {statement};" for statement in _statements(lead)),
        "}",
    ]
    return "\n".join(lines) + "\n"


@lru_cache(maxsize=8)
def compile_written_case(source: str) -> Path:
    with TemporaryDirectory() as folder:
        file = Path(folder, "finding.c")
        file.write_text(source)
        return compile_cases([file])[file]
