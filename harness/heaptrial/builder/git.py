"""Copies revisions out of a user's git repository, and writes nothing into it."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Self

from heaptrial.builder.commands import find_tool
from heaptrial.catalogue.recipe import Need
from heaptrial.errors import InputError, UnavailableError
from heaptrial.paths import cache_folder
from heaptrial.progress import Progress
from heaptrial.text import one_line

_SUBMODULE_MODE = "160000"
# With these, git writes a scratch index and nothing else, and starts nothing of the user's.
_LEAVING_NO_TRACE = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "core.splitIndex=false")


@cache
def _environment() -> dict[str, str]:
    """A hook's variables name one repository, and would be applied to its submodules too."""
    listing = [find_tool(Need(tool="git")), "rev-parse", "--local-env-vars"]
    names = subprocess.run(listing, capture_output=True, text=True).stdout.split()
    local = {name for name in names if not name.startswith("GIT_CONFIG")}
    kept = {name: value for name, value in os.environ.items() if name not in local}
    return kept | {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}


class GitError(UnavailableError):
    """git refused, and the cause is in its own words."""


def git(folder: Path, *arguments: str | Path, **env: str) -> str:
    settings = [word for setting in _LEAVING_NO_TRACE for word in ("-c", setting)]
    finished = subprocess.run(
        ["git", "-C", folder, *settings, *arguments],
        env=_environment() | env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    if finished.returncode:
        raise GitError(f"git: {one_line(os.fsdecode(finished.stderr), 400)}")
    return os.fsdecode(finished.stdout).removesuffix("\n")


def answer(folder: Path, *arguments: str | Path) -> str:
    """For a question that git may answer with no. That is then an empty text."""
    try:
        return git(folder, *arguments)
    except GitError:
        return ""


def _commit_in(repository: Path, revision: str) -> str:
    # The store of a submodule that was removed names a work tree that is gone.
    verify = ("--work-tree=.", "rev-parse", "--verify", "--quiet", "--end-of-options")
    found = answer(repository, *verify, revision)
    return found and answer(repository, *verify, f"{found}^{{commit}}")


def _submodules(listing: str) -> Iterator[tuple[str, str]]:
    """Each path with its commit, from `ls-files --stage -z`."""
    for entry in listing.split("\0"):
        if entry.startswith(_SUBMODULE_MODE):
            facts, _, path = entry.partition("\t")
            yield path, facts.split()[1]


def _declared(tree: Path, path: str) -> tuple[str, str]:
    """The name and the address that .gitmodules gives a submodule."""
    listing = answer(tree, "config", "--null", "--file", ".gitmodules", "--list")
    values = dict(entry.partition("\n")[::2] for entry in listing.split("\0"))
    for key, value in values.items():
        if key.endswith(".path") and value == path:
            section = key.removesuffix(".path")
            return section.removeprefix("submodule."), values.get(f"{section}.url", "")
    return path, ""


def _remote(repository: Path) -> str:
    names = answer(repository, "remote").split()
    return "origin" if "origin" in names or not names else names[0]


def _absolute_address(address: str, parent: Path) -> str:
    """A submodule's address may start from that of the repository which holds it."""
    if not address.startswith(("./", "../")):
        return address
    base = answer(parent, "remote", "get-url", _remote(parent)).rstrip("/") or str(parent)
    while address.startswith(("./", "../")):
        step, _, address = address.partition("/")
        if step == "..":
            base = base[: max(base.rfind("/"), base.rfind(":") + 1)]
    return base + ("" if base.endswith(":") else "/") + address


def _is_product(file: Path, root: Path) -> bool:
    """Results and the cache may lie in the tree without being ignored."""
    folders = (root / folder for folder in file.relative_to(root).parents[:-1])
    return any(f == cache_folder() or (f / "trials.jsonl").exists() for f in folders)


class Repository:
    """Whatever must be fetched goes into scratch repositories, which end with the `with` block."""

    def __init__(self, inside: Path, progress: Progress) -> None:
        try:
            self.root = Path(git(inside, "rev-parse", "--show-toplevel")).resolve()
        except GitError as error:
            raise InputError(f"{inside}: expected a git working tree ({error})") from None
        self._history = self.root
        self._progress = progress
        self._opened = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._opened.close()

    def scratch(self) -> Path:
        return Path(self._opened.enter_context(tempfile.TemporaryDirectory(prefix="heaptrial-")))

    def ask(self, *arguments: str) -> str:
        return git(self._history, *arguments)

    @property
    def head(self) -> str:
        """Empty before the first commit."""
        return _commit_in(self.root, "HEAD")

    @property
    def is_shallow(self) -> bool:
        return self.ask("rev-parse", "--is-shallow-repository") == "true"

    def deepen(self) -> None:
        """Gives a shallow clone its whole history, in a copy."""
        if not self.is_shallow:
            return
        copy, remote = self.scratch(), _remote(self.root)
        self._progress.note(f"the clone is shallow: fetching its history from {remote}")
        git(self.root, "clone", "--quiet", "--mirror", "--origin=heaptrial", "--", self.root, copy)
        # The clone's own settings hold its remote's address, and in CI the credentials too.
        config = git(self.root, "rev-parse", "--path-format=absolute", "--git-path", "config")
        wanted = [*(copy / "shallow").read_text().split(), f"refs/heads/*:refs/remotes/{remote}/*"]
        fetch = ("fetch", "--quiet", "--force", "--tags", "--unshallow", "--no-recurse-submodules")
        try:
            in_copy = (f"--git-dir={copy}", "-c", f"include.path={config}", "-c", "gc.auto=0")
            git(self.root, *in_copy, *fetch, "--", remote, *wanted)
        except GitError as error:
            raise UnavailableError(
                f"the clone is shallow, and its history cannot be fetched ({error})",
                advice="run git fetch --unshallow",
            ) from None
        self._history = copy

    def _known(self, revision: str) -> str:
        """A clone made for one branch knows the others only as the remote's."""
        names = (revision, f"refs/remotes/{_remote(self.root)}/{revision}")
        return next(filter(None, (_commit_in(self._history, name) for name in names)), "")

    def commit(self, revision: str) -> str:
        if not self._known(revision):
            self.deepen()
        if commit := self._known(revision):
            return commit
        raise InputError(f"'{one_line(revision)}' names no commit in {self.root}")

    def describe(self, commit: str) -> str:
        return one_line(self.ask("log", "-1", "--no-show-signature", "--format=%h %s", commit), 90)

    def export(self, commit: str, target: Path) -> None:
        self._export(self._history, self.root, commit, target)

    def _export(self, objects: Path, checkout: Path, commit: str, target: Path) -> None:
        """`git archive` would leave out submodules, and whatever is marked export-ignore."""
        target.mkdir(parents=True, exist_ok=True)
        index = {"GIT_INDEX_FILE": str(self.scratch() / "index")}
        folder = git(objects, "rev-parse", "--absolute-git-dir", GIT_WORK_TREE=str(target))
        there = (f"--git-dir={folder}", f"--work-tree={target}")
        git(target, *there, "read-tree", "--no-sparse-checkout", commit, **index)
        git(target, *there, "checkout-index", "--all", "--force", **index)
        for path, pinned in _submodules(git(target, *there, "ls-files", "--stage", "-z", **index)):
            self._export_submodule(checkout, target, path, pinned)

    def _export_submodule(self, parent: Path, tree: Path, path: str, commit: str) -> None:
        """From its checkout or from git's store of it, and otherwise from its address."""
        name, address = _declared(tree, path)
        stored = answer(parent, "rev-parse", "--git-path", f"modules/{name}")
        checkouts = [parent / path] if (parent / path / ".git").exists() else []
        checkouts += [parent / stored] if stored and (parent / stored).is_dir() else []
        place = next((one for one in checkouts if _commit_in(one, commit)), None)
        if place is None:
            address = answer(parent, "config", f"submodule.{name}.url") or address
            place = self._fetched(path, _absolute_address(address, parent), commit)
        self._export(place, place, commit, tree / path)

    def _fetched(self, path: str, address: str, commit: str) -> Path:
        self._progress.note(f"fetching the submodule {path}")
        copy = self.scratch()
        try:
            git(copy, "init", "--quiet", "--bare")
            git(copy, "remote", "add", "--", "origin", address)
            git(copy, "fetch", "--quiet", "--depth=1", "origin", commit)
        except GitError as error:
            raise UnavailableError(
                f"commit {commit[:12]} of the submodule {path} cannot be fetched ({error})",
                advice="run git submodule update --init --recursive",
            ) from None
        return copy

    def export_working_tree(self, target: Path) -> None:
        """Its files as they are now, less those that git ignores, such as an earlier build."""
        self._copy_files(self.root, target)

    def _copy_files(self, root: Path, target: Path) -> None:
        target.mkdir(parents=True, exist_ok=True)
        # An untracked file may be a stale product, so it keeps its age and the sources become new.
        for flags, copy in ((["--others"], shutil.copy2), (["--cached"], shutil.copy)):
            names = git(root, "ls-files", "-z", "--exclude-standard", "--deduplicate", *flags)
            for name in filter(None, names.split("\0")):
                file = root / name
                if (file.is_symlink() or file.is_file()) and not _is_product(file, root):
                    (target / name).parent.mkdir(parents=True, exist_ok=True)
                    copy(file, target / name, follow_symlinks=False)
                elif (file / ".git").exists():
                    self._copy_files(file, target / name)
        for path, pinned in _submodules(git(root, "ls-files", "--stage", "-z")):
            if not (root / path / ".git").exists():
                self._export_submodule(root, target, path, pinned)
