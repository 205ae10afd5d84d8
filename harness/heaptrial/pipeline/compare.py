"""The report that sets runs side by side."""

import os
from dataclasses import dataclass
from pathlib import Path

from heaptrial.catalogue.settings import Settings
from heaptrial.errors import InputError
from heaptrial.report.comparison import write_comparison
from heaptrial.store.folder import MATRIX, check_is_free, new_folder
from heaptrial.store.manifest import checked, read_json
from heaptrial.store.results import load_results
from heaptrial.summary.comparison import Comparison, compare
from heaptrial.summary.model import Summary
from heaptrial.summary.summarise import summarise
from heaptrial.text import printable


@dataclass(frozen=True)
class Compared:
    folder: Path
    comparison: Comparison
    is_whole: bool


def compare_runs(folder: Path, runs: dict[str, tuple[Path, Summary]]) -> Compared:
    comparison = compare({name: summary for name, (_, summary) in runs.items()})
    links = {
        name: os.path.relpath(path / "report.html", folder)
        for name, (path, _) in runs.items()
        if path.resolve().is_relative_to(folder.resolve().parent)
    }
    write_comparison(folder, comparison, links)
    return Compared(folder, comparison, all(summary.is_whole for _, summary in runs.values()))


def compare_folders(folders: list[Path], out: Path | None) -> Compared:
    if len(folders) < 2:
        raise InputError("expected two results folders or more")
    if out is not None:
        check_is_free(out)
    runs: dict[str, tuple[Path, Summary]] = {}
    for number, folder in enumerate(folders, 1):
        name = printable(folder.resolve().name)
        unique = f"{name} ({number})" if name in runs else name
        runs[unique] = (folder, summarise(load_results(folder)))
    return compare_runs(out or new_folder(), runs)


def matrix_settings(folder: Path) -> Settings:
    return checked(Settings, read_json(folder / MATRIX), folder / MATRIX)


def compare_again(folder: Path) -> Compared:
    """Renders the report of a folder that `run` filled with one run for each image."""
    places = {label: folder / label for label in matrix_settings(folder).containers}
    return compare_runs(
        folder, {n: (path, summarise(load_results(path))) for n, path in places.items()}
    )
