"""Lays out small stand-ins for other projects' suites."""

import shutil
from pathlib import Path

from heaptrial.builder.compiler import CASE_FLAGS, compile_file
from support import TESTS


def stand_in(source, *flags):
    flags = [*CASE_FLAGS, "-w", "-pthread", *flags]
    return compile_file(Path(source).stem, [TESTS / "outside" / source], flags, link=["-ldl"])


def lay_out(folder, source, names, *flags):
    """Each stand-in acts according to its file name."""
    program = stand_in(source, *flags)
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(program, folder / name)
    return folder


def cells(summary):
    """By the last part of the id, then by allocator."""
    table = {}
    for row in summary.security:
        table.setdefault(row.case.rpartition("/")[2].rpartition("__")[2], {})[row.allocator] = row
    return table


def left_out(summary):
    return {o.reason.removeprefix("left out: "): o.count for o in summary.omissions}
