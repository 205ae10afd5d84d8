"""Reads the counters that an allocator prints of itself. They are shown, and never judged by."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress

from heaptrial.model import Arm, Trial
from heaptrial.plan.counters import COUNTERS_KEPT_BYTES


def _read(arm: Arm, text: str) -> Iterator[tuple[str, float]]:
    for name, reading in arm.counters.items():
        with suppress(IndexError, ValueError):
            value = float(re.findall(reading.pattern or "", text, re.MULTILINE)[-1]) * reading.scale
            if 0 <= value < math.inf:
                yield name, value


def counters_of(arm: Arm, trial: Trial) -> dict[str, float]:
    """The last match counts, so a stream whose end was not kept gives none."""
    kept = "" if trial.is_cut_short else trial.stdout
    kept += "\n" + ("" if len(trial.stderr) >= COUNTERS_KEPT_BYTES else trial.stderr)
    return dict(_read(arm, kept.encode("latin-1", "replace").decode("utf-8", "replace")))
