"""Compiles the harness's own C, the cases and the workloads into the cache."""

import os
import platform
import shlex
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from heaptrial.builder.cache import cached, files_digest
from heaptrial.builder.commands import run_step, tool_banner
from heaptrial.builder.headers import as_input, included_files
from heaptrial.builder.remedies import installing
from heaptrial.builder.system import glibc_version
from heaptrial.builder.targets import cross_compiler, current_build
from heaptrial.catalogue.files import is_cxx
from heaptrial.catalogue.names import as_name
from heaptrial.errors import BuildError, InputError, UnavailableError
from heaptrial.model.arm import Toolchain
from heaptrial.paths import NATIVE, data_folder

# No optimiser may remove the misuse, and no check of the compiler's may take the credit.
CASE_FLAGS = ("-O0", "-g1", "-fno-builtin", "-U_FORTIFY_SOURCE", "-fno-stack-protector", "-fPIE")
CASE_RUNTIME_FLAGS = ("-O2", *CASE_FLAGS[1:])
# Ubuntu's compiler fortifies at -O2 unasked, which would change the calls that are timed.
WORKLOAD_FLAGS = ("-O2", "-fno-builtin", "-U_FORTIFY_SOURCE", "-fPIE")
# These follow a recipe's flags. The optimiser must not know what malloc and free do, nor see into
# the runtime, where the marked misuse is.
_KEEP_THE_MISUSE = ("-fno-builtin", "-fno-lto")
_CXX_FLAGS = ("-std=gnu++17", "-fsized-deallocation")
_LINK_PROGRAM = ("-pie", "-pthread", "-Wl,--as-needed", "-ldl", "-lm")
_PRELOAD_FLAGS = (
    "-O2",
    "-shared",
    "-fPIC",
    "-fno-builtin",
    "-U_FORTIFY_SOURCE",
    "-fno-stack-protector",
    "-pthread",
)
_OBSERVER_FLAGS = ("-fexceptions", "-fvisibility=hidden", "-static-libgcc")

Input = TypeVar("Input")
Built = TypeVar("Built")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0))


def compiler(cxx: bool = False) -> list[str]:
    if target := current_build().target:
        return cross_compiler(target, cxx)
    variable, usual = ("CXX", "c++") if cxx else ("CC", "cc")
    command = shlex.split(os.environ.get(variable, "")) or [usual]
    if not tool_banner(*command):
        raise UnavailableError(
            f"the compiler '{command[0]}' does not run",
            advice=f"{installing('build-essential')}, or set {variable}",
        )
    return command


def compiler_identity(cxx: bool = False) -> list[str]:
    """All that makes one compiler's output differ from another's, for keys in the cache."""
    command = compiler(cxx)
    return [
        *command,
        tool_banner(*command),
        platform.machine(),
        glibc_version(),
    ]


def _toolchain_compiler(toolchain: Toolchain, cxx: bool) -> list[str]:
    command = (toolchain.cxx if cxx else toolchain.cc) or compiler(cxx)
    if not tool_banner(*command):
        raise UnavailableError(f"[compile] names the compiler '{command[0]}', which does not run")
    return command


def compile_file(
    name: str,
    sources: Sequence[Path],
    flags: Sequence[str],
    include: Sequence[Path] = (),
    link: Sequence[str] = (),
    toolchain: Toolchain | None = None,
    has_own_headers: bool = True,
) -> Path:
    """Builds one output. It is rebuilt when a source, or a file that one includes, changes."""
    cxx = any(map(is_cxx, sources))
    flags = [*flags, *(_CXX_FLAGS if cxx else ())]
    command = _toolchain_compiler(toolchain, cxx) if toolchain else compiler(cxx)
    if toolchain:
        flags += [*toolchain.flags, *_KEEP_THE_MISUSE]
    folders = {*include, *(source.parent for source in sources)}
    preprocess = [*command, *flags, *(f"-I{path.absolute()}" for path in include)]
    contents = [
        included_files(preprocess, source)
        if has_own_headers and source.suffix != ".o"
        else files_digest([source])
        for source in sources
    ]

    def make(folder: Path) -> None:
        inputs = [word for source in sources for word in as_input(source)]
        # Debugging data must not make a program differ from one checkout to the next.
        maps = [f"-fdebug-prefix-map={path.absolute()}=." for path in (folder, *sorted(folders))]
        argv = [*preprocess, *maps, *inputs, *link, "-o", f"./{name}"]
        run_step(f"compiling {sources[0]}", argv, folder, folder / "build.log")

    key = [compiler_identity(cxx), flags, list(link), contents]
    if toolchain:
        key.append([*command, tool_banner(*command), toolchain.digest])
    return cached("programs", name, key, make) / name


