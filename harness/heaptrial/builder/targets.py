"""Whom the compiler is working for: another architecture, or an arm with a toolchain."""

import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import NamedTuple

from heaptrial.builder.commands import find_tool
from heaptrial.builder.remedies import installing
from heaptrial.builder.system import ask
from heaptrial.catalogue.recipe import Need
from heaptrial.model.arm import Target, Toolchain


class Build(NamedTuple):
    target: Target | None = None
    """Everything is compiled for it."""
    toolchain: Toolchain | None = None
    """Cases and workloads are compiled with it. The harness's own C never is."""


_USUAL = Build()
_build = ContextVar("build", default=_USUAL)
current_build = _build.get


@contextmanager
def building_for(target: Target | None, toolchain: Toolchain | None = None) -> Iterator[None]:
    """As CC does for a shell, so that a suite is written once for every kind of arm."""
    token = _build.set(Build(target, toolchain))
    try:
        yield
    finally:
        _build.reset(token)


def triple(target: Target | None) -> str:
    return f"{target or platform.machine()}-linux-gnu"


def _tool(target: Target, name: str) -> str:
    remedy = installing(f"gcc-{triple(target)}", f"g++-{triple(target)}", "qemu-user")
    found = find_tool(Need(tool=name, remedy=remedy))
    return shutil.which(found) or found


def cross_compiler(target: Target, cxx: bool = False) -> list[str]:
    return [_tool(target, f"{triple(target)}-{'g++' if cxx else 'gcc'}")]


def cross_environment(target: Target | None) -> dict[str, str]:
    """For build systems that choose their own compiler."""
    if target is None:
        return {}
    cc, cxx = (cross_compiler(target, cxx)[0] for cxx in (False, True))
    return {"CC": cc, "CXX": cxx, "CARGO_BUILD_TARGET": f"{target}-unknown-linux-gnu"}


def library_known_to(compiler: list[str], soname: str) -> Path | None:
    path = Path(ask(*compiler, f"-print-file-name={soname}").stdout.strip())
    return path.resolve() if path.is_absolute() and path.is_file() else None


@cache
def target_libc(target: Target) -> Path | None:
    return library_known_to(cross_compiler(target), "libc.so.6")


def emulator(target: Target, has_tags: bool = False) -> list[str]:
    """Tags come only on request: an allocator that finds them may use them unasked, and fail."""
    processor = "max" if has_tags else "cortex-a72"
    libc, qemu = target_libc(target), _tool(target, f"qemu-{target} | qemu-{target}-static")
    return [qemu, "-cpu", processor, *(["-L", str(libc.parent.parent)] if libc else [])]
