"""Finds cases, ABI checks and property probes. Each declares itself in its own source."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, field_validator

from heaptrial.catalogue.files import CXX_SUFFIXES, files_in, glance_at
from heaptrial.catalogue.names import Name
from heaptrial.errors import InputError
from heaptrial.model import MEMORY_CAP_KIB, Combine
from heaptrial.paths import data_folder
from heaptrial.tomlfile import Declared, parse_toml, read_text, validate

STANDARD_SIZES = [16, 24, 50, 64, 100, 4096, 262144]

_HEADER = re.compile(r"/\*[*!\s]*+heaptrial[ \t:]*+\n(.*?)\*/", re.DOTALL | re.IGNORECASE)
_OPENS_HEADER = re.compile(rb"/\* heaptrial|(?i:(?:/\*[*!\s]*+|//[ \t]*+)heaptrial[ \t:]*+\n)")
_RUNS_CASE = re.compile(rb"\bvoid\s+run_case\s*\([^()]{0,20}\)\s*\{")
_INCLUDED = re.compile(rb'#\s*include\s*"(?:[^"\n]*/)?([^"/\n]+)"')

Header = TypeVar("Header", bound=BaseModel)
Size = Annotated[int, Field(ge=0, lt=1 << 64)]


class SizedHeader(Declared):
    summary: str
    sizes: Annotated[list[Size], Field(max_length=64)] = Field(default_factory=list)
    timeout_s: Annotated[float, Field(ge=0.01, le=3600)] = 2.0

    @field_validator("sizes", mode="before")
    @classmethod
    def _expand_standard(cls, sizes: Any) -> Any:
        return STANDARD_SIZES if sizes == "standard" else sizes


class CaseHeader(SizedHeader):
    cwe: Annotated[int, Field(gt=0)]
    amounts: Annotated[dict[Name, Size], Field(max_length=64)] = Field(default_factory=dict)
    budget: str = ""
    advisory: str = ""
    scored: bool = True
    """False keeps it out of the stopped share. It is still run, shown and gated."""


class CheckHeader(Declared):
    summary: str
    source: str
    """The text that makes the promise."""
    memory_mib: Annotated[int, Field(ge=1, le=MEMORY_CAP_KIB >> 10)] = MEMORY_CAP_KIB >> 10
    """Low for a check of impossible sizes, where a faulty allocator may write without end."""


class PropertyHeader(SizedHeader):
    timeout_s: Annotated[float, Field(ge=0.01, le=3600)] = 30.0
    unit: str
    combine: Combine = "median"
    levels: list[str] = Field(default_factory=list)
    """Names for the values 0, 1, 2 and so on."""
    runs: Annotated[int, Field(ge=1, le=1000)] = 3
    """Fresh processes in the quick profile."""


@dataclass(frozen=True)
class Case:
    """One source at one amount and one size."""

    source: Path
    header: CaseHeader
    family: str
    variant: str
    size: int | None
    amount: int

    @property
    def id(self) -> str:
        return f"{self.family}/{self.variant}" + ("" if self.size is None else f"/{self.size}")


def sources_in(folder: Path) -> list[Path]:
    return files_in(folder, ".c", *CXX_SUFFIXES)


def declaring_sources(folder: Path) -> list[Path]:
    """Those that have a header or need one. The others may be a workload's, or a case's parts."""
    texts = {source: glance_at(source) for source in sources_in(folder)}
    parts = {os.fsdecode(name) for text in texts.values() for name in _INCLUDED.findall(text)}
    return [
        source
        for source, text in texts.items()
        if _OPENS_HEADER.search(text) or (_RUNS_CASE.search(text) and source.name not in parts)
    ]


def read_header(model: type[Header], source: Path) -> Header:
    text = read_text(source)
    match = _HEADER.search(text)
    if match is None:
        raise InputError(f"{source}: expected a comment that opens with the line '/* heaptrial'")
    # Padded so that an error's line number is the file's own.
    padding = "\n" * text.count("\n", 0, match.start(1))
    return validate(model, parse_toml(padding + match[1], source), source)


def cases_of(source: Path, folder: Path, suite: str) -> Iterator[Case]:
    """The first folder below `folder` is its family, and any others begin its variant."""
    *folders, stem = source.relative_to(folder).with_suffix("").parts
    family, stem = folders[0] if folders else suite, "/".join([*folders[1:], stem])
    header = read_header(CaseHeader, source)
    variants = {f"{stem}-{label}": amount for label, amount in header.amounts.items()}
    sizes: list[int | None] = [*dict.fromkeys(header.sizes)] or [None]
    for variant, amount in (variants or {stem: 0}).items():
        for size in sizes:
            yield Case(source, header, family, variant, size, amount)


def _is_check(source: Path) -> bool:
    return re.search(rb"\bvoid\s+run_check\s*\([^)]*\)\s*{", glance_at(source)) is not None


def find_checks(folder: Path) -> dict[str, tuple[Path, CheckHeader]]:
    """By id. An ABI check is a source that defines run_check."""
    sources = [source for source in sources_in(folder) if _is_check(source)]
    checks: dict[str, tuple[Path, CheckHeader]] = {}
    for source in sorted(sources, key=lambda source: source.with_suffix("")):
        name = str(source.relative_to(folder).with_suffix(""))
        if name in checks:
            raise InputError(f"{checks[name][0]} and {source} share the id {name}: rename one")
        checks[name] = source, read_header(CheckHeader, source)
    return checks


def find_cases(folder: Path, suite: str) -> list[Case]:
    sources = [source for source in declaring_sources(folder) if not _is_check(source)]
    return [case for source in sources for case in cases_of(source, folder, suite)]


def declarations(model: type[Header], suite: str) -> dict[Path, Header]:
    sources = sources_in(data_folder("exploits") / suite)
    return {source: read_header(model, source) for source in sorted(sources, key=lambda s: s.stem)}
