"""Ends the builds under way when the harness ends, even by SIGKILL.

It runs as a process of its own, which is told of each step and acts when its input closes. Steps
stay in the terminal's process group, so that Ctrl-C and a prompt for a password reach them.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

_CLEAN_UP_S = 5


@cache
def _keeper() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-S", "-P", __file__],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


@contextmanager
def kept() -> Iterator[Callable[[int], object]]:
    """Gives a function to call at once with a step's process id. The step ends in the block."""
    pipe, pids = _keeper().stdin, list[int]()
    assert pipe

    def keep(pid: int) -> None:
        pipe.write(b"%d\n" % pid)
        pids.append(pid)

    try:
        yield keep
    finally:
        pipe.writelines(b"%d\n" % -pid for pid in pids)


def _signal_each(pids: list[int], number: signal.Signals) -> None:
    for pid in pids:
        with suppress(OSError):
            os.kill(pid, number)


def end_trees(roots: list[int]) -> None:
    """Each process is stopped before its children are read, so that it starts no more."""
    found = list(roots)
    for pid in found:
        _signal_each([pid], signal.SIGSTOP)
        with suppress(OSError):
            for children in Path(f"/proc/{pid}/task").glob("*/children"):
                found += map(int, children.read_text().split())
    _signal_each(found, signal.SIGTERM)
    _signal_each(found, signal.SIGCONT)
    deadline = time.monotonic() + _CLEAN_UP_S
    while found and time.monotonic() < deadline:
        time.sleep(0.05)
        found = [pid for pid in found if Path(f"/proc/{pid}/cwd").exists()]
    _signal_each(found, signal.SIGKILL)


if __name__ == "__main__":
    under_way: set[int] = set()
    for told in map(int, sys.stdin):
        under_way = under_way | {told} if told > 0 else under_way - {-told}
    end_trees(list(under_way))
