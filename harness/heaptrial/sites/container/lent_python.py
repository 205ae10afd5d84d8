"""Lends the host's Python to a container, whose own may be missing or too old.

It comes with the host's loader and libraries, under a folder of their own, so it runs on any
image. Nothing that it starts inherits them.
"""

import re
import shlex
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from heaptrial.builder.cache import cached
from heaptrial.errors import UnavailableError
from heaptrial.paths import PACKAGE
from heaptrial.sites.container.mounts import Mount

HOST = Path("/.host")
PYTHON = HOST / "python"


@dataclass(frozen=True)
class _Installation:
    loader: Path
    program: Path
    libraries: list[Path]
    standard_library: Path
    packages: list[Path]


def _inside(path: Path) -> Path:
    return HOST / path.relative_to("/")


def _installation() -> _Installation:
    maps = Path("/proc/self/maps").read_text("utf-8", "surrogateescape")
    mapped = [Path(path) for path in dict.fromkeys(re.findall(r"(?m) (/.*\.so[.\d]*)$", maps))]
    loader = next((path for path in mapped if path.name.startswith(("ld-", "ld64"))), None)
    if loader is None:
        raise UnavailableError("--container needs a dynamically linked Python on the host")
    standard_library = Path(sysconfig.get_path("stdlib"))
    packages = [Path(p) for p in sys.path if Path(p).name in ("site-packages", "dist-packages")]
    # Another Python of the same version may keep its own libpython beside libc.
    shared = sorted(mapped, key=lambda path: not path.name.startswith("libpython"))
    folders = [
        path.parent
        for path in shared
        if not any(path.is_relative_to(place.resolve()) for place in (standard_library, *packages))
    ]
    return _Installation(
        loader=loader,
        program=Path("/proc/self/exe").resolve(),
        libraries=list(dict.fromkeys([*folders, standard_library.parent])),
        standard_library=standard_library,
        packages=[path for path in packages if path.is_dir()],
    )


def _script(python: _Installation) -> str:
    def listed(folders: list[Path]) -> str:
        return ":".join(str(_inside(folder)) for folder in folders)

    variables = {
        "PYTHONHOME": str(_inside(python.standard_library.parent.parent)),
        "PYTHONPATH": f"{PACKAGE.parent}:{listed([python.standard_library, *python.packages])}",
    }
    argv = [str(_inside(python.loader)), "--library-path", listed(python.libraries)]
    argv += [str(_inside(python.program)), "-S", "-B", "-X", "utf8"]
    exports = "".join(f"export {key}={shlex.quote(value)}\n" for key, value in variables.items())
    # The shell stays, as the process that reaps orphans: Podman's --init needs a further package.
    return f'#!/bin/sh\n{exports}{shlex.join(argv)} "$@"\nexit $?\n'


def python_mounts() -> set[Mount]:
    """With these, PYTHON starts it."""
    python = _installation()
    script = _script(python)

    def make(folder: Path) -> None:
        (folder / PYTHON.name).write_text(script, "utf-8", "surrogateescape")
        (folder / PYTHON.name).chmod(0o755)

    lent = [python.program, *python.libraries, python.standard_library, *python.packages]
    starter = Mount(PYTHON, cached("programs", "lent-python", script, make) / PYTHON.name)
    return {starter, *(Mount(_inside(path), path.resolve()) for path in lent)}
