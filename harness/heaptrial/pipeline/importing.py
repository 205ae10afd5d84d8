"""Turns mimalloc-bench's benchres.csv into a results folder, which every report can read."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from heaptrial import __version__
from heaptrial.catalogue.benchres import RELATIVE_TIME, Row, read_benchres, time_metric
from heaptrial.catalogue.settings import Settings
from heaptrial.errors import InputError
from heaptrial.model import Arm, Facts, Key, Kind, Role, Subject, Trial
from heaptrial.pipeline.run import Finished, report_on
from heaptrial.plan.host import Host
from heaptrial.plan.model import Plan
from heaptrial.store.folder import RunFolder, check_is_free, new_folder, timestamp
from heaptrial.store.manifest import Manifest
from heaptrial.text import suggestion

SUITE = "mimalloc-bench"
SYSTEM_ALLOCATOR = "sys"
MAX_ALLOCATORS = 64
MAX_TESTS = 256

_CAVEAT = "Imported: nothing shows that it was in effect, and its times are rounded to 10 ms."
_SUMMARIES = {
    "wall_s": "Imported from benchres.csv.",
    RELATIVE_TIME: "Imported from benchres.csv: a constant over its rate, and not a duration.",
}
# The file says nothing of the machine that wrote it, which need not be this one.
_UNKNOWN_HOST = Host.model_validate(
    {key: "unknown" for key, field in Host.model_fields.items() if field.annotation is str}
    | {"cores": 0, "memory_mib": 0, "heaptrial": __version__}
)


def _arms(rows: list[Row], baseline: str | None, file: Path) -> list[Arm]:
    names = list(dict.fromkeys(row.allocator for row in rows))
    if len(names) > MAX_ALLOCATORS:
        raise InputError(f"{file}: names more than the limit of {MAX_ALLOCATORS} allocators")
    baseline = baseline or (SYSTEM_ALLOCATOR if SYSTEM_ALLOCATOR in names else names[0])
    if baseline not in names:
        raise InputError(f"the baseline '{baseline}' is not in {file}{suggestion(baseline, names)}")
    return [
        Arm(name=name, spec=name, caveat=_CAVEAT, origin="benchres.csv")
        for name in sorted(names, key=lambda name: name != baseline)
    ]


def _subjects(rows: list[Row], file: Path) -> list[Subject]:
    rounds: dict[str, int] = {}
    for (test, _), count in Counter((row.test, row.allocator) for row in rows).items():
        rounds[test] = max(count, rounds.get(test, 0))
    if len(rounds) > MAX_TESTS:
        raise InputError(f"{file}: names more than the limit of {MAX_TESTS} tests")
    return [
        Subject(
            suite=SUITE,
            id=test,
            kind=Kind.IMPORTED,
            timed=True,
            summary=_SUMMARIES[time_metric(test)],
            commands={},
            repeats={Role.RUN: count},
            metric=time_metric(test),
        )
        for test, count in rounds.items()
    ]


def _trials(rows: list[Row]) -> Iterator[Trial]:
    """Each allocator's nth run of a test is paired with the others' nth."""
    seen: Counter[tuple[str, str]] = Counter()
    for row in rows:
        key = Key(SUITE, row.test, row.allocator, Role.RUN, seen[row.test, row.allocator])
        seen[row.test, row.allocator] += 1
        yield Trial.of(key, Facts(failure=row.failure or "", imported=row.metrics or None))


def import_benchres(file: Path, out: Path | None = None, baseline: str | None = None) -> Finished:
    rows = read_benchres(file)
    plan = Plan(seed=0, arms=_arms(rows, baseline, file), subjects=_subjects(rows, file))
    settings = Settings(baseline=plan.arms[0].name)
    manifest = Manifest(created=timestamp(), settings=settings, host=_UNKNOWN_HOST, plan=plan)
    if out is not None:
        check_is_free(out)
    with RunFolder(out or new_folder(), manifest) as folder:
        for trial in _trials(rows):
            folder.append(trial)
        return report_on(folder)
