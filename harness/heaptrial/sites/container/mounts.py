"""What a container sees of the host. The user's files keep their paths, and are read-only."""

import csv
import io
import os
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from heaptrial.catalogue.settings import Settings
from heaptrial.catalogue.specs import Allocator
from heaptrial.errors import InputError
from heaptrial.paths import PACKAGE, data_folder

_OF_THE_IMAGE = ("/bin", "/etc", "/lib", "/lib64", "/sbin", "/usr/bin", "/usr/lib", "/usr/lib64")
_TOO_WIDE = ("/", "/home", "/tmp", "/usr", "/usr/local", "/var", "/var/tmp")


@dataclass(frozen=True, order=True)
class Mount:
    target: Path
    source: Path
    is_writable: bool = False

    def option(self) -> str:
        """The engine reads it as one row of CSV."""
        fields = ["type=bind", f"source={self.source}", f"target={self.target}"]
        row = io.StringIO()
        csv.writer(row).writerow(fields if self.is_writable else [*fields, "readonly"])
        return row.getvalue().removesuffix("\r\n")


def in_place(paths: Iterable[Path]) -> set[Mount]:
    """A path that the host lacks is left to the image."""
    return {Mount(Path(os.path.normpath(p)), p.resolve()) for p in paths if p.exists()}


def _is_too_wide(folder: Path) -> bool:
    return folder.resolve() in {*map(Path, _TOO_WIDE), Path.home(), Path(tempfile.gettempdir())}


def _with_neighbours(file: Path) -> Path:
    """Its folder, unless that would hide the image's own files or show all of the user's."""
    folder = file.parent
    is_the_images = any(folder.is_relative_to(place) for place in _OF_THE_IMAGE)
    return file if is_the_images or _is_too_wide(folder) else folder


def _whole(folder: Path) -> Path:
    if _is_too_wide(folder):
        raise InputError(f"{folder}: too wide to show to a container; use a folder of its own")
    return folder


def allocator_paths(allocator: Allocator) -> Iterator[Path]:
    folder, source, prefix = allocator.folder, allocator.recipe.source, allocator.recipe.prefix
    files = [folder / source.library] if source.library else []
    files += [folder / prefix[0]] if prefix and "/" in prefix[0] and prefix[0][0] != "/" else []
    files += [file for file in folder.glob("*.toml") if str(file) in allocator.spec]
    for file in files:
        yield from (_with_neighbours(file), _with_neighbours(file.resolve()))
    if source.folder is not None:
        yield from (_whole(folder / source.folder), (folder / source.folder).resolve())
    if source.git is not None:
        yield folder / source.git


def settings_paths(settings: Settings) -> Iterator[Path]:
    yield from (_whole(choice.folder) for choice in settings.suite_choices if choice.folder)
    if settings.weights:
        yield Path(settings.weights)


def shipped_paths() -> list[Path]:
    return [PACKAGE, *map(data_folder, ("allocators", "exploits", "workloads"))]


def mount_options(mounts: Iterable[Mount]) -> list[str]:
    """One for each target, less those that a folder above already shows."""
    kept: list[Mount] = []
    for mount in sorted(mounts, key=lambda mount: (mount.target, not mount.is_writable)):
        is_shown = any(
            mount.target.is_relative_to(above.target)
            and above.source / mount.target.relative_to(above.target) == mount.source
            and above.is_writable >= mount.is_writable
            for above in kept
        )
        if not is_shown:
            kept.append(mount)
    return [word for mount in kept for word in ("--mount", mount.option())]
