"""The suite that holds an allocator to the contract of malloc and its relatives."""

from pathlib import Path

from heaptrial.builder.compiler import compile_plain, compiler
from heaptrial.catalogue.cases import CheckHeader, declarations
from heaptrial.errors import UnavailableError
from heaptrial.model import Command, Details, Kind, Role, Subject
from heaptrial.plan.suite import Request, Suite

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


def _subjects(request: Request) -> list[Subject]:
    checks = {
        source: header
        for source, header in declarations(CheckHeader, "abi").items()
        if request.wants(source.stem) and _can_compile(request, source)
    }
    runs = request.settings.trials or (FULL_RUNS if request.settings.profile == "full" else 1)
    return [
        Subject(
            suite=request.suite,
            id=source.stem,
            kind=Kind.CHECK,
            summary=checks[source].summary,
            commands={Role.RUN: Command.of(program, timeout_s=TIMEOUT_S, keep_bytes=32768)},
            repeats={Role.RUN: runs},
            details=Details(source=checks[source].source),
        )
        for source, program in compile_plain(checks).items()
    ]


def _contents() -> dict[str, str]:
    return {path.stem: header.summary for path, header in declarations(CheckHeader, "abi").items()}


_SUMMARY = "The contract of malloc and its relatives, held against C and POSIX."
SUITES = [Suite("abi", _SUMMARY, _subjects, _contents, ("quick", "full"), order=50)]
