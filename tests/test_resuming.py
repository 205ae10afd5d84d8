"""No run mixes two versions of a program, two writers, or an hour of hangs."""

import fcntl
from pathlib import Path

import pytest

from heaptrial.catalogue.settings import Settings
from heaptrial.errors import HeaptrialError, InputError
from heaptrial.progress import Progress
from heaptrial.sites.choice import run
from support import TESTS, begun, compile_c, measured, stored_trials

MAIN = "int work(void); int main(void) { return work(); }"


def build(version):
    compile_c("libwork.so", f"int work(void) {{ return {version} * 0; }}", "-shared", "-g3")
    compile_c("program", MAIN, "-L.", "-lwork", "-Wl,-rpath,$ORIGIN")
    Path("script.sh").write_text("./program")


def cut_short(command):
    measured("out", allocators=["glibc"], command=command, trials=3)
    lines = Path("out/trials.jsonl").read_text().splitlines(keepends=True)
    Path("out/trials.jsonl").write_text("".join(lines[:-1]))


@pytest.mark.parametrize(
    ("command", "changed"),
    [
        (["./program"], "program"),
        (["./program"], "libwork.so"),
        (["nice", "./program"], "program"),
        (["sh", "script.sh"], "script.sh"),
    ],
)
def test_a_run_is_not_resumed_with_a_program_that_was_rebuilt(command, changed):
    build(1)
    cut_short(command)
    with Path(changed).open("ab") as file:
        file.write(b"\n")
    with pytest.raises(InputError, match=f"cannot resume: .*/{changed} has changed"):
        run(Settings(out="out"), Progress(), resume=True)


def test_a_file_that_the_command_writes_may_change():
    Path("log").touch()
    cut_short(["sh", "-c", "date +%N >$0", "log"])
    assert run(Settings(out="out"), Progress(), resume=True).summary.is_whole


def test_a_program_that_changes_during_a_run_gets_no_report():
    Path("script.sh").write_text(":")

    class Editor(Progress):
        def begin(self, stage, trials):
            if stage == "timing":
                Path("script.sh").write_text(": again")

    with pytest.raises(HeaptrialError, match=r"script\.sh changed during the run"):
        run(Settings(allocators=["glibc"], command=["sh", "script.sh"], trials=2), Editor())


def test_a_shard_writes_nothing_into_a_folder_that_another_holds():
    Path("out").mkdir()
    with Path("out/trials.jsonl").open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        with pytest.raises(InputError, match="in use by another run"):
            begun(Settings(allocators=["glibc"], only=["abi/free-null"], shard="1/2", out="out"))
    assert [path.name for path in Path("out").iterdir()] == ["trials.jsonl"]


def test_an_allocator_that_hangs_everywhere_is_given_up():
    toy = (TESTS / "allocators/toy.c").read_text().replace("void free(", "void toy_free(")
    hanging = "int pause(void); void free(void *p) { static int n; if (p && n++) pause(); }"
    compile_c("libhang.so", toy + hanging, "-shared", "-fPIC", "-fno-builtin")
    Path("mine").mkdir()
    Path("mine/a.c").write_text(
        '/* heaptrial\nsummary = ""\ncwe = 1\nsizes = "standard"\ntimeout_s = 0.1\n*/\n'
        '#include "case.h"\n'
        "void run_case(void) { free(malloc(1)); mark_bad_call(); free(malloc(1)); }\n"
    )
    summary = measured("out", allocators=["./libhang.so"], suites=["mine=mine"])
    assert [(row.allocator, row.subject, row.reason) for row in summary.failures[:1]] == [
        ("hang", "start-up", "given up, since it hung in 5 of 5 programs that misuse nothing")
    ]
    assert sum(trial["allocator"] == "hang" for trial in stored_trials("out")) == 6
    assert summary.missing_trials == 0
