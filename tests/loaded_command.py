"""Runs `heaptrial` in a fork of a process that has already imported it.

Imports take most of a small command's time, and the tests run hundreds of them.
"""

import atexit
import gc
import importlib
import json
import os
import runpy
import signal
import subprocess
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

TIMEOUT_S = 600
_LOADED = ["heaptrial.cli.running", "heaptrial.pipeline.gate", "matplotlib.figure", "scipy.stats"]
_STREAMS = {1: "stdout", 2: "stderr"}


@cache
def _parent():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    parent = subprocess.Popen([sys.executable, "-P", __file__], env=env, text=True, **pipes)
    atexit.register(parent.communicate)
    return parent


def run(arguments, cwd):
    with TemporaryDirectory() as outputs:
        request = [arguments, dict(os.environ), str(Path(cwd or ".").absolute()), outputs]
        print(json.dumps(request), file=_parent().stdin, flush=True)
        status = int(_parent().stdout.readline())
        printed = [Path(outputs, name).read_text("utf-8", "replace") for name in _STREAMS.values()]
    return subprocess.CompletedProcess(arguments, status, *printed)


def _become_command(arguments, env, cwd, outputs):
    with Path(os.devnull).open() as nothing:
        os.dup2(nothing.fileno(), 0)
    for number, name in _STREAMS.items():
        with Path(outputs, name).open("a") as file:
            os.dup2(file.fileno(), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    signal.alarm(TIMEOUT_S)
    sys.argv[1:] = arguments
    runpy.run_module("heaptrial", run_name="__main__")
    sys.exit()


if __name__ == "__main__":
    for module in _LOADED:
        importlib.import_module(module)
    gc.freeze()
    for line in sys.stdin:
        if not (child := os.fork()):
            _become_command(*json.loads(line))
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
