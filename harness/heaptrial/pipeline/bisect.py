"""Finds the first commit that fails. git orders the commits, and keeps no state of the search."""

from collections.abc import Callable
from functools import cache

from heaptrial.builder.git import Repository
from heaptrial.gate.model import Bisection, Commit
from heaptrial.statistics.decisions import Answer

Trying = Callable[[str], Answer]
"""Undecided is a commit that cannot be judged, such as one that does not build."""


def _scope(repository: Repository, good: str, top: str, try_commit: Trying) -> list[str]:
    """A branch that forked before `good` may fail only because it lacks what came later."""
    listed = repository.ask("rev-list", "--boundary", top, f"^{good}").split()
    forks = [line[1:] for line in listed if line.startswith("-") and line[1:] != good]
    if all(try_commit(fork) is Answer.PASS for fork in forks):
        return listed
    return repository.ask("rev-list", "--ancestry-path", f"{good}..{top}").split()


def bisect(repository: Repository, good: str, try_once: Trying) -> Bisection:
    """The working tree is known to fail, and stands above HEAD."""
    repository.deepen()
    tried: list[Commit] = []

    @cache
    def try_commit(commit: str) -> Answer:
        tried.append(Commit(id=commit, title=repository.describe(commit), answer=try_once(commit)))
        return tried[-1].answer

    top, excluded = repository.head, [f"^{good}"]
    if top == good or try_commit(top) is Answer.PASS:
        return Bisection(tried=tried, uncommitted=True)
    scope = set(_scope(repository, good, top, try_commit))
    while True:
        # Those that halve the rest best come first.
        lines = repository.ask("rev-list", "--bisect-all", top, *excluded).splitlines()
        left = [one for line in lines if (one := line.split()[0]) in scope]
        done = {commit.id for commit in tried}
        if (commit := next((one for one in left if one not in done), None)) is None:
            break
        if try_commit(commit) is Answer.FAIL:
            top = commit
        elif try_commit(commit) is Answer.PASS:
            excluded.append(f"^{commit}")
    suspects = [commit for commit in tried if commit.id in left]
    return Bisection(tried=tried, suspects=suspects, uncommitted=try_commit(top) is not Answer.FAIL)
