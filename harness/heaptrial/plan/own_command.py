"""The subject of `heaptrial bench`: the user's own command, in their own folder."""

import shutil
from pathlib import Path

from heaptrial.builder.elf import check_program
from heaptrial.catalogue.names import as_name
from heaptrial.errors import InputError
from heaptrial.model import WALL, Command, Kind, Role, Subject
from heaptrial.plan.environment import callers_environment
from heaptrial.plan.suite import Request

BENCH = "bench"


def find_program(name: str) -> Path:
    """An executable that takes a preloaded allocator."""
    found = name if "/" in name else shutil.which(name)
    if not found:
        raise InputError(f"{name}: no such command on PATH")
    check_program(Path(found))
    return Path(found).absolute()


def own_command(argv: list[str]) -> Command:
    return Command.of(
        find_program(argv[0]),
        *argv[1:],
        env=callers_environment(),
        folder=str(Path.cwd()),
        timeout_s=0,
        memory_kib=0,
        discard_stdout=True,
        network=True,
    )


def bench_subject(request: Request) -> Subject:
    argv = request.settings.command
    return Subject(
        suite=BENCH,
        id=as_name(Path(argv[0]).name),
        kind=Kind.TIMED,
        timed=True,
        summary="Your own command.",
        commands={Role.RUN: own_command(argv)},
        repeats={Role.RUN: request.rounds},
        metric=WALL.name,
    )
