"""Makes a Debian base image from the host's own mirror, with no image registry."""

import os
import platform
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from heaptrial.builder.commands import run_step
from heaptrial.builder.system import ask
from heaptrial.sites.container.engine import Engine

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
# What apt needs to be told in order to use the mirror as the host does.
_APT_SETTINGS = (
    "Acquire::Check-Date",
    "Acquire::Check-Valid-Until",
    "Acquire::http::Proxy",
    "Acquire::https::Proxy",
)
_ALIASES = ("stable", "oldstable", "testing", "unstable", "sid")


@dataclass(frozen=True)
class Mirror:
    main: str
    security: str | None

    def sources(self, release: str) -> list[str]:
        lines = [f"deb {self.main} {release} main"]
        return lines + ([f"deb {self.security} {release}-security main"] if self.security else [])


def _direct(address: str) -> str:
    """Cloud images keep their mirrors in a list file, which the container would lack."""
    if not address.startswith("mirror+file:"):
        return address.rstrip("/")
    listed = Path(address.removeprefix("mirror+file:")).read_text("utf-8").splitlines()
    return next(line.split()[0] for line in listed if line.strip() and line[0] != "#")


def mirror_among(targets: list[str], codename: str) -> Mirror | None:
    """Each target is `suite component address`. Other vendors use the same suites' names."""
    found = [words for words in map(str.split, targets) if len(words) == 3 and words[1] == "main"]
    found.sort(key=lambda words: not words[2].rstrip("/").endswith(("debian", "debian-security")))
    suites = (codename, *_ALIASES)

    def address(ending: str) -> str | None:
        names = {suite + ending for suite in suites}
        return next((_direct(place) for suite, _, place in found if suite in names), None)

    main = address("")
    return Mirror(main, address("-security")) if main else None


def configured_mirror() -> Mirror | None:
    if chosen := os.environ.get("HEAPTRIAL_MIRROR", "").split():
        return Mirror(chosen[0], chosen[1] if len(chosen) > 1 else None)
    try:
        system = platform.freedesktop_os_release()
    except OSError:
        return None
    if system["ID"] != "debian":
        return None
    fields = "$(RELEASE) $(COMPONENT) $(REPO_URI)"
    targets = ask(
        "apt-get", "indextargets", "--no-release-info", "--format", fields
    ).stdout.splitlines()
    return mirror_among(targets, system.get("VERSION_CODENAME", ""))


def obstacle() -> str | None:
    """Why this machine cannot bootstrap, if it cannot."""
    if not (shutil.which("mmdebstrap") or (shutil.which("debootstrap") and os.getuid() == 0)):
        return "mmdebstrap is not installed"
    if not KEYRING.exists():
        return "debian-archive-keyring is not installed, so no package could be verified"
    if configured_mirror() is None:
        return "apt names no Debian mirror, and HEAPTRIAL_MIRROR is not set"
    return None


def _with_mmdebstrap(release: str, mirror: Mirror, settings: list[str]) -> list[list[str]]:
    options = ["--variant=apt", "--include=ca-certificates", f"--keyring={KEYRING}"]
    options += ["--dpkgopt=force-unsafe-io", *(f"--aptopt={setting}" for setting in settings)]
    return [["mmdebstrap", *options, release, "base.tar", *mirror.sources(release)]]


def _with_debootstrap(release: str, mirror: Mirror, folder: Path) -> list[list[str]]:
    options = ["--variant=minbase", "--include=ca-certificates", f"--keyring={KEYRING}"]
    (folder / "sources.list").write_text("\n".join(mirror.sources(release)) + "\n", "utf-8")
    return [
        ["debootstrap", *options, release, "root", mirror.main],
        ["cp", "sources.list", "root/etc/apt/sources.list"],
        ["cp", "settings", "root/etc/apt/apt.conf.d/99mirror"],
        ["tar", "-C", "root", "--exclude=./var/cache/apt/archives/*.deb", "-cf", "base.tar", "."],
    ]


def bootstrap(engine: Engine, release: str, name: str, log: Path) -> None:
    """Both tools check every package against Debian's signed lists."""
    mirror = configured_mirror()
    assert mirror, "obstacle() is asked first"
    settings = ask("apt-config", "dump", *_APT_SETTINGS).stdout.splitlines()
    with tempfile.TemporaryDirectory(prefix="heaptrial-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch)
        if shutil.which("mmdebstrap"):
            steps = _with_mmdebstrap(release, mirror, settings)
        else:
            (folder / "settings").write_text("\n".join(settings) + "\n", "utf-8")
            steps = _with_debootstrap(release, mirror, folder)
        for step in [*steps, [engine.program, "import", "base.tar", name]]:
            run_step(f"bootstrapping {release}", step, folder, log)
