"""Asks the compiler which files a source includes, and remembers while none of them changes."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from heaptrial.builder.cache import cached, file_sha256, has_content
from heaptrial.builder.commands import run_step
from heaptrial.catalogue.files import is_cxx

_LISTED = "files.json"
_WORD = re.compile(r"(?:\\[ #]|\S)+")


def _prerequisites(rule: str) -> list[str]:
    words = _WORD.findall(rule.replace("\\\n", " ").partition(": ")[2])
    return [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words]


def _listed(folder: Path) -> dict[str, str]:
    return dict(json.loads((folder / _LISTED).read_bytes()))


def as_input(source: Path) -> list[str]:
    """Compilers do not know every spelling of C++'s suffixes."""
    path = str(source.absolute())
    return ["-x", "c++", path, "-x", "none"] if is_cxx(source) else [path]


def included_files(compile_command: Sequence[str], source: Path) -> list[tuple[str, str]]:
    """The name and hash of the source, and of each header that is not the system's."""
    argv = [*compile_command, "-MM", "-MT", "it", "-MF", "rule", "-w", *as_input(source)]

    def make(folder: Path) -> None:
        run_step(f"compiling {source}", argv, folder, folder / "build.log")
        files = _prerequisites(os.fsdecode((folder / "rule").read_bytes()))
        hashes = {str(folder / file): file_sha256(folder / file) for file in files}
        (folder / _LISTED).write_text(json.dumps(hashes))

    def is_current(folder: Path) -> bool:
        return all(has_content(Path(file), sha256) for file, sha256 in _listed(folder).items())

    listed = _listed(cached("headers", "list", argv, make, is_current))
    return [(Path(file).name, sha256) for file, sha256 in listed.items()]
