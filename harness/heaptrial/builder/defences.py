"""Prepares a defence that is no preloaded library alone, and proves that it is in effect."""

from collections.abc import Callable
from pathlib import Path

from heaptrial.builder import symbols
from heaptrial.builder.cache import files_digest
from heaptrial.builder.compiler import compile_plain, compiler, helpers, loader_relay
from heaptrial.builder.system import ask
from heaptrial.builder.targets import building_for, current_build, emulator, library_known_to
from heaptrial.builder.trees import source_entries
from heaptrial.catalogue.recipe import Compile, Recipe
from heaptrial.errors import BuildError, InputError, UnavailableError
from heaptrial.model.arm import Arm, Target, Toolchain
from heaptrial.paths import NATIVE

LIBC = "libc.so.6"
_EMULATION_SLOWDOWN = 10
_SAMPLE = NATIVE / "sample.c"


def check_target(recipe: Recipe) -> None:
    target = current_build().target
    if recipe.memory_tagging and target is not Target.AARCH64:
        raise UnavailableError("it needs memory tagging", advice="add --target aarch64")
    if recipe.prefix and target:
        raise UnavailableError(f"its prefix cannot run under the emulator of {target}")


def _sample(toolchain: Toolchain | None) -> Path:
    target = current_build().target
    with building_for(target, toolchain):
        try:
            program = compile_plain([_SAMPLE])[_SAMPLE]
        except InputError as error:
            raise BuildError(
                "[compile] does not build a plain program", advice=str(error)
            ) from None
    if target and symbols.is_foreign_to(target, program):
        raise UnavailableError(f"[compile] names a compiler that does not build for {target}")
    return program


def toolchain_of(
    table: Compile, expand: Callable[[list[str]], list[str]], files: list[str]
) -> Toolchain:
    """`files` are those of the recipe's own that the table names."""
    paths = [Path(file) for file in files]
    contents = [
        file for path in paths for file in (source_entries(path) if path.is_dir() else [path])
    ]
    toolchain = Toolchain(
        cc=expand(table.cc),
        cxx=expand(table.cxx),
        flags=expand(table.flags),
        link_flags=expand(table.link_flags),
        symbol=table.symbol,
        digest=files_digest(filter(Path.is_file, contents)),
    )
    sample = _sample(toolchain)
    if table.symbol and not symbols.uses_symbol(sample, table.symbol):
        raise BuildError(f"not in effect: a program built by [compile] uses no {table.symbol}")
    if not table.symbol and symbols.loaded_parts(sample) == symbols.loaded_parts(_sample(None)):
        raise BuildError("not in effect: [compile] changes nothing in a program")
    if symbols.exports_malloc(sample):
        raise BuildError(
            "[compile] links malloc into the program itself, where no call can be observed",
            advice="link it as a shared library, as clang's -shared-libasan does",
        )
    return toolchain


def linked_allocator(toolchain: Toolchain | None) -> Path | None:
    """The library that gives this toolchain's programs their malloc, unless that is libc."""
    if toolchain is None:
        return None
    names = [name for name in symbols.needed_libraries(_sample(toolchain)) if name != LIBC]
    found = (library_known_to(toolchain.cc or compiler(), name) for name in names)
    return next((path for path in found if path and symbols.exports_malloc(path)), None)


def equipped(arm: Arm, recipe: Recipe, toolchain: Toolchain | None) -> Arm:
    target = current_build().target
    arm.tool, arm.slowdown, arm.report_status = recipe.tool, recipe.slowdown, recipe.report_status
    arm.toolchain, arm.target = toolchain, target
    if target:
        arm.emulator = emulator(target, recipe.memory_tagging)
        arm.slowdown *= _EMULATION_SLOWDOWN
        arm.helpers = {helper.name: str(helper) for helper in helpers()}
    elif toolchain and arm.relay:
        # A libc of its own may be older than the system's, and then loads only its compiler's work.
        bare = Toolchain(cc=toolchain.cc)
        arm.helpers = {helper.name: str(helper) for helper in helpers(bare)}
        arm.relay = str(loader_relay(bare))
        arm.files.append(arm.relay)
    arm.files += [*arm.emulator[:1], *arm.helpers.values()]
    if toolchain or target:
        arm.sample = str(_sample(toolchain))
        arm.files.append(arm.sample)
    if recipe.memory_tagging:
        preload = ["-E", f"LD_PRELOAD={arm.path}"]
        if ask(*arm.emulator, *preload, arm.sample, "tagged", env=arm.env).returncode:
            raise UnavailableError("not in effect: its malloc tags no pointer under this emulator")
    return arm
