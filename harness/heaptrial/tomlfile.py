"""Reads TOML that users type into checked models, with errors that name the file and the key."""

import json
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from heaptrial.errors import InputError
from heaptrial.text import one_line, suggestion

MAX_FILE_BYTES = 1 << 20
MAX_NESTING = 16

_PART = r"""(?:[\w-]++|(?<!\\)"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_DOTTED = re.compile(rf"{_PART}(?:[ \t]*+\.[ \t]*+{_PART})*+")


class Declared(BaseModel):
    """A table in a user's file: no unknown keys, and no guessing at types."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False, defer_build=True)


Model = TypeVar("Model", bound=BaseModel)


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not contain a NUL character")
    return text


Text = Annotated[str, AfterValidator(_without_nul)]
"""A string that can be a path, an argument or the value of a variable."""


def read_text(path: Path) -> str:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: expected a file")
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    try:
        return re.sub(r"\r\n?", "\n", content.decode(json.detect_encoding(content)))
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text (at byte {error.start})") from None


def _is_too_deep(value: Any, room: int = MAX_NESTING) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return room == 0 or any(_is_too_deep(child, room - 1) for child in children)


def _with_its_line(error: ValueError, text: str) -> str:
    """Quoted in ASCII, which shows up a no-break space or a curly quote."""
    place = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(place[1]) - 1] if place else ""
    return one_line(str(error)) + (f": {line[:80]!a}" if line else "")


def _has_too_many_parts(key: str) -> bool:
    """With room to spare, since it may lie in a comment or a long string and be no key."""
    return key.count(".") > 8 * MAX_NESTING and len(re.findall(_PART, key)) > 8 * MAX_NESTING


def parse_toml(text: str, origin: Path) -> dict[str, Any]:
    too_deep = InputError(f"{origin}: nested deeper than the limit of {MAX_NESTING} levels")
    # The parser takes quadratic time over a long dotted key, so look before calling it.
    if any(map(_has_too_many_parts, _DOTTED.findall(text))):
        raise too_deep
    try:
        table = tomllib.loads(text)
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise InputError(f"{origin}: not valid TOML: {_with_its_line(error, text)}") from None
    if _is_too_deep(table):
        raise too_deep
    return table


def _known_keys(model: type[BaseModel]) -> set[str]:
    schema = model.model_json_schema()
    tables = [schema, *schema.get("$defs", {}).values()]
    return {key for table in tables for key in table.get("properties", {})}


def validate(model: type[Model], table: dict[str, Any], origin: Path | str) -> Model:
    try:
        return model.model_validate(table)
    except ValidationError as error:
        problems = error.errors()
    # A misspelt key also shows as a missing one, and the spelling is the cause.
    problem = next((p for p in problems if p["type"] == "extra_forbidden"), problems[0])
    key = one_line(".".join(str(part) for part in problem["loc"] if "[" not in str(part)))
    if problem["type"] == "extra_forbidden":
        hint = suggestion(str(problem["loc"][-1]), _known_keys(model))
        raise InputError(f"{origin}: unknown key '{key}'{hint}")
    if problem["type"] == "missing":
        raise InputError(f"{origin}: the key '{key}' is required")
    expected = problem["msg"].removeprefix("Value error, ").replace("Input should be", "expected")
    if problem["type"] == "model_type":
        expected = "expected a table"
    if not key:
        raise InputError(f"{origin}: {expected}")
    raise InputError(f"{origin}: {key}: {expected}, not {one_line(repr(problem['input']), 60)}")


def load(model: type[Model], path: Path) -> Model:
    return validate(model, parse_toml(read_text(path), path), path)
