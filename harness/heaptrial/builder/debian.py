"""Fetches Debian packages with apt-get, which checks them against the signed lists. No root."""

import platform
import re
import shutil
from functools import cache
from pathlib import Path

from heaptrial.builder.commands import attempt, failure, find_tool, run_step, unpack
from heaptrial.builder.targets import current_build
from heaptrial.catalogue.recipe import Need
from heaptrial.errors import UnavailableError
from heaptrial.model.arm import Target
from heaptrial.paths import cache_folder

APT = Need(
    tool="apt-get",
    remedy="use --container bookworm, or name an installed library, as in -a NAME=/path/lib.so",
)
_ARCHITECTURES = {Target.AARCH64: "arm64"}
_APT_SETTINGS = Path("/etc/apt")


def release() -> str:
    try:
        facts = platform.freedesktop_os_release()
    except OSError:
        facts = {}
    return f"{facts.get('ID', 'linux')} {facts.get('VERSION_ID', '')} {platform.machine()}"


def _write_source_lists(folder: Path) -> None:
    """The machine's own archives, asked for their source packages."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for file in [*_APT_SETTINGS.glob("sources.list"), *_APT_SETTINGS.glob("sources.list.d/*")]:
        text = re.sub(r"(?m)^\s*deb-src\s.*$", "", file.read_text("utf-8", "replace"))
        text = re.sub(r"(?m)^\s*deb(?=\s)", "deb-src", text)
        (folder / file.name).write_text(re.sub(r"(?m)^Types:.*$", "Types: deb-src", text), "utf-8")


@cache
def _updated_private_lists(home: Path, for_source: bool, target: Target | None) -> list[str]:
    """apt options for package lists of our own, since the system's may be empty or stale."""
    from filelock import FileLock

    (home / "lists" / "partial").mkdir(parents=True, exist_ok=True)
    settings = [f"Dir::State::Lists={home}/lists", f"Dir::Cache={home}", "Debug::NoLocking=1"]
    if target:
        settings += [
            f"APT::{key}={_ARCHITECTURES[target]}" for key in ("Architecture", "Architectures")
        ]
        settings.append("Dir::State::Status=/dev/null")
    with FileLock(home / "update.lock"):
        if for_source:
            _write_source_lists(home / "sources")
            settings += ["Dir::Etc::SourceList=/dev/null", f"Dir::Etc::SourceParts={home}/sources"]
        options = [word for setting in settings for word in ("-o", setting)]
        (home / "update.log").unlink(missing_ok=True)
        # One unreachable archive fails the update, though the others may hold the package.
        attempt(["apt-get", *options, "update"], home, home / "update.log")
    return options


def _download(verb: list[str], choices: str, folder: Path, log: Path) -> None:
    for_source = verb[0] == "source"
    names = [name.strip() for name in choices.split("|")]
    target = None if for_source else current_build().target
    if not for_source and not target and attempt(["apt-get", *verb, names[0]], folder, log):
        return
    home = cache_folder() / "apt" / f"{release()}-{target or verb[0]}".replace(" ", "-")
    options = _updated_private_lists(home, for_source, target)
    if any(attempt(["apt-get", *options, *verb, name], folder, log) for name in names):
        return
    if b"Failed to fetch" in log.read_bytes():
        raise failure(f"downloading {names[0]}", log)
    if b"Failed to fetch" in (home / "update.log").read_bytes():
        raise failure(f"updating the package lists to find {names[0]}", home / "update.log")
    kind = f"{target} package" if target else "package"
    raise UnavailableError(
        f"{release()} has no {kind} {' or '.join(names)}", advice="try --container bookworm"
    )


def _described(archive: Path) -> str:
    name, version = archive.name.split("_")[:2]
    return f"{name} {version.replace('%3a', ':').removesuffix('.dsc')}"


def fetch_packages(packages: list[str], folder: Path, tree: Path, log: Path) -> str:
    find_tool(APT)
    for choices in packages:
        _download(["download"], choices, folder, log)
    archives = sorted(folder.glob("*.deb"))
    origin = ", ".join(map(_described, archives))
    for archive in archives:
        run_step(
            f"unpacking {archive.name}", ["dpkg-deb", "-x", archive.name, str(tree)], folder, log
        )
        archive.unlink()
    return f"Debian package {origin}"


def fetch_source(package: str, folder: Path, tree: Path, log: Path) -> str:
    """Unpacks the upstream release inside a source package, without Debian's patches."""
    find_tool(APT)
    _download(["source", "--download-only"], package, folder, log)
    archives = [*folder.glob("*.orig.tar.*"), *folder.glob("*.tar.*")]
    archive = next(path for path in archives if path.suffix != ".asc")
    unpack(archive, tree, log)
    return f"Debian source {_described(next(folder.glob('*.dsc')))}"
