"""How a figure is found in what a workload or an allocator prints."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from heaptrial.tomlfile import Declared


def checked_pattern(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"expected a regular expression ({error})") from None
    return text


def _with_one_group(text: str) -> str:
    if re.compile(checked_pattern(text)).groups != 1:
        raise ValueError("expected a regular expression with one group, around the number")
    return text


class DeclaredMetric(Declared):
    pattern: Annotated[str, AfterValidator(_with_one_group)] | None = None
    scale: Annotated[float, Field(gt=0)] = 1.0
    better: Literal["higher", "lower"] | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.pattern is None and (self.better is None or self.scale != 1):
            raise ValueError("the key 'pattern' is required, unless 'better' stands alone")
        return self