def _compile_program(source: Path, flags: Sequence[str], include: list[Path], *more: Path) -> Path:
    if not source.is_file():
        raise InputError(f"{source}: no such source file")
    toolchain = current_build().toolchain
    link = [*_LINK_PROGRAM, *(toolchain.link_flags if toolchain else ())]
    try:
        return compile_file(as_name(source.stem), [source, *more], flags, include, link, toolchain)
    except BuildError as error:
        raise InputError(str(error)) from None


def case_runtime() -> Path:
    """The marks and helpers, as one object that every case links."""
    sources = sorted((data_folder("exploits") / "runtime").glob("*.c"))
    flags = [*CASE_RUNTIME_FLAGS, "-r", "-nostdlib"]
    return compile_file("runtime.o", sources, flags, [NATIVE], (), current_build().toolchain)


def compile_cases(sources: Iterable[Path]) -> dict[Path, Path]:
    include, runtime = [data_folder("exploits") / "runtime", NATIVE], case_runtime()
    return compile_all(lambda path: _compile_program(path, CASE_FLAGS, include, runtime), sources)


def compile_plain(sources: Iterable[Path]) -> dict[Path, Path]:
    """ABI checks and property probes. Their runtime is all in headers."""
    include = [data_folder("exploits") / "abi"]
    return compile_all(lambda path: _compile_program(path, CASE_FLAGS, include), sources)


def compile_workloads(sources: Iterable[Path]) -> dict[Path, Path]:
    include = [data_folder("workloads") / "runtime"]
    return compile_all(lambda path: _compile_program(path, WORKLOAD_FLAGS, include), sources)


def side_by_side(build: Callable[[Input], Built], inputs: Iterable[Input]) -> list[Built]:
    """Builds on every core, and keeps the order."""
    pool = ThreadPoolExecutor(usable_cores())
    try:
        started = [pool.submit(copy_context().run, build, one) for one in inputs]
        return [one.result() for one in started]
    finally:
        pool.shutdown(cancel_futures=True)


def compile_all(build: Callable[[Path], Path], sources: Iterable[Path]) -> dict[Path, Path]:
    """Maps each source to its program."""
    unique = list(dict.fromkeys(sources))
    return dict(zip(unique, side_by_side(build, unique), strict=True))


@dataclass(frozen=True)
class Tools:
    launcher: Path
    observer: Path
    witness: Path
    tally: Path


def _sources_in(folder: str) -> list[Path]:
    return sorted((NATIVE / folder).glob("*.c"))


def helpers(toolchain: Toolchain | None = None) -> list[Path]:
    """The observer, the witness and the tally, which are preloaded ahead of an allocator."""
    sources, flags = _sources_in("observer"), [*_PRELOAD_FLAGS, *_OBSERVER_FLAGS]
    return [
        compile_file("observer.so", sources, flags, [NATIVE], ["-ldl"], toolchain),
        compile_preload(NATIVE / "witness.c", toolchain=toolchain),
        compile_preload(NATIVE / "tally.c", "-fexceptions", toolchain=toolchain),
    ]


def native_tools() -> Tools:
    return Tools(compile_file("launcher", _sources_in("launcher"), ["-O2"], [NATIVE]), *helpers())


def compile_preload(source: Path, *flags: str, toolchain: Toolchain | None = None) -> Path:
    name = f"{as_name(source.stem)}.so"
    return compile_file(name, [source], [*_PRELOAD_FLAGS, *flags], (), ["-ldl"], toolchain)


def loader_relay(toolchain: Toolchain | None = None) -> Path:
    flags = [*_PRELOAD_FLAGS, "-Wl,-z,initfirst"]
    return compile_file("relay.so", [NATIVE / "relay.c"], flags, toolchain=toolchain)


_STANDALONE_FLAGS = ("-w", "-fno-builtin", "-pthread")
_STANDALONE_CXX_FLAGS = ("-std=c++17", "-fsized-deallocation")


def build_command(file: str) -> list[str]:
    return [
        *(["c++", *_STANDALONE_CXX_FLAGS] if file.endswith(".cc") else ["cc"]),
        *_STANDALONE_FLAGS,
        file,
    ]


def suffix_of(source: str) -> str:
    return ".cc" if "#include <new>" in source else ".c"


def compile_standalone(source: str) -> Path:
    with TemporaryDirectory() as folder:
        file = Path(folder, f"finding{suffix_of(source)}")
        file.write_text(source)
        toolchain = current_build().toolchain
        link = toolchain.link_flags if toolchain else ()
        return compile_file(
            "finding", [file], _STANDALONE_FLAGS, (), link, toolchain, has_own_headers=False
        )


@lru_cache(maxsize=8)
def compile_written_case(source: str) -> Path:
    with TemporaryDirectory() as folder:
        file = Path(folder, "finding.c")
        file.write_text(source)
        return compile_cases([file])[file]
