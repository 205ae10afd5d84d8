"""Works out the arguments and environment that put an allocator into a program."""

import hashlib
import os
import re
from collections.abc import Callable
from pathlib import Path

from heaptrial.errors import HeaptrialError
from heaptrial.model import Arm, Command

CONTAINED_ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/bin:/bin", "LC_ALL": "C"}
# The loader splits LD_PRELOAD at spaces and colons, expands $, and has no way to quote.
UNQUOTABLE = re.compile(r"[\s:$]")


def loadable_path(library: str, aliases: Path) -> str:
    """`library`, or a link to it in `aliases` where the loader could not read its path."""
    if not UNQUOTABLE.search(library):
        return library
    if UNQUOTABLE.search(str(aliases)):
        raise HeaptrialError(f"cannot preload {library}: set TMPDIR to a path without spaces")
    path = Path(library)
    link = aliases / hashlib.sha256(os.fsencode(library)).hexdigest()[:12]
    if UNQUOTABLE.search(path.name):
        link, target, inside = link.with_suffix(".so"), path, ""
    else:
        # The folder is linked, so that $ORIGIN still finds the library's neighbours.
        target, inside = path.parent, path.name
    if not link.is_symlink():
        link.symlink_to(target)
    return str(link / inside)


def invocation(
    command: Command, arm: Arm, loadable: Callable[[str], str], helper: Path | None = None
) -> tuple[list[str], dict[str, str]]:
    """`helper` is preloaded ahead of the allocator: the observer or the witness."""
    library = arm.soname or loadable(arm.path)
    env = CONTAINED_ENVIRONMENT | command.env | arm.env | {"LD_PRELOAD": library}
    if helper is not None:
        env["LD_PRELOAD"] = f"{loadable(str(helper))}:{library}"
        env |= {"HEAPTRIAL_LIBRARY": library, "HEAPTRIAL_PROGRAM": command.argv[0]}
        if arm.prefix:
            env["HEAPTRIAL_PREFIX"] = "1"
    return [*arm.prefix, *command.argv], env
