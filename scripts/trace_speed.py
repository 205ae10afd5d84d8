"""Measures what recording the `apps` programs costs beside heaptrack, and how tracing scales.

python scripts/trace_speed.py TRACES [--rounds N]    leaves a trace of each program in TRACES
"""

import argparse
import operator
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, suppress
from functools import partial
from pathlib import Path
from unittest.mock import patch

from heaptrial.builder.compiler import compile_workloads
from heaptrial.builder.traces import collector, load_trace, recorder, replayer
from heaptrial.catalogue.settings import Settings
from heaptrial.catalogue.traces import LIMIT_MIB
from heaptrial.execute.loading import CONTAINED_ENVIRONMENT
from heaptrial.execute.recording import record
from heaptrial.model import Command, Role
from heaptrial.paths import cache_folder
from heaptrial.plan.planner import plan_subjects
from heaptrial.progress import Progress

RECORD = [sys.executable, "-m", "heaptrial", "record"]
SCENES = Path(__file__).parent.parent / "tests" / "traced" / "scenes.cc"


def cpu_s(action: Callable[[], object]) -> float:
    """Of this process and its children: the program, the collector and the compression."""

    def so_far() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    before = so_far()
    action()
    return so_far() - before


@contextmanager
def as_its_trial(command: Command) -> Iterator[None]:
    env = CONTAINED_ENVIRONMENT | command.env | {"HEAPTRIAL_CACHE": str(cache_folder())}
    streams = [os.dup(fd) for fd in range(3)]
    with (
        tempfile.TemporaryDirectory() as scratch,
        chdir(command.folder or scratch),
        patch.dict(os.environ, env, clear=True),
        Path(command.input_path or os.devnull).open("rb") as source,
        Path(os.devnull).open("wb") as sink,
    ):
        for fd, file in enumerate((source, sink, sink)):
            os.dup2(file.fileno(), fd)
        try:
            yield
        finally:
            for fd, saved in enumerate(streams):
                os.dup2(saved, fd)
                os.close(saved)


def recording_cost(name: str, command: Command, trace: Path, rounds: int, slow: int) -> None:
    run = partial(subprocess.run, check=True)
    whole = [*RECORD, "--out=whole", "--", *command.argv]
    ways: dict[str, Callable[[], object]] = {
        "plain": partial(run, command.argv),
        "recorded": partial(record, command.argv, trace, LIMIT_MIB << 20),
        "with start-up": partial(run, whole),
        "heaptrack": partial(run, ["heaptrack", *command.argv]),
    }
    times: dict[str, list[float]] = {way: [] for way in ways}
    for number in range(rounds):
        trace.unlink(missing_ok=True)
        for way in list(ways)[: None if number < slow else 2]:
            with as_its_trial(command):
                times[way].append(cpu_s(ways[way]))
    plain, calls = times.pop("plain"), load_trace(trace).calls
    ratios = [
        f"{way} {statistics.median(map(operator.truediv, seconds, plain)):.2f}x"
        for way, seconds in times.items()
        if seconds
    ]
    size = f"{calls:,} calls, {trace.stat().st_size / calls:.2f} B a call"
    print(f"{name}: {statistics.median(plain):.2f} s, {size}; {', '.join(ratios)}", flush=True)


def peak_kib_of(program: Path, argv: list[str]) -> int:
    """Runs `argv`, and gives the highest VmHWM of whichever it or its children runs `program`."""
    peak = 0
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        while process.poll() is None:
            with suppress(OSError):  # one has just ended
                for pid in (process.pid, *children.read_text().split()):
                    if Path(f"/proc/{pid}/exe").readlink() == program:
                        status = Path(f"/proc/{pid}/status").read_text()
                        peak = max([peak, *map(int, re.findall(r"VmHWM:\s*(\d+)", status))])
            time.sleep(0.01)
    return peak


def scaling(count: int) -> None:
    argv = [str(compile_workloads([SCENES])[SCENES]), "churn", str(count)]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "churn.trace")
        recorded = cpu_s(partial(record, argv, file, LIMIT_MIB << 20))
        trace = load_trace(file)
        replay = [str(word) for word in (replayer(), trace.events, trace.longest_at)]
        replayed = cpu_s(partial(subprocess.run, replay, check=True, stdout=subprocess.DEVNULL))
        again = [*RECORD, f"--out={folder}/again", *argv]
        print(
            f"{trace.calls:,} calls: recorded in {recorded:.2f} s, replayed in {replayed:.2f} s; "
            f"peak KiB of the recorded program {peak_kib_of(Path(argv[0]), again)},",
            f"its collector {peak_kib_of(collector(), [*RECORD, f'--out={folder}/third', *argv])},",
            f"and the replayer {peak_kib_of(replayer(), replay)}",
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", type=Path)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--slow-rounds", type=int, default=1, help="of heaptrack and of start-up")
    parser.add_argument("--only", action="append", default=[], help="these programs, and no more")
    given = parser.parse_args()
    recorder(), collector()  # so that no build is timed
    for count in () if given.only else (2_000_000, 20_000_000):
        scaling(count)
    for subject in plan_subjects(Settings(suites=["apps"], only=given.only), Progress())[0]:
        if Role.CLIENT not in subject.commands:
            trace = given.traces.absolute() / f"{subject.id}.trace"
            command = subject.commands[Role.RUN]
            recording_cost(subject.id, command, trace, given.rounds, given.slow_rounds)


if __name__ == "__main__":
    main()
