"""Records and replays in this process, and writes traces by hand from the manual's description."""

import re
import struct
import subprocess
from pathlib import Path

from heaptrial.builder.compiler import compile_workloads
from heaptrial.builder.traces import load_trace, replayer
from heaptrial.catalogue.traces import HEADER, framed
from heaptrial.execute.recording import record
from support import TESTS

MALLOC, FREE, REALLOC, THREAD = 1, 17, 32, 39
START, FORK, EVENTS, END, FINISH = range(1, 6)


def scenes():
    source = TESTS / "traced" / "scenes.cc"
    return str(compile_workloads([source])[source])


def recorded(*words, limit=1 << 30):
    out = Path("-".join(map(str, words)) + ".trace")
    return out, record([scenes(), *map(str, words)], out, limit)


def replay(path, library=""):
    trace = load_trace(path)
    argv = [replayer(), trace.events, str(trace.longest_at)]
    return subprocess.run(argv, env={"LD_PRELOAD": str(library)}, capture_output=True, text=True)


def figures(path):
    finished = replay(path)
    assert finished.returncode == 0, finished.stderr
    return {k: float(v) for k, v in re.findall(r"heaptrial-metric (\w+) (\S+)", finished.stdout)}


def number(value):
    rest = value >> 7
    return bytes([value & 0x7F | 0x80]) + number(rest) if rest else bytes([value])


def step(difference):
    return number(2 * difference if difference >= 0 else -2 * difference - 1)


def chunk(kind, process=0, value=0):
    return struct.pack("<BBHI", kind, 0, process, value)


def one_process(events):
    return chunk(START) + chunk(EVENTS, 0, len(events)) + events + chunk(END) + chunk(FINISH)


def written(chunks, name="made.trace"):
    Path(name).write_bytes(HEADER + framed(chunks))
    return Path(name)
