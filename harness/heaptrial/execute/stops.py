"""Completes the observer's facts with what only the arm, or the files on this machine, can tell."""

import os
import re
from collections import defaultdict
from functools import lru_cache
from pathlib import Path

from heaptrial.builder.system import ask
from heaptrial.model import Arm, Facts
from heaptrial.model.trial import Frame, Owner, Stop, StopKind

_LIBC = re.compile(r"libc\.so\.\d+|lib(c|pthread)-[\d.]+\.so|libpthread\.so\.\d+")
_FILE_AND_LINE = re.compile(r"(.+):(\d+)(?: \(discriminator \d+\))?")


@lru_cache(maxsize=4096)
def _places(path: str, _changed: float, offsets: tuple[int, ...]) -> list[tuple[str, str]]:
    lines = ask("addr2line", "-f", "-C", "-e", path, *map(hex, offsets)).stdout.splitlines()
    return list(zip(lines[::2], lines[1::2], strict=False))


def _name(frames: tuple[Frame, ...], arm: Arm) -> None:
    by_object = defaultdict(list)
    for frame in frames:
        by_object[frame.object].append(frame)
    for stored, its_frames in by_object.items():
        path = Path(os.fsdecode(stored.encode("latin-1")))
        if _LIBC.fullmatch(path.name):
            owner = Owner.LIBC
        else:
            owner = Owner.ALLOCATOR if path.resolve() == Path(arm.path).resolve() else Owner.PROGRAM
        for frame in its_frames:
            frame.owner = owner
        if owner is Owner.LIBC or not path.is_file():  # libc's debugging data is slow to read
            continue
        places = _places(str(path), path.stat().st_mtime, tuple(f.offset for f in its_frames))
        for frame, (function, place) in zip(its_frames, places, strict=False):
            # Without lines, addr2line names the nearest exported symbol, which is often wrong.
            if found := _FILE_AND_LINE.fullmatch(place):
                frame.file, frame.line = (found[1], int(found[2])) if int(found[2]) else ("", 0)
            frame.function = function if function != "??" and place != "??:?" else ""


def _unseen_exit(facts: Facts, arm: Arm) -> Stop | None:
    """A tool or an emulator ends a program from outside, for a finding or a failure of its own."""
    if not (arm.report_status or arm.emulator) or not facts.attached:
        return None
    if facts.exit in (None, 0, facts.own_exit):
        return None
    is_finding = facts.exit == arm.report_status
    return Stop(StopKind.EXIT, facts.open_call, Owner.TOOL, deliberate=is_finding)


def completed(facts: Facts, arm: Arm) -> Facts:
    facts.instrumented = facts.attached and arm.toolchain is not None
    facts.stop = facts.stop or _unseen_exit(facts, arm)
    if facts.stop and facts.stop.frames:
        _name(facts.stop.frames, arm)
    return facts
