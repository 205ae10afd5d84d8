"""Reads what a built program is made of."""

from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path
from typing import TypeVar

from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from heaptrial.model.arm import Target

MACHINES = {Target.AARCH64: "AArch64"}

T = TypeVar("T")


def _read(path: Path | str, parts: Callable[[ELFFile], Iterator[T]]) -> list[T]:
    """Nothing, for what is no ELF file."""
    try:
        with Path(path).open("rb") as file:
            return list(parts(ELFFile(file)))
    except (OSError, ELFError):
        return []


def is_foreign_to(target: Target, path: Path | str) -> bool:
    return _read(path, lambda elf: iter([elf.get_machine_arch()])) not in ([], [MACHINES[target]])


def _symbols(elf: ELFFile, table: str) -> Iterator[tuple[str, bool]]:
    for section in elf.iter_sections(table):
        yield from ((s.name, s["st_shndx"] != "SHN_UNDEF") for s in section.iter_symbols())


def uses_symbol(path: Path | str, pattern: str) -> bool:
    found = _read(path, lambda elf: chain(_symbols(elf, "SHT_DYNSYM"), _symbols(elf, "SHT_SYMTAB")))
    return any(fnmatchcase(name, pattern) for name, _ in found)


def exports_malloc(path: Path) -> bool:
    return ("malloc", True) in _read(path, lambda elf: _symbols(elf, "SHT_DYNSYM"))


def loaded_parts(path: Path) -> list[bytes]:
    """What the program runs with, less notes and debugging data, which name its flags."""

    def parts(elf: ELFFile) -> Iterator[bytes]:
        loaded = (s for s in elf.iter_sections() if s["sh_flags"] & SH_FLAGS.SHF_ALLOC)
        return (section.data() for section in loaded if section["sh_type"] != "SHT_NOTE")

    return _read(path, parts)


def needed_libraries(path: Path) -> list[str]:
    def names(elf: ELFFile) -> Iterator[str]:
        for segment in elf.iter_segments("PT_DYNAMIC"):
            yield from (tag.needed for tag in segment.iter_tags("DT_NEEDED"))

    return _read(path, names)
