"""Failures that the user can act on. Each is shown as a message and an exit status."""

from typing import Self

EXIT_GATE_FAILED = 1
EXIT_BAD_INPUT = 2
EXIT_NOT_MEASURED = 3


class HeaptrialError(Exception):
    """Something that was asked for could not be measured."""

    exit_status = EXIT_NOT_MEASURED

    def __init__(self, *cause: object, advice: str = "") -> None:
        """`advice` says what to do or where to look. It holds only on this machine."""
        super().__init__(*cause)
        self.advice = advice

    @property
    def cause(self) -> str:
        return super().__str__()

    def __str__(self) -> str:
        return f"{self.cause}; {self.advice}" if self.advice else self.cause

    def about(self, topic: str) -> Self:
        return type(self)(f"{topic}: {self.cause}", advice=self.advice)


class InputError(HeaptrialError):
    """The user's flags or files are wrong."""

    exit_status = EXIT_BAD_INPUT


class UnavailableError(HeaptrialError):
    """This machine lacks a tool or a package. The advice names the remedy."""


class BuildError(HeaptrialError):
    """A download or a build step failed. The advice names its log, which no report may."""
