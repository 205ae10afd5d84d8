"""The C library that programs started from here will use.

In a container heaptrial runs on the host's Python and the host's libc, so this process's own
libc says nothing. Other programs are asked instead.
"""

import re
import subprocess
from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path

_BARE = {"PATH": "/usr/bin:/bin"}


def ask(*argv: str, env: Mapping[str, str] | None = None) -> subprocess.CompletedProcess[str]:
    """Runs a program for its answer. One that is missing or silent for a minute has failed."""
    run = partial(subprocess.run, stdin=subprocess.DEVNULL, capture_output=True, env=env)
    try:
        return run(argv, encoding="utf-8", errors="surrogateescape", timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        return subprocess.CompletedProcess(argv, 1, "", str(error))


def mapped_libc(maps: str) -> Path | None:
    """The libc in the text of a /proc/PID/maps file."""
    match = re.search(r"(?m) (/.*/libc(\.so[.\d]*|-[\d.]+\.so))$", maps)
    return Path(match[1]) if match else None


@cache
def system_libc() -> Path | None:
    own_maps = Path("/proc/self/maps").read_text("utf-8", "surrogateescape")
    return mapped_libc(ask("cat", "/proc/self/maps", env=_BARE).stdout or own_maps)


@cache
def glibc_version() -> str:
    libc = system_libc()
    match = (
        re.search(r"release version (\d+\.\d+)", ask(str(libc), env=_BARE).stdout) if libc else None
    )
    return match[1] if match else "unknown"
