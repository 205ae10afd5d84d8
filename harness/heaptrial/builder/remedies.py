"""Says how to install something on this distribution, given Debian's name for it."""

import platform
from contextlib import suppress

_INSTALLERS = {
    "ubuntu": "apt-get install",
    "debian": "apt-get install",
    "fedora": "dnf install",
    "suse": "zypper install",
    "arch": "pacman -S",
}
_NAMES = {
    "linux-perf": {
        "ubuntu": "linux-tools-$(uname -r)",
        "fedora": "perf",
        "suse": "perf",
        "arch": "perf",
    },
    "build-essential": {
        "fedora": "gcc gcc-c++ make",
        "suse": "gcc gcc-c++ make",
        "arch": "base-devel",
    },
}
_WITH_DEBIANS_NAMES = ("ubuntu", "debian")


def _family() -> str | None:
    with suppress(OSError):
        system = platform.freedesktop_os_release()
        names = [system["ID"], *system.get("ID_LIKE", "").split()]
        return next((name for name in names if name in _INSTALLERS), None)
    return None


def installing(*packages: str) -> str:
    family = _family() or ""
    names = [_NAMES.get(package, {}).get(family, package) for package in packages]
    is_known = all(family in _NAMES.get(package, {}) for package in packages)
    if is_known or family in _WITH_DEBIANS_NAMES:
        return f"sudo {_INSTALLERS[family]} {' '.join(names)}"
    return f"install what Debian calls {' '.join(packages)}"
