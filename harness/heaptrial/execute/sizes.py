"""Runs the user's command once, as they would, and counts its allocations by size."""

import os
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

from heaptrial.builder.compiler import size_counter
from heaptrial.errors import HeaptrialError
from heaptrial.execute.loading import loadable_path
from heaptrial.plan.own_command import find_program
from heaptrial.text import signal_name

_COUNTS = struct.Struct("=256Q")


def _run_to_its_end(argv: list[str], env: dict[str, str]) -> None:
    """Ctrl-C is how a server is ended, so it is no failure."""
    process = subprocess.Popen(argv, env=env, stdout=sys.stderr.fileno())
    try:
        status = process.wait()
    except KeyboardInterrupt:
        process.wait()
        return
    if status:
        how = f"exited with status {status}" if status > 0 else f"ended by {signal_name(-status)}"
        raise HeaptrialError(f"{argv[0]} {how}, so its sizes are not recorded")


def count_sizes(argv: list[str]) -> dict[int, int]:
    """Maps the top of each bucket of sizes to its count."""
    program = find_program(argv[0])
    with tempfile.TemporaryDirectory(prefix="heaptrial-") as folder:
        table = Path(folder, "counts")
        table.write_bytes(bytes(_COUNTS.size))
        counter = loadable_path(str(size_counter()), Path(folder))
        env = {"LD_PRELOAD": f"{counter}:libc.so.6", "HEAPTRIAL_SIZES": str(table)}
        _run_to_its_end([str(program), *argv[1:]], dict(os.environ) | env)
        buckets = _COUNTS.unpack(table.read_bytes())
    if not any(buckets):
        raise HeaptrialError(f"{argv[0]} made no call to malloc, so it has no sizes to record")
    return {(5 + bucket % 4) << (bucket // 4): n for bucket, n in enumerate(buckets) if n}
