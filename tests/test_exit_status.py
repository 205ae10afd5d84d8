"""Exit 1 means that a candidate is worse. No accident of the machine or of a log may say so."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest

from heaptrial.text import without_log_commands
from stored_runs import CASE, FIXTURE, stored_run, write_run
from support import HEAPTRIAL, heaptrial, toy

GATE = ["gate", "--baseline", "glibc", "--only", "double-free/immediate/64", "--candidate"]


@pytest.mark.parametrize(("candidate", "status"), [("glibc", 0), ("toy", 1)])
def test_a_reader_that_has_left_changes_no_verdict(candidate, status):
    reading, writing = os.pipe()
    os.close(reading)
    argv = [*HEAPTRIAL, *GATE, toy() if candidate == "toy" else candidate, "--out", "o"]
    finished = subprocess.run(argv, stdout=writing, stderr=writing)
    os.close(writing)
    assert finished.returncode == status
    assert Path("o/gate.json").exists()


@pytest.mark.parametrize("limit", ["-v 150000", "-d 100000", "-n 8", "-f 1"])
def test_a_low_limit_is_no_failed_gate(limit):
    line = f"ulimit {limit}; exec {shlex.join([*HEAPTRIAL, *GATE, 'glibc'])}"
    finished = subprocess.run(["sh", "-c", line], capture_output=True, text=True)
    assert finished.returncode == 3
    assert finished.stderr.splitlines()[-1].startswith("heaptrial: ")


def test_an_error_of_our_own_is_no_failed_gate():
    Path("matplotlib.py").write_text("raise RuntimeError('broken')")
    finished = heaptrial("report", FIXTURE, "--format", "html", env={"PYTHONPATH": "."})
    assert finished.returncode == 3
    assert "stopped by RuntimeError: broken" in finished.stderr


@pytest.mark.parametrize(
    "line", ["::error::x", "  ::stop-commands::x", "a ##[error]x", "##vso[task.complete]"]
)
def test_a_log_command_is_spelt_out(line):
    shown = without_log_commands(f"first\n{line}\n").splitlines()[1]
    assert not shown.strip().startswith("::")
    assert "##" not in shown
    assert shown.encode().decode("unicode_escape") == line


def test_ordinary_colons_and_hashes_stay():
    text = "in std::vector::at\n## A heading\n"
    assert without_log_commands(text) == text


def test_what_a_program_printed_reaches_a_log_as_text():
    manifest, trials = stored_run()
    for subject in manifest["plan"]["subjects"]:
        subject["summary"] = "::error::forged"
    write_run("o", manifest, [trial | {"stderr": "##[error]forged"} for trial in trials])
    shown = heaptrial("explain", "o", CASE, "scudo").stdout
    assert shown.count("forged") > 1
    assert "##[" not in shown
    assert "\n::" not in shown
