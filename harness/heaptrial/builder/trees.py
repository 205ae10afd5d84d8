"""A folder of sources: what belongs to it, its digest, and a copy that will really be built."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from heaptrial.builder.cache import digest, file_sha256
from heaptrial.paths import cache_folder

_NOT_SOURCE = {".git", "__pycache__", "heaptrial-results", "CMakeCache.txt", "CMakeFiles"}
# A folder that holds one of these was made by a tool: cargo, venv, Meson or heaptrial.
_MARKS_OF_OUTPUT = ("CACHEDIR.TAG", "pyvenv.cfg", "meson-private", "trials.jsonl")
# ELF, an archive, a thin archive, and LLVM's bitcode.
_COMPILED = (b"\x7fELF", b"!<ar", b"!<th", b"BC\xc0\xde")
_LIBTOOL = (".lo", ".la")


def _is_output(folder: Path) -> bool:
    if folder == cache_folder() or any((folder / mark).exists() for mark in _MARKS_OF_OUTPUT):
        return True
    if folder.name == "target" and folder.with_name("Cargo.toml").exists():
        return True
    return (folder / "CMakeCache.txt").exists() and not (folder / "CMakeLists.txt").exists()


def source_entries(folder: Path) -> Iterator[Path]:
    """Its files, links and folders, less version control, build trees and results."""
    for entry in sorted(folder.iterdir()):
        if entry.name in _NOT_SOURCE:
            continue
        if entry.is_symlink() or entry.is_file():
            yield entry
        elif entry.is_dir() and not _is_output(entry):
            yield entry
            yield from source_entries(entry)


def tree_digest(folder: Path) -> str:
    def content(entry: Path) -> object:
        if entry.is_file():
            return file_sha256(entry), os.access(entry, os.X_OK)
        return str(entry.readlink()) if entry.is_symlink() else None

    return digest([(str(e.relative_to(folder)), content(e)) for e in source_entries(folder)])


def _is_compiled(file: Path) -> bool:
    with file.open("rb") as content:
        return file.suffix in _LIBTOOL or content.read(4) in _COMPILED


def copy_sources(source: Path, target: Path) -> None:
    """What an earlier build left is dated before any source, so that make builds it again."""
    target.mkdir()
    for entry in source_entries(source):
        copy = target / entry.relative_to(source)
        if entry.is_dir() and not entry.is_symlink():
            copy.mkdir()
            continue
        leaves_tree = entry.is_file() and not entry.resolve().is_relative_to(source)
        shutil.copy2(entry, copy, follow_symlinks=leaves_tree)
        if not copy.is_symlink() and _is_compiled(copy):
            os.utime(copy, (0, 0))
