"""A trial as a line of JSON, checked as it is read so that judging can trust its facts."""

import json

from pydantic import TypeAdapter, ValidationError

from heaptrial.model import Facts, Role, Trial
from heaptrial.model.trial import ABSENT
from heaptrial.text import one_line

_MEASURES = ("wall_ns", "user_us", "system_us", "peak_rss_kib")

# A key that it does not know is passed over, since a later release may record more.
_TRIAL = TypeAdapter(Trial)
_encode = json.JSONEncoder(separators=(",", ":")).encode


class DamageError(Exception):
    """Says what is wrong with one line."""


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    key = one_line(".".join(map(str, problem["loc"])), 80)
    if problem["type"] == "missing":
        return f"'{key}' is missing"
    expected = problem["msg"].removeprefix("Value error, ").replace("Input should be", "expected")
    return f"{key}: {expected}" if key else expected


def trial_line(trial: Trial) -> str:
    return _encode(trial.key._asdict() | _TRIAL.dump_python(trial, exclude_defaults=True))


def _typed(line: bytes) -> Trial:
    try:
        return _TRIAL.validate_json(line)
    except ValidationError as error:
        if error.errors()[0]["type"] != "json_invalid":
            raise
        # Only the slower parser reads a name that holds bytes which are not UTF-8.
        return _TRIAL.validate_python(json.loads(line.decode()))


def _require(is_there: bool, key: str) -> None:
    if not is_there:
        raise DamageError(f"'{key}' is missing")


def _check_process(facts: Facts, prefix: str = "") -> None:
    if ABSENT in (facts.wall_ns, facts.user_us, facts.system_us, facts.peak_rss_kib):
        _require(False, prefix + next(key for key in _MEASURES if getattr(facts, key) == ABSENT))
    if (facts.exit is None) == (facts.signal is None):
        raise DamageError(f"expected one of '{prefix}exit' and '{prefix}signal'")


def parse_trial(line: bytes) -> Trial:
    try:
        trial = _typed(line)
    except ValidationError as error:
        raise DamageError(first_problem(error)) from None
    except (ValueError, RecursionError):
        raise DamageError("it is not JSON") from None
    if trial.has_process or not (trial.imported is not None or trial.failure or trial.perf_error):
        _check_process(trial)
    if trial.client:
        _check_process(trial.client, "client.")
    if trial.marks:
        _require(trial.operations != ABSENT, "operations")
    if trial.heap and trial.heap.bad_free:
        _require(trial.heap.bad_free_call != ABSENT, "heap.bad_free_call")
    if trial.role is Role.MEMORY:
        _require(trial.timeline is not None, "timeline")
        _require(trial.processes != ABSENT, "processes")
    return trial
