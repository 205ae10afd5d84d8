"""The suite `sequences`, which looks for faults in valid use, and the rounds of `search`."""

import math
from pathlib import Path

from heaptrial.builder.compiler import CASE_RUNTIME_FLAGS, compile_file, compiler
from heaptrial.builder.targets import current_build
from heaptrial.catalogue.choices import parse_shard
from heaptrial.errors import InputError, UnavailableError
from heaptrial.kinds.findings import HUNT, SEARCH
from heaptrial.kinds.findings.attack_program import TIMEOUT_S
from heaptrial.kinds.findings.attacks import AttackGoal
from heaptrial.model import Command, Role, Subject
from heaptrial.model.command import BATCH
from heaptrial.paths import NATIVE, data_folder
from heaptrial.protocol.suites import Request, Suite
from heaptrial.text import one_line, suggestion

PARTS = 4
"""The hunt is several subjects, so that shards can share it. Each of its trials is one batch."""
BATCHES = {"quick": 1, "full": 5}
SEQUENCES_A_BATCH = 500
# What a slow allocator may spend on them. Shrinking comes on top.
CPU_SECONDS_A_BATCH = 4.5
SWEEPS = {"refusals": (220, 3.0), "races": (260, 6.0)}
"""The sequences and the CPU-seconds of a batch of each."""
_FLAGS = ("-O2", "-fno-builtin", "-U_FORTIFY_SOURCE", "-fPIE")
_PART = "Generated sequences of valid calls, checked against a model of the heap."
_SWEEP_PARTS = {
    "refusals": "Valid calls during which the kernel refuses one system call after another.",
    "races": "Valid calls during which a thread is stopped at one instruction after another.",
}


def _operators(request: Request) -> list[str]:
    try:
        compiler(cxx=True)
    except UnavailableError as error:
        request.omit("C++ operators", str(error))
        return []
    source, toolchain = NATIVE / "calls" / "operators.cc", current_build().toolchain
    flags = [*_FLAGS, "-c"]
    return [str(compile_file("operators.o", [source], flags, (), (), toolchain)), "-lstdc++"]


def _hunter(operators: list[str]) -> Path:
    """Its own code is compiled once, for the program with C++ and the one without."""
    toolchain = current_build().toolchain
    sources = sorted([*(NATIVE / "calls").glob("*.c"), *(NATIVE / "sequences").glob("*.c")])
    code = compile_file("hunt.o", sources, [*_FLAGS, "-r", "-nostdlib"], (), (), toolchain)
    link = ["-pie", "-pthread", "-ldl", "-Wl,-z,now", *operators]
    link += toolchain.link_flags if toolchain else ()
    return compile_file("hunt", [code], _FLAGS, (), link, toolchain)


def _parts(count: int = PARTS) -> dict[str, str]:
    sweeps = {
        f"hunt/{name}/{number}": summary
        for name, summary in _SWEEP_PARTS.items()
        for number in range(1, (count + 1) // 2 + 1)
    }
    return {f"hunt/{number}": _PART for number in range(1, count + 1)} | sweeps


def _subject(request: Request, part: str, summary: str, share: float, cxx: list[str]) -> Subject:
    _, *sweep, number = part.split("/")
    count, seconds = SWEEPS[sweep[0]] if sweep else (SEQUENCES_A_BATCH, CPU_SECONDS_A_BATCH)
    # The C++ library allocates before main, which hides a process's first calls from a sweep.
    program = _hunter([] if sweep and int(number) % 2 else cxx)
    limits = {"timeout_s": 300, "keep_bytes": 256 << 10, **BATCH}
    limits["memory_kib"] = int(share * BATCH["memory_kib"])
    return Subject(
        suite=request.suite,
        id=part,
        kind=HUNT,
        summary=summary,
        commands={
            Role.RUN: Command.of(program, int(share * count), share * seconds, *sweep, **limits),
            Role.CONFIRM: Command(
                argv=[], compiles_input=True, timeout_s=120 if sweep else 30, huge_pages=False
            ),
        },
        repeats={Role.RUN: BATCHES[request.settings.profile]},
        journaled=True,
        batch_size=int(share * count),
    )


def _subjects(request: Request) -> list[Subject]:
    settings = request.settings
    shards = parse_shard(settings.shard)[1] if settings.shard and settings.budget else 1
    is_brief = request.is_bare and not settings.budget
    offered, share = ({"hunt/1": _PART}, 0.5) if is_brief else (_parts(max(PARTS, shards)), 1)
    parts = {part: summary for part, summary in offered.items() if request.wants(part)}
    cxx = _operators(request) if parts else []
    return [_subject(request, part, summary, share, cxx) for part, summary in parts.items()]


USUAL_BUDGET_S = 60.0
MOST_BUDGET_S = 86_400
ROUND_S = 15
# A round ends by itself at 20 times its CPU time, however busy the machine.
_PATIENCE = 25
_RUNTIME = ("block_ledger", "moves", "moves_misuse", "misuse", "watch", "threads", "blocks")


def _searcher() -> Path:
    """It makes its moves with the very code that a finding's program links."""
    runtime = data_folder("exploits") / "runtime"
    sources = sorted([*(NATIVE / SEARCH).glob("*.c"), *(NATIVE / "calls").glob("*.c")])
    sources += [runtime / f"{name}.c" for name in _RUNTIME]
    link = ["-pie", "-pthread", "-ldl", "-Wl,-z,now"]
    return compile_file(SEARCH, sources, CASE_RUNTIME_FLAGS, [runtime], link)


def _search_subjects(request: Request) -> list[Subject]:
    settings = request.settings
    for goal in settings.goals:
        if goal not in list(AttackGoal):
            raise InputError(f"unknown goal '{one_line(goal)}'{suggestion(goal, list(AttackGoal))}")
    budget = settings.budget or USUAL_BUDGET_S
    if budget > MOST_BUDGET_S:
        raise InputError(f"--budget {budget:g}: a search takes at most {MOST_BUDGET_S:,} seconds")
    shards = parse_shard(settings.shard)[1] if settings.shard else 1
    count = max(math.ceil(budget / ROUND_S), shards)
    milliseconds, program = math.ceil(1000 * budget / count), _searcher()
    limits = {"timeout_s": _PATIENCE * (budget / count + 10), "keep_bytes": 256 << 10, **BATCH}
    cases = {
        role: Command(argv=[role], compiles_input=True, observe=True, timeout_s=TIMEOUT_S)
        for role in (Role.CONTROL, Role.BUG)
    }

    def command(number: int) -> Command:
        goals = dict.fromkeys(settings.goals)
        return Command.of(program, settings.seed or 0, number, milliseconds, *goals, **limits)

    return [
        Subject(
            suite=SEARCH,
            id=f"round/{number}",
            kind=SEARCH,
            summary="One round of the search for weaknesses.",
            commands={Role.RUN: command(number)} | cases,
            repeats={Role.RUN: 1},
            journaled=True,
        )
        for number in range(1, count + 1)
    ]


SUITES = [
    Suite(
        "sequences",
        "A hunt for faults in valid use. Each arrives as a small program.",
        _subjects,
        _parts,
        ("quick", "full"),
        order=55,
    ),
    Suite(SEARCH, "", _search_subjects, needs_preload=True, chosen_by=lambda s: bool(s.goals)),
]
