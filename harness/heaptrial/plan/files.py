"""The files that subjects and allocators declare, and how others are put in their place."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from heaptrial.model import Arm, Subject
from heaptrial.paths import PACKAGE, cache_folder

Placed = TypeVar("Placed", Arm, Subject)

_OF_THE_SYSTEM = ("/usr/", "/bin/", "/sbin/", "/lib/", "/lib64/", "/etc/", "/dev/", "/proc/")


def belongs_to_system(path: Path) -> bool:
    """Installed with the system, so it works only where it is."""
    is_ours = path.is_relative_to(PACKAGE) or path.is_relative_to(cache_folder())
    return f"{path}/".startswith(_OF_THE_SYSTEM) and not is_ours


def files_of(model: Arm | Subject) -> list[str]:
    if isinstance(model, Arm):
        return model.files
    commands = [c for build in (model.commands, *model.builds.values()) for c in build.values()]
    files = [file for command in commands for file in command.files]
    return files + (model.reference.files if model.reference else [])


def with_files_moved(model: Placed, move: Callable[[Path], str]) -> Placed:
    """Each declared file is replaced wherever it stands whole, or begins a longer path."""
    files = sorted(set(files_of(model)), key=len, reverse=True)
    # A path starts a word, or follows a separator or a short option such as -I.
    start = r"(?:(?<![\w./-])|(?<=^-[A-Za-z]))"
    declared = re.compile(rf"{start}(?:{'|'.join(map(re.escape, files))})(?![\w.-])")

    def moved(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: moved(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(moved, value))
        is_text = isinstance(value, str) and "/" in value
        return declared.sub(lambda file: move(Path(file[0])), value) if is_text else value

    table = model.model_dump()
    places = {
        "path",
        "env",
        "prefix",
        "relay",
        "files",
        "toolchain",
        "commands",
        "reference",
        "details",
    }
    places |= {"builds", "sample", "helpers", "emulator"}
    changes = {key: moved(table[key]) for key in places & table.keys()} if files else {}
    return model.model_validate(table | changes)
