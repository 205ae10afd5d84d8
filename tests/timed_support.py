"""A program that does each kind of work, and a quick way to time a command."""

from heaptrial.builder.compiler import compile_file
from support import TESTS, measured

WORKER = TESTS / "programs" / "worker.c"


def worker(*flags):
    return str(compile_file("worker", [WORKER], ["-O1", "-fno-builtin", "-pthread", *flags]))


def bench(*command, allocators=("glibc",), **settings):
    return measured("out", allocators=list(allocators), command=list(command), trials=2, **settings)
