"""What every section of the summary shares."""

from typing import Annotated, Self

from pydantic import BaseModel, Field, InstanceOf

from heaptrial.model import Problem, Subject
from heaptrial.summary.wording import sentence

Interval = tuple[float, float]
Because = Annotated[InstanceOf[Problem] | None, Field(exclude=True)]
"""What a row's `reason` puts into words. It is for later stages, and is not stored."""


class FailureRow(BaseModel):
    """Something that could not be measured under one allocator."""

    allocator: str
    subject: str
    reason: str
    suite: str = ""
    problem: Because = None

    @classmethod
    def of(cls, subject: Subject, allocator: str, problem: Problem) -> Self:
        place = {"allocator": allocator, "suite": subject.suite, "subject": subject.id}
        return cls(**place, reason=sentence(problem), problem=problem)
