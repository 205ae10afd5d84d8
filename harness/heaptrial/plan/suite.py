"""What a suite is, and what it is given when a run is planned."""

from collections.abc import Callable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from heaptrial.catalogue.settings import Settings
from heaptrial.model import Subject
from heaptrial.plan.model import Omission
from heaptrial.progress import Progress


@dataclass(frozen=True)
class Profile:
    trials: int
    controls: int
    rounds: int


PROFILES = {
    "quick": Profile(trials=5, controls=2, rounds=12),
    "full": Profile(trials=20, controls=5, rounds=40),
}


def matches(pattern: str, suite: str, subject_id: str) -> bool:
    """A glob selects an id, with or without its suite, and everything below it."""
    pattern = pattern.rstrip("/")
    return any(
        fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}/*")
        for name in (subject_id, f"{suite}/{subject_id}")
    )


@dataclass
class Request:
    suite: str
    folder: Path | None
    """The DIR of `--suite NAME=DIR`."""
    settings: Settings
    progress: Progress
    omissions: list[Omission] = field(default_factory=list)
    offered: list[str] = field(default_factory=list)

    def wants(self, subject_id: str) -> bool:
        """Ask before compiling or fetching anything for a subject."""
        self.offered.append(subject_id)
        only = self.settings.only
        return not only or any(matches(pattern, self.suite, subject_id) for pattern in only)

    def omit(self, subject: str, reason: str, count: int = 1, was_asked_for: bool = False) -> None:
        omission = Omission(suite=self.suite, subject=subject, reason=reason, count=count)
        omission.was_asked_for = was_asked_for
        self.omissions.append(omission)

    @property
    def trials(self) -> int:
        return self.settings.trials or PROFILES[self.settings.profile].trials

    @property
    def controls(self) -> int:
        return min(self.trials, PROFILES[self.settings.profile].controls)

    @property
    def rounds(self) -> int:
        """Two is the least that gives an interval."""
        settings = self.settings
        return max(2, settings.rounds or settings.trials or PROFILES[settings.profile].rounds)


@dataclass(frozen=True)
class Suite:
    name: str
    summary: str
    subjects: Callable[[Request], list[Subject]]
    contents: Callable[[], dict[str, str]] | None = None
    """Each id with its summary, without building anything. None if it needs `NAME=DIR`."""
    profiles: tuple[str, ...] = ()
    """The profiles that run this suite when none is named."""
    order: int = 100
