"""redoubt-bounds: what its compiled checks stop, what they let run, and its directory."""

import signal
import subprocess
from functools import cache
from pathlib import Path

import pytest

from heaptrial.builder.allocators import build_allocator
from heaptrial.catalogue.specs import resolve
from heaptrial.progress import Progress
from support import REPOSITORY, TESTS, measured, require_tool

SOURCES = TESTS / "redoubt_bounds"
READS = [
    *("read_byte", "read_word", "read_in_loop", "read_by_value"),
    *("read_by_memcmp", "read_by_memcpy", "read_gathered"),
]
WRITES = [
    *("write_byte", "write_atomically", "write_by_memset", "write_downwards", "write_chosen"),
    *("write_from_inside", "write_from_the_end", "write_after_hops", "write_after_a_throw"),
    "write_masked",
]
ESCAPES = [
    *("escape_by_call", "escape_by_return", "escape_by_store"),
    *("escape_as_integer", "escape_in_vector"),
]
VALID = [
    *("valid_detour", "valid_field_after_a_call", "valid_copy_of_nothing", "valid_exempt"),
    *("valid_outside_the_heap", "valid_growth_in_place", "valid_old_pointer"),
]
SIZES = [50, 64, 5000, 100_000, 300_000]
LEVELS = ["-O0", "-O2"]


@pytest.fixture(scope="module")
def compile_with(tmp_path_factory):
    """Builds sources as the manual says, and links them with an object that has no checks."""
    require_tool("clang-19")
    require_tool("llvm-config-19")
    folder = Path(build_allocator(resolve("redoubt-bounds"), Progress()).path).parent
    out = tmp_path_factory.mktemp("bounds")

    @cache
    def build(mode, *words):
        program = out / str(build.cache_info().currsize)
        clang = [folder / "clang", f"--config={folder}/{mode}.cfg", "-fverify-intermediate-code"]
        subprocess.run([*clang, *words, "-w", "-rdynamic", "-o", program], check=True)
        return program

    return build


@pytest.fixture(scope="module")
def shapes(compile_with, tmp_path_factory):
    plain = tmp_path_factory.mktemp("plain") / "plain.o"
    subprocess.run(["cc", "-O0", "-c", SOURCES / "plain.c", "-o", plain], check=True)
    sources = [SOURCES / name for name in ("shapes.c", "lanes.ll", "throwing.cc")]
    return lambda mode, *flags: compile_with(mode, *flags, *sources, plain, "-lstdc++")


def complaint(*argv):
    """What redoubt said as it stopped the program, or None if the program ran to its end."""
    finished = subprocess.run(list(map(str, argv)), capture_output=True, text=True, timeout=300)
    if finished.returncode == 0:
        return None
    assert finished.returncode == -signal.SIGABRT, finished
    return finished.stderr.removeprefix("redoubt: ").rpartition(" at 0x")[0]


def expected_complaint(shape):
    if shape in ESCAPES:
        return "a pointer escapes from the bounds of its block"
    return f"{'read' if shape in READS else 'write'} outside the bounds of the block"


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("shape", READS + WRITES + ESCAPES)
def test_a_block_can_be_used_to_its_last_byte_and_no_further(shapes, shape, level):
    program = shapes("all", level)
    for size in SIZES:
        assert complaint(program, shape, size, size - 1) is None
        for reach in (size, -1, size + 640, -640):
            assert complaint(program, shape, size, reach) == expected_complaint(shape), (
                size,
                reach,
            )


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("shape", ["fields_together", "fields_apart"])
def test_a_check_that_stands_for_several_covers_the_farthest(shapes, shape, level):
    assert complaint(shapes("all", level), shape, 64, 0) is None
    assert complaint(shapes("all", level), shape, 63, 0) == expected_complaint("read_byte")


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("shape", VALID)
def test_valid_code_that_looks_wrong_runs(shapes, shape, level):
    for size in (50, 300_001):
        assert complaint(shapes("all", level), shape, size, 3) is None


def test_a_pointer_to_a_freed_block_has_no_bounds(shapes):
    stopped = complaint(shapes("all", "-O2"), "freed", 50, 3)
    assert stopped == "read through a pointer to no live block"


def test_the_writes_mode_checks_writes_and_escapes_alone(shapes):
    program = shapes("writes", "-O2")
    for shape in WRITES + ESCAPES:
        assert complaint(program, shape, 50, 49) is None
        assert complaint(program, shape, 50, 50) == expected_complaint(shape)
    for shape in ("read_byte", "read_word", "read_in_loop", "read_gathered"):
        assert complaint(program, shape, 50, 50) is None


@pytest.mark.parametrize("flags", [["-fno-pic", "-no-pie"], ["-flto"]], ids=" ".join)
def test_checks_survive_other_ways_of_linking(compile_with, flags):
    program = compile_with("all", "-O2", *flags, SOURCES / "shapes.c", SOURCES / "plain.c")
    assert complaint(program, "write_byte", 50, 49) is None
    assert complaint(program, "write_byte", 50, 50) == expected_complaint("write_byte")


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_directory_gives_exact_bounds_while_threads_allocate(compile_with, seed):
    include = f"-I{REPOSITORY}/allocators/redoubt/bounds"
    program = compile_with("all", "-O2", "-fno-builtin", include, SOURCES / "directory.c")
    assert complaint(program, seed) is None


def test_the_recipe_stops_reads_and_jumps_that_an_allocator_cannot_see(tmp_path):
    require_tool("llvm-config-19")
    cases = ["over-read/load-1/50", "over-read/skip/4096", "overflow/skip-64/4096"]
    summary = measured(tmp_path / "out", allocators=["redoubt-bounds"], only=cases, trials=2)
    detected = {(row.allocator, row.case) for row in summary.security if row.verdict == "detected"}
    assert detected == {("redoubt-bounds", case) for case in cases}
