"""What a suite is, and what it is given when a run is planned."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from heaptrial.builder.elf import find_program
from heaptrial.catalogue.environment import callers_environment
from heaptrial.catalogue.settings import Settings
from heaptrial.model import Command, Subject
from heaptrial.model.plan import Omission
from heaptrial.progress import Progress

_CVE = re.compile(r"CVE-[0-9]{4}-[0-9]+", re.IGNORECASE)


@dataclass(frozen=True)
class Profile:
    trials: int
    controls: int
    rounds: int


PROFILES = {
    "quick": Profile(trials=5, controls=2, rounds=12),
    "full": Profile(trials=20, controls=5, rounds=40),
}
BARE = Profile(trials=3, controls=1, rounds=5)


def matches(pattern: str, suite: str, subject_id: str) -> bool:
    """A glob selects an id, with or without its suite, and everything below it."""
    pattern = pattern.rstrip("/")
    if _CVE.fullmatch(pattern):  # ids go on to say whether it is a model or a real release
        pattern = f"{pattern.upper()}-*"
    return any(
        fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}/*")
        for name in (subject_id, f"{suite}/{subject_id}", subject_id.removeprefix(f"{suite}/"))
    )


@dataclass
class Request:
    suite: str
    folder: Path | None
    """The DIR of `--suite NAME=DIR`."""
    settings: Settings
    progress: Progress
    omissions: list[Omission] = field(default_factory=list)
    offered: dict[str, str] = field(default_factory=dict)
    """Each id that the suite has, with its summary."""
    is_listing: bool = False
    is_bare: bool = False
    """Part of a quick run with nothing chosen, which has 90 seconds for all of its suites."""
    part: tuple[str, ...] = ()
    """If there are any, only these ids."""

    def wants(self, subject_id: str, summary: str = "") -> bool:
        """Ask before compiling or fetching anything for a subject."""
        self.offered[subject_id] = summary
        if self.is_listing:
            return False
        only = self.settings.only or self.part
        return not only or any(matches(pattern, self.suite, subject_id) for pattern in only)

    def omit(self, subject: str, reason: str, count: int = 1, was_asked_for: bool = False) -> None:
        omission = Omission(suite=self.suite, subject=subject, reason=reason, count=count)
        omission.was_asked_for = was_asked_for
        self.omissions.append(omission)

    @property
    def _profile(self) -> Profile:
        return BARE if self.is_bare else PROFILES[self.settings.profile]

    @property
    def trials(self) -> int:
        return self.settings.trials or self._profile.trials

    @property
    def controls(self) -> int:
        return min(self.trials, self._profile.controls)

    @property
    def rounds(self) -> int:
        """Two is the least that gives an interval."""
        return max(2, self.settings.rounds or self.settings.trials or self._profile.rounds)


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
    quick_part: tuple[str, ...] = ()
    """The ids that a run takes from it when nothing at all is chosen."""
    is_in_bare_run: bool = True
    """If not, a quick run with nothing chosen has it only with --soak. A gate has it always."""
    takes_a_file: bool = False
    """Its `NAME=PATH` may be a file as well as a folder."""
    reads_own_folders: bool = False
    """Its `subjects` also finds what is of its sort in a user's own `NAME=DIR`."""
    has_cases: bool = False
    """Its subjects are shipped cases, which pytest's marker offers."""
    is_ablated: bool = False
    """`ablate` runs it when no suite is named."""
    needs_preload: bool = False
    """It cannot be built for an arm's own toolchain or target."""
    chosen_by: Callable[[Settings], bool] | None = None
    """For the subjects of a verb such as `bench`: the settings that run them, and no suite."""
    fetch: Callable[[Request], Iterable[Path]] = lambda _: ()
    """Downloads what it needs into the cache, for a container that cannot. Gives the entries."""


def own_command(argv: list[str]) -> Command:
    return Command.of(
        find_program(argv[0]),
        *argv[1:],
        env=callers_environment(),
        folder=str(Path.cwd()),
        timeout_s=0,
        memory_kib=0,
        drain_stdout=True,  # some programs skip their work when they write to /dev/null
        network=True,
    )
