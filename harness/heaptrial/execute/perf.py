"""Attaches perf to a trial that is held before its first instruction.

perf is never the trial's parent: it would be preloaded with the allocator too, and `perf stat`
exits with status 0 when its child crashes.
"""

import os
import re
import select
import shutil
import signal
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath

from heaptrial.builder.remedies import installing
from heaptrial.execute.running import Running
from heaptrial.model import Facts, PerfSamples
from heaptrial.text import one_line

EVENTS = (
    "task-clock",
    "page-faults",
    "context-switches",
    "cpu-migrations",
    "cycles",
    "instructions",
    "branch-misses",
    "cache-misses",
    "dTLB-load-misses",
)
SAMPLES_A_SECOND = 4999
PATIENCE_S = 60

_C_LIBRARY = re.compile(r"libc(\.so[.\d]*|-[\d.]+\.so)")
_SAMPLE = re.compile(r"(?m)^ *(\S+) +([0-9a-f]+) (.*?) \((.*)\)$")


class PerfError(Exception):
    """Why perf measured nothing. It spoils no other result."""


def _not_installed() -> PerfError:
    return PerfError(f"perf is not installed: {installing('linux-perf')}")


def _perf(*arguments: str) -> list[str]:
    if not (program := shutil.which("perf")):
        raise _not_installed()
    return [program, *arguments]


def _environment() -> dict[str, str]:
    """No ~/.perfconfig, no digit grouping, and no symbol server."""
    return {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C", "PERF_CONFIG": os.devnull}


def _complaint(text: str) -> PerfError:
    if "perf not found for kernel" in text:  # Ubuntu's perf is a script that looks for the real one
        return _not_installed()
    if "perf_event_paranoid" in text:
        return PerfError("perf is not permitted: sudo sysctl kernel.perf_event_paranoid=1")
    return PerfError(f"perf failed: {one_line(text) or 'it gave no reason'}")


@contextmanager
def _attached(command: list[str], running: Running, folder: Path) -> Iterator[None]:
    """Enters once perf has confirmed that it is counting; on leaving, perf has written its file."""
    orders, our_orders = os.pipe()
    our_replies, replies = os.pipe()
    command = [*command, f"--pid={running.pid}", "--delay=-1", f"--control=fd:{orders},{replies}"]
    log = folder / "log"
    with log.open("wb") as output, os.fdopen(our_replies, "rb", 0) as answers:
        try:
            os.write(our_orders, b"enable\n")
            perf = subprocess.Popen(
                command,
                cwd=folder,
                env=_environment(),
                pass_fds=(orders, replies),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except OSError as error:
            os.close(our_orders)
            raise _complaint(str(error.strerror)) from None
        finally:
            os.close(orders)
            os.close(replies)
        try:
            has_replied = select.select([answers], [], [], PATIENCE_S)[0]
            if is_counting := has_replied and answers.read(3) == b"ack":
                yield
                perf.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                perf.wait(PATIENCE_S if has_replied else 0)
        finally:
            perf.kill()
            perf.wait()
            os.close(our_orders)
    if not is_counting or perf.returncode not in (0, -signal.SIGINT):
        raise _complaint(log.read_text("utf-8", "replace"))


def parse_samples(script: str, library: str) -> PerfSamples:
    """Samples by the file whose code was running and, in the C library, by function too."""
    by_file: Counter[str] = Counter()
    in_libc: Counter[str] = Counter()
    kernel, user_only = 0, False
    for event, address, function, path in _SAMPLE.findall(script):
        name = PurePath(path).name
        user_only |= "u" in event.partition(":")[2]
        if int(address, 16) >> 63:
            kernel += 1
            continue
        by_file[name] += 1
        if _C_LIBRARY.fullmatch(name):
            in_libc[function] += 1
    is_libc = bool(_C_LIBRARY.fullmatch(library))
    return PerfSamples(dict(by_file), dict(in_libc), kernel, user_only, library, is_libc)


@contextmanager
def counted(running: Running, events: tuple[str, ...] = EVENTS) -> Iterator[Facts]:
    facts = Facts()
    with tempfile.TemporaryDirectory(dir=running.launcher.folder) as folder:
        command = _perf("stat", "--field-separator=;", "--output=counts", "-e", ",".join(events))
        with _attached(command, running, Path(folder)):
            yield facts
        facts.perf_stat = Path(folder, "counts").read_text("utf-8", "replace")


@contextmanager
def sampled(running: Running, library: str) -> Iterator[Facts]:
    """A timer is the event, since every machine has one and the question is about time."""
    facts = Facts()
    with tempfile.TemporaryDirectory(dir=running.launcher.folder) as folder:
        options = ["--no-buildid", "--no-buildid-cache", "--no-bpf-event", "--output=samples"]
        command = _perf("record", *options, "-e", "cpu-clock", f"--freq={SAMPLES_A_SECOND}")
        with _attached(command, running, Path(folder)):
            yield facts
        script = subprocess.run(
            _perf("script", "--input=samples", "--fields=event,ip,sym,dso"),
            cwd=folder,
            env=_environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    if script.returncode:
        raise _complaint(script.stderr)
    facts.perf_record = parse_samples(script.stdout, Path(library).resolve().name)
