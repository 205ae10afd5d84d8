"""What the search for weaknesses looks for and brings back. native/search/ defines both."""

from enum import StrEnum
from typing import Annotated

from pydantic import BaseModel, Field

from heaptrial.model.calls import Call
from heaptrial.model.program import Count
from heaptrial.model.trial import Amount

_BAND_EDGES = (1 << 10, 128 << 10)
Slot = Annotated[int, Field(ge=0, lt=1 << 17)]


class Aim(StrEnum):
    """A goal of the search."""

    REUSE = "reuse"
    OVERLAP = "overlap"
    ADJACENT = "adjacent"
    CHOSEN_ADDRESS = "chosen-address"
    LEAK = "leak"
    UNNOTICED_FREE = "unnoticed-free"
    UNNOTICED_OVERFLOW = "unnoticed-overflow"


UNNOTICED = (Aim.UNNOTICED_FREE, Aim.UNNOTICED_OVERFLOW)
"""Goals that are reached by running to the end, with or without harm."""


class Way(StrEnum):
    """A misuse. Each is a function in exploits/runtime/moves.h."""

    FREE_AGAIN = "free_again"
    REALLOC_AGAIN = "realloc_again"
    FREE_INSIDE = "free_inside"
    REALLOC_INSIDE = "realloc_inside"
    FREE_FORGED = "free_forged"
    OVERWRITE_HEADER = "overwrite_header"
    READ_NEW = "read_new"
    READ_FREED = "read_freed"
    OVERFLOW_INVERTING = "overflow_inverting"
    OVERFLOW_FILLING = "overflow_filling"
    LINK_PLAINLY = "link_plainly"
    LINK_BY_XOR = "link_by_xor"
    LINK_BY_SUM = "link_by_sum"
    COPY_LINK = "copy_link"


class Misuse(BaseModel):
    kind: Way
    slot: Slot
    offset: Count
    other: Slot | None = None
    target: Slot | None = None
    words: tuple[Count, Count, Count, Count]


class Lead(BaseModel):
    """A shrunk attack. It is a finding only once its program has worked in fresh trials."""

    goal: Aim
    size: Count
    sizes: tuple[Count, Count]
    """The least and the greatest size that it was seen to work at."""
    effort: Count
    """Allocator calls."""
    rate: Annotated[float, Field(gt=0, le=1)]
    """In the samples that chose it, and so too high. It only ranks leads."""
    knows_usable_size: bool
    calls: Annotated[list[Call], Field(min_length=1, max_length=256)]
    misuse: Misuse | None = None

    @property
    def way(self) -> Way | None:
        return self.misuse.kind if self.misuse else None

    @property
    def band(self) -> int:
        return sum(self.size > edge for edge in _BAND_EDGES)

    @property
    def cost(self) -> float:
        """A low rate weighs more than a few more calls."""
        return self.effort / self.rate**2


class Effort(BaseModel):
    """What one round spent."""

    cpu_s: Amount
    screening_s: Amount
    screened: Count
    processes: Count
    cut_short: Count
    by_goal: dict[Aim, Count]
