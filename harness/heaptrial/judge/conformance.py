"""Judges one run of an ABI check."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from heaptrial.judge.endings import ended_cleanly, ending
from heaptrial.judge.lines import first_said, reported_lines, why_unreadable
from heaptrial.model import Problem, Trial
from heaptrial.model.causes import NoVerdict, Seen, Unmeasured

Result = Literal["pass", "differs", "fail"]

# One failure is proof. A run with no result outranks a pass, since it might have failed.
_WORST_FIRST = ("fail", None, "differs", "pass")


class Conformity(NamedTuple):
    result: Result | None
    """None if the check could not be made."""
    reason: Problem | None = None


def judge_check(trial: Trial) -> Conformity:
    lines = reported_lines(trial)
    if broken := first_said(lines, "fail"):
        return Conformity("fail", broken)
    if obstacle := why_unreadable(trial) or first_said(lines, "unmeasured"):
        return Conformity(None, obstacle)
    if first_said(lines, "done") and ended_cleanly(trial):
        difference = first_said(lines, "differs")
        return Conformity("differs" if difference else "pass", difference)
    steps = [line for line in lines if line.kind in ("step", "undefined-step", "done")]
    if not steps:
        return Conformity(None, Unmeasured.BEFORE_CHECK(ending(trial)))
    kind, activity = steps[-1]
    if kind == "done":
        return Conformity("fail", Seen.ENDED_WHILE_EXITING(ending(trial)))
    reason = Seen.ENDED_WHILE(ending(trial), activity)
    return Conformity("differs" if kind == "undefined-step" else "fail", reason)


def worst(runs: Iterable[Conformity]) -> Conformity:
    not_run = Conformity(None, NoVerdict.NOT_RUN())
    return min(runs, key=lambda run: _WORST_FIRST.index(run.result), default=not_run)
