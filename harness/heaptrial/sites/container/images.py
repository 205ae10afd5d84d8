"""Finds or makes the image for a name. The engine keeps what is made, under a key of its inputs."""

import difflib
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from filelock import FileLock

from heaptrial.builder.cache import digest, files_digest
from heaptrial.builder.commands import attempt, failure, run_step
from heaptrial.errors import BuildError, HeaptrialError, InputError, UnavailableError
from heaptrial.paths import cache_folder, data_folder
from heaptrial.progress import Progress
from heaptrial.sites.container.bootstrap import bootstrap, obstacle
from heaptrial.sites.container.engine import Engine
from heaptrial.sites.container.layers import Layers, layers_file
from heaptrial.text import one_line

_REFERENCE = re.compile(r"[A-Za-z0-9][\w.:/@-]{0,254}", re.ASCII)
_PROXIES = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
_DEFAULT_REGISTRY = "library"


def label_of(name: str) -> str:
    """What results call the image. It names no registry, and can name a folder."""
    if not _REFERENCE.fullmatch(name):
        raise InputError(
            f"--container '{one_line(name, 80)}': expected {', '.join(layers_file().releases)} "
            "or the name of an image"
        )
    return "-".join(re.findall(r"[\w.]+", name.rpartition("/")[2]))[:64] or "image"


def proxy_variables() -> list[str]:
    return [name for name in _PROXIES if name in os.environ]


def _repository(name: str) -> str:
    prefix = os.environ.get("HEAPTRIAL_IMAGE_PREFIX", "heaptrial")
    return f"{prefix}/{'-'.join(re.findall('[a-z0-9]+', label_of(name).lower()))}"


def _new_log(name: str) -> Path:
    log = cache_folder() / "images" / f"{re.sub('[/:]', '-', name)}.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_bytes(b"")
    return log


def _cached_image(engine: Engine, tag: str, make: Callable[[Path], None]) -> str:
    if found := engine.image_id(tag):
        return found
    (cache_folder() / "images").mkdir(parents=True, exist_ok=True)
    with FileLock(cache_folder() / "images" / f"{digest(tag)[:16]}.lock"):
        if not engine.image_id(tag):
            make(_new_log(tag))
    if made := engine.image_id(tag):
        return made
    raise HeaptrialError(f"the image {tag} vanished as soon as it was made")


def _full_name_advice(log: Path, how: str) -> str:
    """Podman guesses no registry, but for the few names that it has an alias for."""
    is_short = "short-name" in log.read_text("utf-8", "replace")
    return f"Podman needs an image's full name: {how}" if is_short else ""


def _make_base(engine: Engine, release: str, tag: str, progress: Progress, log: Path) -> None:
    """The host's mirror comes first: it is the one source that is known to be reachable."""
    hindrance = obstacle()
    registry = os.environ.get("HEAPTRIAL_REGISTRY")
    if hindrance is None and registry is None:
        progress.note(f"bootstrapping {release} from this machine's Debian mirror, once")
        try:
            return bootstrap(engine, release, tag, log)
        except BuildError as error:
            remedy = f"to pull the image instead, set HEAPTRIAL_REGISTRY={_DEFAULT_REGISTRY}"
            raise BuildError(error.cause, advice=f"{error.advice}\n{remedy}") from None
    # Podman has an alias for `debian`, and none for `library/debian`.
    place = "" if registry in (None, "", _DEFAULT_REGISTRY) else f"{registry}/"
    official = f"{place}debian:{release}-slim"
    progress.note(f"pulling {official}")
    if attempt([engine.program, "pull", official], log.parent, log):
        return engine.tag(official, tag)
    if hindrance:
        failed = failure(f"{release} cannot be bootstrapped ({hindrance}), and pulling it", log)
        advice = _full_name_advice(log, "set HEAPTRIAL_REGISTRY to REGISTRY/library")
        raise BuildError(failed.cause, advice=advice) if advice else failed
    progress.note(f"no registry answers; bootstrapping {release} from this machine's mirror, once")
    return bootstrap(engine, release, tag, log)


def _base_image(engine: Engine, name: str, progress: Progress) -> str:
    tag, releases = f"{_repository(name)}:base", layers_file().releases
    if name in releases:
        return _cached_image(engine, tag, partial(_make_base, engine, name, tag, progress))
    if found := engine.image_id(name):
        return found
    if near := difflib.get_close_matches(name, releases, n=1, cutoff=0.75):
        raise InputError(f"no image is called '{name}'; did you mean '{near[0]}'?")
    progress.note(f"pulling {name}")
    log = _new_log(tag)
    if attempt([engine.program, "pull", name], log.parent, log) and (got := engine.image_id(name)):
        return got
    complaint = one_line(log.read_text("utf-8", "replace").strip().splitlines()[-1])
    raise UnavailableError(
        f"the image {name} is not here, and cannot be pulled: {complaint}",
        advice=_full_name_advice(log, f"give it as REGISTRY/{name}"),
    )


def _add_layer(
    engine: Engine, below: str, packages: list[str], tag: str, progress: Progress, log: Path
) -> None:
    progress.note(f"making the image {tag}, once")
    arguments = [f"BASE={below}", f"PACKAGES={' '.join(packages)}", *proxy_variables()]
    argv = [engine.program, "build", "--force-rm", "--network", "host", "--tag", tag]
    argv += [word for argument in arguments for word in ("--build-arg", argument)]
    what = f"adding {one_line(', '.join(packages), 80)} to the image"
    run_step(what, [*argv, "."], data_folder("docker"), log)


def layered_image(
    engine: Engine, name: str, layers: Layers, progress: Progress
) -> tuple[str, dict[str, BuildError]]:
    """The image's id, and the layers that had to be left out. The first cannot be."""
    recipe = files_digest(data_folder("docker") / file for file in ("Dockerfile", "install.sh"))
    image, below = _base_image(engine, name, progress), f"{_repository(name)}:base"
    # BuildKit takes an image's name in FROM, and not its id.
    engine.tag(image, below)
    failures = {}
    for position, (layer, packages) in enumerate(layers.items()):
        tag = f"{_repository(name)}:{layer}-{digest([image, recipe, packages])[:12]}"
        make = partial(_add_layer, engine, below, packages, tag, progress)
        try:
            image, below = _cached_image(engine, tag, make), tag
        except BuildError as error:
            if position == 0:
                raise
            failures[layer] = error
    return image, failures
