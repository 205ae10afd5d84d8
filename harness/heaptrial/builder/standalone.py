"""Writes a finding as a program that needs nothing of ours, and exits 0 under a sound allocator."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory

from heaptrial.builder.compiler import compile_file
from heaptrial.builder.standalone_calls import Lines, bare, number, progression
from heaptrial.builder.standalone_helpers import HEADERS, HELPERS
from heaptrial.builder.targets import current_build
from heaptrial.model.calls import (
    BUSY,
    ENTRY_POINTS,
    ON_BLOCKS,
    OPENING,
    OPERATORS,
    Breach,
    Call,
    Observation,
)

MOST_LINES = 80
HANG_SECONDS = 3
_FLAGS = ("-w", "-fno-builtin", "-pthread")
_CXX_FLAGS = ("-std=c++17", "-fsized-deallocation")
_RENEWALS = {
    "busy_realloc": "return realloc(old, {size});",
    "busy_calloc": "free(old); return calloc(1, {size});",
    "busy_aligned": "free(old); return posix_memalign(&old, {alignment}, {size}) ? NULL : old;",
}
_VARIABLES = {
    "b": "static void *volatile b[$slots];",
    "n": "static size_t n[$slots];",
    "usable": "static size_t usable[$slots];",
    "p": "static void *volatile p;",
    "out": "static void *out;",
    "kept": "static size_t kept;",
    "code": "static int code;",
}

Block = list[list[str]]
"""The lines of each call, kept apart so that a long program can have one line for each."""


def _compact(calls: list[Call]) -> list[Call]:
    ranges = (range(c.slot, c.last_slot + 1) for c in calls if c.op in ON_BLOCKS)
    used = sorted(set().union(*ranges))
    calls = [c._replace(slot=bisect_left(used, c.slot) * (c.op in ON_BLOCKS)) for c in calls]
    # A single call gets no loop, and so no counter to step by.
    return [c if c.times > 1 else c._replace(step=0, stride=0) for c in calls]


def _braced(opening: str, body: Block) -> Block:
    return [[f"{opening} {{"], *([f"    {line}" for line in lines] for lines in body), ["}"]]


def _repeated(times: int, counter: str, lines: list[str]) -> list[str]:
    loop = f"for (size_t {counter} = 0; {counter} < {times}; {counter}++)"
    if times == 1 or len(lines) == 1:
        return lines if times == 1 else [f"{loop} {lines[0]}"]
    return [f"{loop} {{", *(f"    {line}" for line in lines), "}"]


class _Writer:
    def __init__(self, observation: Observation) -> None:
        self.calls = _compact(observation.calls)
        self.lines = Lines(observation, self.calls)
        self.hangs = observation.goal is Breach.HANG
        self.watchdog = [f"alarm({HANG_SECONDS});"] * self.hangs
        self.functions: Block = []
        self.slots = 1 + max((c.last_slot for c in self.calls if c.op in ON_BLOCKS), default=0)
        self._unread = iter(range(len(self.calls)))
        self._busy = 0

    def _function(self, name: str, body: Block) -> str:
        opening = f"static void {name}(void)"
        self.functions += [[line for lines in _braced(opening, body) for line in lines]]
        return name

    def _last_look(self) -> Block:
        checks = self.lines.intact("k")
        return [
            _repeated(self.slots, "k", checks) if self.slots > 1 else self.lines.intact("0")
        ] * bool(checks)

    def _cycle(self, call: Call, body: Block) -> Block:
        measure = "mapped()" if call.extra else "resident()"
        flush = "for (int i = 0; i < 96; i++) free(p = malloc(4 << 20)); /* empties a quarantine */"
        window = [
            *_braced(f"for (size_t round = 0; round < {call.times}; round++)", body),
            [flush],
            [f"if (window && {measure} < before + {number(call.size)}) exit(0);"],
            [f"before = {measure};"],
        ]
        windows = _braced("for (size_t window = 0, before = 0; window < 6; window++)", window)
        return [["prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);"], *windows, ["broken();"]]

    def _start_busy(self, at: int) -> list[str]:
        call, thread = self.calls[at], f"busy[{self._busy}]"
        size = bare(progression(call.size + 8, call.step, f"turn % {call.times}"))
        renewal = _RENEWALS.get(call.op, "free(old); return malloc({size});")
        body = renewal.format(size=size, alignment=number(call.extra))
        self.functions.append([f"static void *renew{at}(void *old, size_t turn) {{ {body} }}"])
        self._busy += 1
        spawns = f", {thread}.spawns = 1" * (call.op == "busy_threads")
        start = f"pthread_t id; pthread_create(&id, NULL, stay_busy, &{thread});"
        return [f"{{ {thread}.renew = renew{at}{spawns}; {start} }}"]

    def _in_its_thread(self, at: int, lines: list[str]) -> Block:
        if not (thread := self.calls[at].thread):
            return [lines]
        return [[f"on_thread({thread}, {self._function(f'step{at}', [lines])});"]]

    def _line(self, at: int) -> Block:
        call = self.calls[at]
        if call.op in OPENING:
            body = list(self.block(is_nested=True))
            if call.op == "cycle":
                return self._cycle(call, body)
            if call.op != "fork":
                return _braced(f"for (size_t round = 0; round < {call.times}; round++)", body)
            child = self._function(f"child{at}", body + self._last_look())
            return self._in_its_thread(
                at, _repeated(call.times, "i", [*self.watchdog, f"in_child({child});"])
            )
        if call.op in ENTRY_POINTS:
            return self._in_its_thread(at, _repeated(call.times, "i", self.lines.statements(at)))
        if call.op in BUSY:
            return [self._start_busy(at)]
        if call.op == "await" and self._busy:
            progress = f"alarm({HANG_SECONDS}), seen = made" if self.hangs else ""
            waiting = f"if (usleep(200), made != seen) {progress};" if progress else "usleep(200);"
            return [
                [f"for (size_t seen = made, goal = seen + {call.times}; made < goal;) {waiting}"]
            ]
        if call.op == "atfork":
            handler = self._function(f"handler{at}", [[f"free(p = malloc({number(call.size)}));"]])
            return [[f"pthread_atfork({handler}, {handler}, {handler});"]]
        if call.op == "leave" and call.thread:
            return self._in_its_thread(at, [f"leave({call.thread});"])
        if call.op == "join" and call.thread:
            return [[f"on_thread({call.thread}, NULL);"]]
        return [[f"usleep({call.size * 1000});"]] if call.op == "pause" else []

    def block(self, is_nested: bool = False) -> Iterator[list[str]]:
        for at in self._unread:
            if self.calls[at].op == "end" and is_nested:
                return
            yield from self._line(at)

    def main(self) -> Block:
        watchdog = [self.watchdog] * self.hangs
        return _braced(
            "int main(void)", [*watchdog, *self.block(), *self._last_look(), ["return 0;"]]
        )


def _uses(name: str, text: str) -> bool:
    return re.search(rf"\b{name}\b", re.sub(r"/\*.*?\*/", "", text)) is not None


def _preamble(
    writer: _Writer, body: str, complaint: str, is_cxx: bool
) -> tuple[list[str], list[str]]:
    """The declarations that the body needs, and the helpers."""
    resets = "memset(w, 0, sizeof w); " * _uses("on_thread", body)
    values = {
        "complaint": complaint,
        "slots": writer.slots,
        "dense": number(next((call.size for call in writer.calls if call.op == "touch"), 0)),
        "extent": writer.lines.extent,
        "extern": 'extern "C"' if is_cxx else "extern",
        "noexcept": "noexcept" if is_cxx else "__attribute__((nothrow))",
        "in_child": (f"alarm({HANG_SECONDS}); " * writer.hangs + resets).strip(),
    }
    helpers: list[str] = []
    for name, helper in reversed(HELPERS.items()):
        if _uses(name, "\n".join([*helpers, body])):
            helpers.insert(0, Template(helper.strip()).substitute(values).replace("{  ", "{ "))
    shared = "\n".join([body, *(helper for helper in helpers if "overlaps(" in helper)])
    variables = [line for name, line in _VARIABLES.items() if _uses(name, shared)]
    code = "\n".join([*helpers, body])
    headers = [f"#include <{name}>" for name, sign in HEADERS.items() if re.search(sign, code)]
    return headers, [*(Template(line).substitute(values) for line in variables), *helpers]


def _joined(lines: list[str]) -> str:
    return " ".join([lines[0], *(line.strip() for line in lines[1:])])


def build_command(file: str) -> list[str]:
    return [*(["c++", *_CXX_FLAGS] if file.endswith(".cc") else ["cc"]), *_FLAGS, file]


def is_cxx(observation: Observation) -> bool:
    return any(call.op in OPERATORS for call in observation.calls)


def program_of(observation: Observation, complaint: str) -> str:
    """`complaint` says what is wrong, in words that need no quoting."""
    writer, cxx = _Writer(observation), is_cxx(observation)
    main = writer.main()
    body = "\n".join(line for lines in (*writer.functions, *main) for line in lines)
    headers, declarations = _preamble(writer, body, complaint, cxx)
    build = " ".join(build_command("THIS.cc" if cxx else "THIS.c"))
    comment = [
        f"/* A status other than 0 means that {complaint}.",
        f"   {build} && LD_PRELOAD=./LIBRARY.so ./a.out */",
    ]
    head = [*comment, *["#define _GNU_SOURCE"] * (not cxx), *headers]
    text = "\n".join([*head, "", *declarations, "", body])
    pieces = [_joined(lines) for lines in (*writer.functions, *main)]
    fixed = "\n".join([*head, *declarations])
    for width in range(1, len(pieces) + 1):
        if text.count("\n") < MOST_LINES:
            break
        text = "\n".join(
            [fixed, *(_joined(pieces[i : i + width]) for i in range(0, len(pieces), width))]
        )
    return text + "\n"


def suffix_of(source: str) -> str:
    return ".cc" if "#include <new>" in source else ".c"


def compile_standalone(source: str) -> Path:
    with TemporaryDirectory() as folder:
        file = Path(folder, f"finding{suffix_of(source)}")
        file.write_text(source)
        toolchain = current_build().toolchain
        link = toolchain.link_flags if toolchain else ()
        return compile_file("finding", [file], _FLAGS, (), link, toolchain)
