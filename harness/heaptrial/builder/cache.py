"""The build cache: one folder for each thing built, keyed by content and safe to share."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from heaptrial.errors import HeaptrialError
from heaptrial.paths import cache_folder

_COMPLETE = ".complete"
_NOT_SOURCE = {".git", ".venv", "__pycache__", "heaptrial-results", "target"}


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def has_content(path: Path, sha256: str) -> bool:
    return path.is_file() and file_sha256(path) == sha256


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def files_digest(files: Iterable[Path]) -> str:
    return digest([(file.name, file_sha256(file)) for file in sorted(files)])


def source_files(folder: Path) -> Iterator[Path]:
    """The files and links of a source tree, less version control, build trees and results."""
    for entry in sorted(folder.iterdir()):
        if entry.is_symlink() or entry.is_file():
            yield entry
        elif entry.is_dir() and entry.name not in _NOT_SOURCE and entry != cache_folder():
            is_results = (entry / "trials.jsonl").exists()
            yield from () if is_results else source_files(entry)


def tree_digest(folder: Path) -> str:
    def content(file: Path) -> object:
        if file.is_symlink() and not file.is_file():
            return str(file.readlink())
        return file_sha256(file), os.access(file, os.X_OK)

    return digest([(str(f.relative_to(folder)), content(f)) for f in source_files(folder)])


def cached(kind: str, name: str, key: object, make: Callable[[Path], None]) -> Path:
    """The folder for `key`. `make` fills it once, under a lock; a broken attempt is redone."""
    folder = cache_folder() / kind / f"{name}-{digest(key)[:16]}"
    if (folder / _COMPLETE).exists():
        return folder
    from filelock import FileLock

    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{folder}.lock"):
            if not (folder / _COMPLETE).exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                make(folder)
                (folder / _COMPLETE).touch()
    except OSError as error:
        raise HeaptrialError(
            f"cannot build {name} in the cache: {error}; HEAPTRIAL_CACHE chooses another folder"
        ) from None
    return folder
