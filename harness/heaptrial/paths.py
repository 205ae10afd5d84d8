"""Where the shipped data and the user's cache are."""

import os
from pathlib import Path

from heaptrial.errors import HeaptrialError

PACKAGE = Path(__file__).resolve().parent
NATIVE = PACKAGE / "native"


def data_folder(name: str) -> Path:
    """A wheel carries the data inside the package; a checkout keeps it at the top."""
    packaged = PACKAGE / name
    return packaged if packaged.is_dir() else PACKAGE.parent.parent / name


def cache_folder() -> Path:
    from platformdirs import user_cache_path

    chosen = os.environ.get("HEAPTRIAL_CACHE")
    if not (chosen or os.environ.get("XDG_CACHE_HOME") or user_path("~").is_absolute()):
        raise HeaptrialError("there is no home for the cache", advice="set HOME or HEAPTRIAL_CACHE")
    return user_path(chosen).absolute() if chosen else user_cache_path("heaptrial")


def user_path(text: str) -> Path:
    """A path as a user typed it, which may begin with `~`."""
    return Path(os.path.expanduser(text))  # noqa: PTH111 - Path's raises for an unknown user
