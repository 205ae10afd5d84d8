"""The names in braces that a workload's declaration may use. Any other braces are plain text."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

WHEN_PLANNED = ("here", "inputs", "python")
WHEN_RUN = ("scratch", "socket", "port")

# ${port} is a shell's or a configuration file's own variable.
_PLACEHOLDER = re.compile(r"(?<!\$)\{(" + "|".join(WHEN_PLANNED + WHEN_RUN) + r")\}")


def filled(text: str, values: Mapping[str, str]) -> str:
    """Placeholders without a value stay, for a later stage."""
    return _PLACEHOLDER.sub(lambda match: values.get(match[1], match[0]), text)


def placeholders_in(texts: Iterable[str]) -> set[str]:
    return {name for text in texts for name in _PLACEHOLDER.findall(text)}


def files_under(name: str, folder: Path, texts: Iterable[str]) -> list[str]:
    """What `{name}/PATH` declares in each text. Where no such path exists, the whole folder."""
    files = []
    for text in texts:
        for rest in re.split(rf"(?<!\$)\{{{name}\}}", text)[1:]:
            # The path may hold spaces, or be one word of a shell's line or of a list.
            paths = (f"{folder}{end}" for end in (rest, re.split(r"[\s:;,'\")]", rest)[0]))
            files.append(next(filter(os.path.exists, paths), str(folder)).rstrip("/"))
    return files
