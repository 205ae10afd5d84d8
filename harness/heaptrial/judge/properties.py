"""Reads one run of a property probe."""

import math

from heaptrial.judge.endings import ended_cleanly, ending
from heaptrial.judge.lines import first_said, reported_lines, why_unreadable
from heaptrial.model import Problem, Sample, Trial
from heaptrial.model.causes import Unmeasured


def probe_failure(trial: Trial) -> Problem | None:
    """Why the probe did not run to its end, if it did not. Its samples then count for nothing."""
    if reason := why_unreadable(trial):
        return reason
    lines = reported_lines(trial)
    if not ended_cleanly(trial):
        return ending(trial)
    if first_said(lines, "done"):
        return None
    return first_said(reversed(lines), "unmeasured") or Unmeasured.ENDED_EARLY()


def samples_of(trial: Trial) -> list[Sample]:
    samples, state = [], ""
    for kind, text in reported_lines(trial):
        if kind in ("sample", "at-least") and text.strip().isdecimal():
            samples.append(Sample(int(text), at_least=kind == "at-least", state=state))
        elif kind == "state":
            state = str(text)
        elif kind == "never":
            samples.append(Sample(math.inf, note=text))
    return samples


def why_no_samples(trial: Trial) -> Problem:
    return first_said(reported_lines(trial), "unmeasured") or Unmeasured.NO_SAMPLE()
