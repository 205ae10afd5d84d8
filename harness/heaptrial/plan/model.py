"""A plan says what will run, under which allocators, and how often."""

from pathlib import Path

from pydantic import BaseModel, Field

from heaptrial.catalogue.weights import STANDARD_WEIGHTS
from heaptrial.model import Arm, Subject


class Omission(BaseModel):
    """Something that is not in the run, and why."""

    suite: str = ""
    subject: str
    reason: str
    count: int = 1
    was_asked_for: bool = False
    """If so, the run's exit status says that something could not be measured."""


class Plan(BaseModel):
    seed: int
    arms: list[Arm]
    """The baseline is first."""
    subjects: list[Subject]
    omissions: list[Omission] = Field(default_factory=list)
    weights: dict[int, float] = STANDARD_WEIGHTS


def reference_arm(library: Path | None = None) -> Arm:
    """A known heap: this library, or else the system's own."""
    if library is None:
        return Arm(name="reference", soname="libc.so.6")
    return Arm(name="reference", path=str(library), files=[str(library)])
