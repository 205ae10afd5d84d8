"""The commands that repeat a check, and that show a case's trials."""

import shlex
from dataclasses import dataclass

from heaptrial.catalogue.settings import Settings
from heaptrial.gate.model import Check


@dataclass(frozen=True)
class GateRequest:
    """A gate as the user asked for it."""

    baseline: str
    candidate: str
    policy: str | None
    settings: Settings
    """Its `budget` is for further trials. Its allocators and baseline are not read."""


def _flags(name: str, *values: object) -> list[str]:
    return [part for value in values if value is not None for part in (f"--{name}", str(value))]


def repeat_command(request: GateRequest, check: Check) -> str:
    settings = request.settings
    suites, only = settings.suites, check.only or settings.only
    # The user's own globs may name other suites, and a glob that matches nothing is refused.
    if check.suite and (check.only or not settings.only):
        suites = [str(settings.choice_of(check.suite))]
    return shlex.join(
        [
            *("heaptrial", "gate"),
            *_flags("baseline", request.baseline),
            *_flags("candidate", request.candidate),
            *_flags("policy", request.policy),
            *_flags("env", *settings.env),
            *_flags("weights", settings.weights),
            *_flags("profile", None if settings.profile == "quick" else settings.profile),
            *_flags("budget", settings.budget and f"{settings.budget:g}"),
            *_flags("suite", *suites),
            *_flags("only", *only),
        ]
    )


def explain_command(folder: str, check: Check, allocator: str) -> str:
    return shlex.join(["heaptrial", "explain", folder, check.name, allocator])
