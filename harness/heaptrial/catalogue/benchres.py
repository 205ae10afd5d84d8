"""Reads the benchres.csv that mimalloc-bench writes: split by spaces, with stray lines."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from heaptrial.catalogue.names import is_name
from heaptrial.errors import InputError
from heaptrial.text import one_line, signal_name
from heaptrial.tomlfile import read_text

RELATIVE_TIME = "relative_time_s"

# These run for a fixed time, so their time column holds a constant divided by their rate.
_REPORTS_A_RATE = re.compile(r"redis|larson|rptest|xmalloc|glibc-thread")
_DIED = re.compile(r"Command (terminated by signal|exited with non-zero status) ([0-9]{1,3})")
_SECONDS = r"(?:[0-9]{1,9}(?:\.[0-9]{0,9})?|\.[0-9]{1,9})"
_ROW = re.compile(
    rf"(?P<test>\S+) (?P<allocator>\S+)(?: (?P<elapsed>(?:[0-9]{{1,4}}:){{0,2}}{_SECONDS}?))? "
    rf"(?P<rss>[0-9]{{1,15}}) (?P<user>{_SECONDS}) (?P<system>{_SECONDS}) [0-9]+ [0-9]+"
)


@dataclass(frozen=True)
class Row:
    """One run. It has metrics or a failure, never both."""

    test: str
    allocator: str
    metrics: dict[str, float] = field(default_factory=dict)
    failure: str | None = None


def time_metric(test: str) -> str:
    return RELATIVE_TIME if _REPORTS_A_RATE.match(test) else "wall_s"


def _seconds(elapsed: str) -> float:
    """From ss.cc, m:ss.cc or h:mm:ss."""
    parts = reversed(elapsed.split(":"))
    return sum(float(part or 0) * 60.0**position for position, part in enumerate(parts))


def _death(line: re.Match[str]) -> str:
    number = int(line[2])
    by_signal = "signal" in line[1]
    return f"ended by {signal_name(number)}" if by_signal else f"exited with status {number}"


def _row(columns: re.Match[str], death: str | None) -> Row:
    test, allocator = columns["test"], columns["allocator"]
    seconds = _seconds(columns["elapsed"] or "")
    cpu_s = float(columns["user"]) + float(columns["system"])
    if death or not seconds:
        return Row(
            test, allocator, failure=death or "its time is zero or missing, as after a crash"
        )
    if not cpu_s or not int(columns["rss"]):
        return Row(test, allocator, failure="it used no CPU time or no memory, as after a crash")
    metrics = {
        time_metric(test): seconds,
        "cpu_s": cpu_s,
        "peak_rss_kib": float(columns["rss"]),
    }
    return Row(test, allocator, metrics)


def parse_benchres(text: str, origin: Path) -> list[Row]:
    """A line that tells of a death comes before the row that it spoils."""
    rows: list[Row] = []
    death = None
    for number, raw in enumerate(text.replace("\r", "\n").split("\n"), 1):
        line = " ".join(raw.split())
        if not line or line.startswith("#"):
            continue
        if died := _DIED.fullmatch(line):
            death = _death(died)
            continue
        columns = _ROW.fullmatch(line)
        if not columns or not is_name(columns["test"]) or not is_name(columns["allocator"]):
            raise InputError(
                f"{origin}: line {number}: expected test, allocator, time, RSS, user, system and "
                f"two counts of faults, split by spaces; found '{one_line(line, 60)}'"
            )
        rows.append(_row(columns, death))
        death = None
    if death:
        raise InputError(f"{origin}: cut short: it ends by telling of a crash that has no row")
    if not rows:
        raise InputError(f"{origin}: holds no results")
    return rows


def read_benchres(path: Path) -> list[Row]:
    return parse_benchres(read_text(path), path)
