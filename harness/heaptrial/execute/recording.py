"""Runs the user's command once, as they would, and writes its allocation trace."""

import json
import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, BinaryIO

from heaptrial.builder import traces as tools
from heaptrial.catalogue.traces import HEADER, LENGTH, framed
from heaptrial.errors import HeaptrialError, InputError
from heaptrial.execute.loading import loadable_path
from heaptrial.plan.own_command import find_program

Process = subprocess.Popen[bytes]


@dataclass(frozen=True)
class Recording:
    status: int
    """The command's, or less than zero for the signal that ended it."""
    calls: int
    processes: int
    threads: int
    crossings: int
    """Blocks that one thread made and another freed."""
    unknown_blocks: int
    processes_missed: int
    still_running: int
    at_limit: bool


@contextmanager
def _collecting(limit_bytes: int) -> Iterator[tuple[Process, str]]:
    """The collector once it is ready, and the path of the memory that it reads."""
    with os.fdopen(os.memfd_create("heaptrial-rings"), "rb") as rings:
        fd = rings.fileno()
        # In a session of its own, Ctrl-C ends the program and not the recording.
        with subprocess.Popen(
            [tools.collector(), str(fd), str(limit_bytes)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            pass_fds=[fd],
            start_new_session=True,
            env={},
        ) as collector:
            try:
                _read(collector.stdout, 1)
                yield collector, f"/proc/{os.getpid()}/fd/{fd}"
            finally:
                collector.kill()


@contextmanager
def _running(start: Callable[[], Process]) -> Iterator[Process]:
    """From before the program starts, a signal that would end heaptrial goes to it instead."""
    started: list[Process] = []
    early: list[int] = []

    def pass_on(number: int, _frame: object) -> None:
        if not started:
            early.append(number)
        elif number != signal.SIGINT or not _is_in_foreground():  # where Ctrl-C reaches both
            started[0].send_signal(number)

    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    heeded = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, pass_on) for number in heeded}
    try:
        started.append(start())
        for number in early:
            started[0].send_signal(number)
        yield started[0]
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _is_in_foreground() -> bool:
    try:
        with Path("/dev/tty").open("rb") as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def _read(stream: IO[bytes] | None, count: int) -> bytes:
    if stream is None or len(data := stream.read(count)) < count:
        raise HeaptrialError("the trace's collector ended early, as when memory runs out")
    return data


def _store(collector: Process, program: Process, file: BinaryIO) -> Recording:
    def stop_after_program() -> None:
        program.wait()
        collector.terminate()

    waiter = threading.Thread(target=stop_after_program)
    waiter.start()
    try:
        while length := LENGTH.unpack(_read(collector.stdout, LENGTH.size))[0]:
            # Whole frames only, so that the file can be read even if heaptrial is killed.
            file.write(framed(_read(collector.stdout, length)))
            file.flush()
        totals = json.loads(collector.stdout.read() if collector.stdout else "")
    finally:
        collector.kill()
        waiter.join()
    return Recording(program.returncode, **totals)


def _record(program: Path, argv: list[str], file: BinaryIO, limit_bytes: int) -> Recording:
    with (
        tempfile.TemporaryDirectory(prefix="heaptrial-") as aliases,
        _collecting(limit_bytes) as (collector, rings),
    ):
        recorder = loadable_path(str(tools.recorder()), Path(aliases))
        preloads = filter(None, [recorder, "libc.so.6", os.environ.get("LD_PRELOAD")])
        env = dict(os.environ) | {"LD_PRELOAD": ":".join(preloads), "HEAPTRIAL_RINGS": rings}
        file.write(HEADER)
        with _running(
            lambda: subprocess.Popen(argv, executable=program, env=env, close_fds=False)
        ) as process:
            recording = _store(collector, process, file)
    if not recording.calls:
        raise HeaptrialError(
            f"no call to malloc was seen in {argv[0]}, so there is no trace",
            advice="a program that carries its own malloc cannot be recorded",
        )
    return recording


def record(argv: list[str], out: Path, limit_bytes: int) -> Recording:
    program = find_program(argv[0])
    if os.path.lexists(out):
        raise InputError(f"{out} already exists", advice="remove it, or choose another --out")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        file = out.open("xb")
    except OSError as error:
        raise InputError(f"cannot write {out}: {error.strerror}") from None
    with file:
        try:
            return _record(program, argv, file, limit_bytes)
        except BaseException:
            out.unlink()
            raise
