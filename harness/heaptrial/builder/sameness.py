"""Tells two builds of the same code from two builds of different code."""

from pathlib import Path

from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile


def _loaded(library: str) -> list[bytes]:
    """Debugging data and the build id follow the folder that a library was built in."""
    with Path(library).open("rb") as file:
        return [
            str(section["sh_size"]).encode()
            if section["sh_type"] == "SHT_NOBITS"
            else section.data()
            for section in ELFFile(file).iter_sections()
            if section["sh_flags"] & SH_FLAGS.SHF_ALLOC and section["sh_type"] != "SHT_NOTE"
        ]


def same_code(one: str, other: str) -> bool:
    """False where it cannot be shown, as for a library that only a container has."""
    try:
        return bool(sections := _loaded(one)) and sections == _loaded(other)
    except (OSError, ELFError):
        return False
