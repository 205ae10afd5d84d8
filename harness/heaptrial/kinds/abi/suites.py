"""The suite that holds an allocator to the contract of malloc and its relatives."""

from pathlib import Path

from heaptrial.builder.compiler import compile_plain, compiler
from heaptrial.catalogue.cases import find_checks
from heaptrial.errors import UnavailableError
from heaptrial.kinds.abi import CHECK
from heaptrial.model import Command, Details, Role, Subject
from heaptrial.paths import data_folder
from heaptrial.protocol.suites import Request, Suite

FULL_RUNS = 3
# A hang is judged a failure, so the limit is far beyond what a busy machine needs.
TIMEOUT_S = 20.0


def _can_compile(request: Request, source: Path) -> bool:
    if source.suffix != ".c":
        try:
            compiler(cxx=True)
        except UnavailableError as error:
            request.omit(source.stem, str(error))
            return False
    return True


def check_subjects(request: Request) -> list[Subject]:
    found = find_checks(request.folder or data_folder("exploits") / request.suite)
    checks = {
        name: (source, header)
        for name, (source, header) in found.items()
        if request.wants(name, header.summary) and _can_compile(request, source)
    }
    programs = compile_plain(source for source, _ in checks.values()) if checks else {}
    runs = request.settings.trials or (FULL_RUNS if request.settings.profile == "full" else 1)
    return [
        Subject(
            suite=request.suite,
            id=name,
            kind=CHECK,
            summary=header.summary,
            commands={
                Role.RUN: Command.of(
                    programs[source],
                    timeout_s=TIMEOUT_S,
                    memory_kib=header.memory_mib << 10,
                    keep_bytes=32768,
                )
            },
            repeats={Role.RUN: runs},
            journaled=True,
            details=Details(source=header.source),
        )
        for name, (source, header) in checks.items()
    ]


def _contents() -> dict[str, str]:
    checks = find_checks(data_folder("exploits") / "abi")
    return {name: header.summary for name, (_, header) in checks.items()}


_SUMMARY = "The contract of malloc and its relatives, held against C and POSIX."
SUITES = [
    Suite(
        "abi",
        _SUMMARY,
        check_subjects,
        _contents,
        ("quick", "full"),
        order=50,
        reads_own_folders=True,
    )
]
