"""One recipe, applied to any revision of the repository that holds its source folder."""

import shutil
from pathlib import Path

import tomli_w

from heaptrial.builder.cache import cached
from heaptrial.builder.git import Repository
from heaptrial.builder.trees import tree_digest
from heaptrial.catalogue.recipe import Source
from heaptrial.catalogue.specs import Allocator
from heaptrial.errors import InputError
from heaptrial.paths import user_path
from heaptrial.progress import Progress


class Revisions(Repository):
    """Gives each revision as a SPEC, so that any site can build it like any other recipe."""

    def __init__(self, allocator: Allocator, progress: Progress) -> None:
        folder = allocator.recipe.source.folder
        if folder is None:
            raise InputError(
                f"{allocator.name}: to build a revision, its recipe needs 'folder' under [source]",
                advice="heaptrial init writes such a recipe",
            )
        source = (allocator.folder / user_path(folder)).resolve()
        if not source.is_dir():
            raise InputError(f"{allocator.spec}: source.folder: {source} is not a folder")
        super().__init__(source, progress)
        self.allocator, self._source = allocator, source.relative_to(self.root)

    def _spec(self, tree: Path, summary: str) -> str:
        recipe, prefix = self.allocator.recipe, list(self.allocator.recipe.prefix)
        if prefix and "/" in prefix[0] and not prefix[0].startswith("{"):
            prefix[0] = str(self.allocator.folder / prefix[0])
        source = Source(folder=str(tree / self._source))
        changed = {"source": source, "summary": summary, "prefix": prefix, "variants": {}}
        table = recipe.model_copy(update=changed).model_dump(exclude_defaults=True, by_alias=True)
        text = tomli_w.dumps(table)

        def make(folder: Path) -> None:
            (folder / "recipe.toml").write_text(text, "utf-8")

        return str(cached("revisions", "recipe", text, make) / "recipe.toml")

    def of_commit(self, commit: str) -> str:
        tree = cached("revisions", "commit", commit, lambda at: self.export(commit, at / "tree"))
        if not (tree / "tree" / self._source).is_dir():
            raise InputError(f"commit {self.describe(commit)} has no folder {self._source}")
        return self._spec(tree / "tree", f"Commit {self.describe(commit)}")

    def of_working_tree(self) -> str:
        """A copy, so that edits made while the gate runs cannot reach it."""
        draft = self.scratch() / "tree"
        self.export_working_tree(draft)

        def make(folder: Path) -> None:
            shutil.move(draft, folder / "tree")

        tree = cached("revisions", "working", tree_digest(draft), make) / "tree"
        return self._spec(tree, "The working tree.")
