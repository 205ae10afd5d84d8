"""Makes a workload's inputs once, and keeps them in the cache."""

from collections.abc import Sequence
from pathlib import Path

from heaptrial.builder.cache import cached, file_sha256
from heaptrial.builder.commands import run_step
from heaptrial.catalogue.names import as_name
from heaptrial.catalogue.placeholders import filled


def generated_inputs(declaration: Path, argv: Sequence[str], files: Sequence[str]) -> Path:
    """The folder that `argv` filled. It runs again when it changes, or one of its files."""
    contents = [file_sha256(path) for path in map(Path, files) if path.is_file()]

    def make(folder: Path) -> None:
        inputs = folder / "inputs"
        inputs.mkdir()
        words = [filled(word, {"inputs": str(inputs)}) for word in argv]
        run_step(f"{declaration}: generate", words, inputs, folder / "generate.log")

    return cached("inputs", as_name(declaration.stem), [list(argv), contents], make) / "inputs"
