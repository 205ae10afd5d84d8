"""Works out the arguments and environment that put an allocator into a program."""

import hashlib
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from heaptrial.errors import HeaptrialError
from heaptrial.model import Arm, Command

CONTAINED_ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/bin:/bin", "LC_ALL": "C"}
# The loader splits LD_PRELOAD at spaces and colons, expands $, and has no way to quote.
# qemu splits its variables at commas.
UNQUOTABLE = re.compile(r"[\s:$,]")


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


def _is_script(path: str) -> bool:
    with suppress(OSError), Path(path).open("rb") as file:
        return file.read(2) == b"#!"
    return False


def _relayed(
    argv: list[str], env: dict[str, str], loader: list[str], relay: str
) -> tuple[list[str], dict[str, str]]:
    """Keeps a loader's libc from the system's loader; native/relay.c says how."""
    if search_path := env.pop("LD_LIBRARY_PATH", None):
        loader = [loader[0], "--library-path", search_path, *loader[1:]]
    libraries = env["LD_PRELOAD"]
    env["HEAPTRIAL_LOADER"] = "\n".join([libraries, *loader])
    if _is_script(argv[0]):  # a loader cannot start one
        return argv, env | {"LD_PRELOAD": relay}
    return [*loader, *argv], env | {"LD_PRELOAD": f"{libraries}:{relay}"}


def invocation(
    command: Command, arm: Arm, loadable: Callable[[str], str], helper: Path | None = None
) -> tuple[list[str], dict[str, str]]:
    """`helper` is preloaded ahead of the allocator: the observer, the witness or the tally."""
    library = arm.soname or loadable(arm.path)
    preloads = [library, *map(loadable, command.preload)]
    env = CONTAINED_ENVIRONMENT | command.env | arm.env
    if helper is not None:
        preloads.insert(0, loadable(arm.helpers.get(helper.name, str(helper))))
        env |= {"HEAPTRIAL_LIBRARY": library, "HEAPTRIAL_PROGRAM": command.argv[0]}
        if arm.prefix and not arm.relay:
            env["HEAPTRIAL_PREFIX"] = "1"
    env["LD_PRELOAD"] = ":".join(preloads)
    if arm.emulator:
        # The emulator's own loader must not see the target's libraries.
        return [*arm.emulator, "-E", f"LD_PRELOAD={env.pop('LD_PRELOAD')}", *command.argv], env
    if arm.relay:
        return _relayed(command.argv, env, arm.prefix, loadable(arm.relay))
    return [*arm.prefix, *command.argv], env
