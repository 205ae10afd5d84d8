"""What is measured is what the user has now."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from heaptrial.builder.allocators import build_allocator
from heaptrial.builder.cache import cached
from heaptrial.builder.compiler import compile_file
from heaptrial.builder.trees import copy_sources, tree_digest
from heaptrial.catalogue.specs import resolve
from heaptrial.errors import HeaptrialError
from heaptrial.paths import cache_folder
from heaptrial.progress import Progress
from support import HEAPTRIAL, wait_until

MAKEFILE = "lib.so: a.o\n\tcc -shared a.o -o $@\na.o: a.c\n\tcc -fPIC $(D) -c a.c\n"
SOURCE = "void *malloc(unsigned long n) { return (void *)(n + GUARD); }\n"


@pytest.fixture(autouse=True)
def _own_cache(monkeypatch):
    monkeypatch.setenv("HEAPTRIAL_CACHE", "cache")


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def recipe(build):
    return (
        f'source.folder = "src"\nlibrary = "lib.so"\nbuild = [{build}]\n'
        '[switches.guard]\non = ["D=-DGUARD=1"]\noff = ["D=-DGUARD=0"]\n'
    )


@pytest.mark.parametrize(
    "build", ['["make", "{switches}"]', '["sh", "-c", "test -f lib.so || make {switches}"]']
)
def test_switches_work_in_a_folder_that_was_already_built(build):
    write({"src/Makefile": MAKEFILE, "src/a.c": SOURCE, "r.toml": recipe(build)})
    subprocess.run(["make", "-sC", "src", "D=-DGUARD=1"], check=True)
    before = tree_digest(Path("src"))
    on, off = (build_allocator(resolve(s), Progress()) for s in ("r.toml", "r.toml:no-guard"))
    assert on.sha256 != off.sha256
    assert tree_digest(Path("src")) == before


def test_a_copy_keeps_every_source_and_no_build_tree():
    kept = ["src/target/x86.c", "Cargo.toml", "CMakeLists.txt", "build/make.sh"]
    dropped = ["target/a.o", "out/CMakeCache.txt", "CMakeCache.txt", ".venv/pyvenv.cfg", ".git/a"]
    write({f"tree/{name}": "" for name in kept + dropped})
    Path("tree/empty").mkdir()
    copy_sources(Path("tree").absolute(), Path("copy"))
    files = {str(path.relative_to("copy")) for path in Path("copy").rglob("*") if path.is_file()}
    assert files == set(kept)
    assert Path("copy/empty").is_dir()


@pytest.mark.parametrize("header", ["../common.h", "inner/deep.hpp", "an odd $#.inc"])
def test_an_edit_to_any_included_file_is_compiled(header):
    write({"cases/a.c": f'#include "{header}"\nint main(void) {{ return STATUS; }}'})
    programs = []
    for status in (4, 5, 4):
        write({f"cases/{header}": f"#define STATUS {status}\n"})
        programs.append(compile_file("a", [Path("cases/a.c")], []))
        assert subprocess.run(programs[-1]).returncode == status
    assert programs[0] == programs[2] != programs[1]


def overwrite_unseen(file):
    times = file.stat()
    file.write_text("WHOLE")
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))


@pytest.mark.parametrize(
    "damage",
    [
        Path.unlink,
        lambda file: file.write_text(""),
        overwrite_unseen,
        lambda file: shutil.rmtree(file.parent),
        lambda file: (file.parent.parent / ".complete").write_text("[1"),
    ],
)
def test_a_damaged_entry_is_built_again(damage):
    made = []

    def entry():
        return cached("k", "n", 1, lambda at: made.append(write({at / "in/file": "whole"})))

    file = entry() / "in/file"
    os.utime(file, (1, 1))
    assert (entry(), len(made)) == (file.parent.parent, 1)
    damage(file)
    assert ((entry() / "in/file").read_text(), len(made)) == ("whole", 2)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_a_build_dies_with_the_harness(ending):
    note = Path("pid").absolute()
    step = f'["sh", "-c", "sh -c \'echo $$ >{note}; exec sleep 300\' & wait"]'
    write({"src/a.c": "", "r.toml": recipe(step)})
    with subprocess.Popen([*HEAPTRIAL, "build", "r.toml"], stderr=subprocess.DEVNULL) as harness:
        wait_until(lambda: note.exists() and note.read_text().endswith("\n"))
        step_folder = Path("/proc", note.read_text().strip(), "cwd")
        assert step_folder.exists()
        harness.send_signal(ending)
    wait_until(lambda: not step_folder.exists())


def test_a_user_without_a_home_is_told_so(monkeypatch):
    for name in ("HOME", "HEAPTRIAL_CACHE", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(os, "getuid", lambda: 54321)
    with pytest.raises(HeaptrialError, match="set HOME or HEAPTRIAL_CACHE"):
        cache_folder()
