"""The `docker` or `podman` command."""

import os
import shutil
from dataclasses import dataclass

from heaptrial.builder.system import ask
from heaptrial.errors import HeaptrialError, UnavailableError
from heaptrial.text import one_line

_SNAP_ROOT = "Docker Root Dir: /var/snap/"
_SNAP = (
    "docker is installed from snap, which can mount neither /tmp nor anything else outside your "
    "home folder; install your distribution's docker or podman package instead"
)


@dataclass(frozen=True)
class Engine:
    program: str
    is_rootless: bool

    def image_id(self, reference: str) -> str | None:
        """None if the image is not on this machine."""
        found = ask(self.program, "image", "inspect", "--format", "{{.Id}}", "--", reference)
        if found.returncode != 0:
            return None
        return "sha256:" + found.stdout.strip().removeprefix("sha256:")

    def tag(self, reference: str, name: str) -> None:
        tagged = ask(self.program, "tag", reference, name)
        if tagged.returncode != 0:
            raise HeaptrialError(f"cannot name the image {name}: {one_line(tagged.stderr)}")

    def remove_container(self, name: str) -> None:
        ask(self.program, "rm", "--force", name)

    def as_calling_user(self) -> list[str]:
        """A rootless engine maps the container's root to the caller."""
        return ["--user", "0:0" if self.is_rootless else f"{os.getuid()}:{os.getgid()}"]


def find_engine() -> Engine:
    """The first that answers, since a machine may have an idle Docker beside Podman."""
    chosen = os.environ.get("HEAPTRIAL_ENGINE")
    programs = list(filter(shutil.which, [chosen] if chosen else ["docker", "podman"]))
    if not programs:
        wanted = f"'{chosen}' (from HEAPTRIAL_ENGINE)" if chosen else "docker or podman"
        raise UnavailableError(f"--container needs {wanted}, and it is not installed")
    complaints = []
    for program in programs:
        answer = ask(program, "info")
        if _SNAP_ROOT in answer.stdout:
            complaints.append(_SNAP)
        elif answer.returncode == 0:
            lines = {line.strip() for line in answer.stdout.splitlines()}
            return Engine(program, is_rootless=bool(lines & {"rootless", "rootless: true"}))
        else:
            complaints.append(
                f"{program} is installed, but its engine does not answer; start it, and check "
                f"that you may use it: {one_line(answer.stderr, 300)}"
            )
    raise UnavailableError(complaints[0])
