"""A git repository that holds a small allocator, as its maintainer would have it."""

import hashlib
import subprocess
from pathlib import Path
from unittest import mock

from heaptrial.catalogue.settings import Settings
from heaptrial.gate.request import GateRequest
from heaptrial.pipeline.gate import Gate
from heaptrial.progress import Progress
from heaptrial.sites.choice import site_for
from support import TESTS, require_tool

SAFE = "#define ON_DOUBLE_FREE ABORT\n"
CARELESS = ""
UNBUILDABLE = "#error half done\n"
BUILD = ["cc", "-g", "-shared", "-fPIC", "-fno-builtin", "mine.c", "-o", "libmine.so"]
RECIPE = f'library = "libmine.so"\nbuild = [{BUILD}]\n[source]\nfolder = "."\n'


def git(*arguments, at="."):
    author = ["-c", "user.name=test", "-c", "user.email=test@invalid"]
    command = [require_tool("git"), "-C", at, *author, "-c", "protocol.file.allow=always"]
    finished = subprocess.run([*command, *arguments], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    return finished.stdout.strip()


def commit(title, options=None, at="."):
    """`options` is the new text of the header that chooses the allocator's defences."""
    if options is not None:
        Path(at, "options.h").write_text(options)
    git("add", "--all", "--", ".", ":!*.toml", at=at)
    git("commit", "--quiet", "--allow-empty", "-m", title, at=at)
    return git("rev-parse", "HEAD", at=at)


def new_repository(options=SAFE, at="."):
    Path(at).mkdir(exist_ok=True)
    git("init", "--quiet", "--initial-branch=main", at=at)
    source = (TESTS / "allocators/toy.c").read_text()
    Path(at, "mine.c").write_text(f'#include "options.h"\n{source}')
    return commit("Begin", options, at)


def gate_against(revision, only="double-free/immediate/64", bisect=False, **settings):
    """A real gate, without the time that charts take. No commit has the recipe."""
    Path("mine.toml").write_text(RECIPE)
    chosen = Settings(only=[only] if isinstance(only, str) else only, **settings)
    request = GateRequest(candidate="mine.toml", against=revision, bisect=bisect, settings=chosen)
    with mock.patch("heaptrial.pipeline.run.write_reports"):
        return Gate(site_for, Progress()).run(request)


def every_file(folder="."):
    """Those of .git too, but not results."""
    return {
        path: hashlib.sha256(path.read_bytes()).hexdigest()
        for path in Path(folder).rglob("*")
        if path.is_file() and "heaptrial-results" not in path.parts
    }
