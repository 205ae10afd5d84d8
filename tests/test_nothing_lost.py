"""An interrupted run keeps its trials, leaves no child, and can be finished."""

import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support import (
    HEAPTRIAL,
    assert_refused,
    heaptrial,
    key_of,
    stored_summary,
    stored_trials,
    toy,
    wait_until,
)

# Records its own id and a detached child's, and blocks on its fourth run while `hold` exists.
SCRIPT = """
echo >> runs
if [ -e hold ] && [ $(wc -l < runs) = 4 ]; then
    setsid sleep 600 & echo $$ $! > pids.new; mv pids.new pids; wait
fi
"""
SMALL = ["run", "--suite=probes", "--only=double-free/immediate/64", "--out=out"]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_ended_run_leaves_no_child_and_resumes_without_repeats(ending):
    Path("hold").touch()
    process = subprocess.Popen(
        [*HEAPTRIAL, "bench", "-a", "glibc", "--trials=5", "--out=out", "--", "sh", "-c", SCRIPT],
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    wait_until(Path("pids").exists)
    os.killpg(process.pid, ending)
    assert b"Traceback" not in process.communicate(timeout=60)[1]
    wait_until(lambda: not any(map(is_running, Path("pids").read_text().split())))
    before = stored_trials("out")
    assert sum(trial["role"] == "run" for trial in before) == 2

    assert heaptrial("run", "--resume", "--out=out").returncode == 0
    assert stored_trials("out")[: len(before)] == before
    assert len(Path("runs").read_text()) == 7, "a warm-up, five rounds, and the one cut short"
    assert {row["rounds"] for row in stored_summary("out")["benchmarks"]} == {5}


def test_a_full_disk_keeps_whole_trials_and_resumes():
    assert heaptrial(*SMALL[:-1], "-a", "glibc", "--trials=1").returncode == 0  # fills the cache
    full = subprocess.run(
        [*HEAPTRIAL, *SMALL, "-a", "glibc", "--trials=200"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000)),
        capture_output=True,
        text=True,
    )
    assert_refused(full, "cannot write", "--resume", status=3)
    assert 10 < len(stored_trials("out")) < 200
    with Path("out/trials.jsonl").open("a") as file:
        file.write('{"suite":"pro')
    assert heaptrial("run", "--resume", "--out=out").returncode == 0
    keys = [key_of(trial) for trial in stored_trials("out")]
    assert len(keys) == len(set(keys))
    assert stored_summary("out")["security"][0]["outcomes"] == {"detected": 200}


def test_results_are_not_overwritten_and_a_changed_run_is_not_resumed():
    shutil.copy(toy(), "libmine.so")
    command = [*SMALL, "-a", "./libmine.so", "--trials=1"]
    assert heaptrial(*command).returncode == 0
    before = Path("out/trials.jsonl").read_bytes()
    assert_refused(heaptrial(*command), "already holds results")
    assert heaptrial(*command, "--resume").returncode == 0
    assert_refused(heaptrial(*command, "--resume", "--trials=2"), "began with trials = 1")
    shutil.copy(toy("ON_DOUBLE_FREE=ABORT"), "libmine.so")
    assert_refused(heaptrial(*command, "--resume"), "library of mine has changed")
    assert Path("out/trials.jsonl").read_bytes() == before
