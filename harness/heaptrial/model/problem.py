"""A reason, as data: why there is no figure, or what decided an outcome."""

from enum import StrEnum
from typing import NamedTuple


class Cause(StrEnum):
    """Each topic lists its causes in a subclass. Calling one with its details makes a Problem.

    A value is the pattern that `summary.wording` fills in. Stages before that compare members.
    """

    def __call__(self, *details: "Detail") -> "Problem":
        return Problem(self, details)


class Printed(str):
    """A detail that a program wrote, stored with one code point for each byte."""

    __slots__ = ()


class Problem(NamedTuple):
    cause: Cause
    details: tuple["Detail", ...] = ()


Detail = str | int | float | Problem
