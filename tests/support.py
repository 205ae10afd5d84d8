"""Helpers that tests share."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from pydantic import TypeAdapter

import loaded_command
from heaptrial.builder.compiler import compile_file
from heaptrial.catalogue.settings import Settings
from heaptrial.execute.pool import LocalPool
from heaptrial.model import Key, Trial
from heaptrial.pipeline.measure import measure
from heaptrial.pipeline.run import begin_run
from heaptrial.progress import Progress
from heaptrial.sites.choice import LocalSite
from heaptrial.summary.summarise import summarise

TESTS = Path(__file__).parent
REPOSITORY = TESTS.parent
HEAPTRIAL = [sys.executable, "-m", "heaptrial"]
_TRIAL = TypeAdapter(Trial)


def small_allocator(name, *defines):
    """Builds tests/allocators/NAME.c with -D for each define, and returns the library."""
    flags = ["-O1", "-shared", "-fPIC", "-fno-builtin", *(f"-D{define}" for define in defines)]
    return compile_file(f"lib{name}.so", [TESTS / "allocators" / f"{name}.c"], flags)


def toy(*defines):
    return small_allocator("toy", *defines)


def compile_c(path, source, *flags):
    subprocess.run(["cc", "-x", "c", "-", "-o", path, *flags], input=source, text=True, check=True)
    return path


def heaptrial(*arguments, env=None, cwd=None):
    """Runs the real command. With variables, which may change how Python starts, it starts anew."""
    if env is None:
        return loaded_command.run(list(map(str, arguments)), cwd)
    return subprocess.run(
        [*HEAPTRIAL, *map(str, arguments)],
        env=os.environ | env,
        cwd=cwd,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=loaded_command.TIMEOUT_S,
    )


def begun(settings):
    return begin_run(settings, LocalSite(Progress()))


def trial_of(**facts):
    """A typed trial, from facts as they are stored."""
    key = {"suite": "s", "subject": "a", "allocator": "it", "role": "bug", "index": 0}
    return _TRIAL.validate_python(key | facts)


def measured(out, **settings):
    """Plans and runs in this process, with no reports, and returns the summary."""
    with begun(Settings(out=str(out), **settings)) as folder, LocalPool() as pool:
        measure(folder, pool, Progress())
        return summarise(folder.results)


def stored_summary(folder):
    return json.loads((Path(folder) / "summary.json").read_text())


def stored_trials(folder):
    return [json.loads(line) for line in (Path(folder) / "trials.jsonl").read_text().splitlines()]


def assert_refused(finished, *words, status=2):
    """One line that names the cause, and no traceback."""
    last = finished.stderr.strip().splitlines()[-1]
    assert finished.returncode == status, finished.stderr
    assert "Traceback" not in finished.stderr
    assert last.startswith("heaptrial: ")
    for word in words:
        assert word in last


def unless_available(is_available, reason):
    """Skips for a user who lacks something. CI must have it, so there it fails."""
    if not is_available:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def require_tool(name):
    unless_available(shutil.which(name), f"{name} is not installed")
    return shutil.which(name)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)


def key_of(stored):
    return tuple(stored[name] for name in Key._fields)
