"""Makes the whole reference run, in about two hours on two cores, and rewrites reports/.

Each part is a results folder in --out. If the script is stopped, the same command goes on from
where it was. reports/ and README.md are rewritten as each part ends, so commit them then.

Any other option goes to every part, as --trials=1 does for a quick look. Nothing is rewritten
with text that names a path or this machine.
"""

import argparse
import json
import re
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from reference_page import MAIN_PART, Measured, files, readme_part

from heaptrial.catalogue.choices import SuiteChoice
from heaptrial.catalogue.specs import shipped_recipes
from heaptrial.display.charts import CHARTS
from heaptrial.errors import HeaptrialError, InputError
from heaptrial.plan.planner import contents_of
from heaptrial.report.model import Report, open_report
from heaptrial.store.folder import RESULTS_HOME, write_whole
from heaptrial.store.manifest import MANIFEST
from heaptrial.text import one_line

REPOSITORY = Path(__file__).resolve().parent.parent
HARDENED = [
    *("scudo", "mimalloc-secure", "snmalloc-checks", "isoalloc", "mallocng", "compatmalloc"),
    *("hardened_malloc", "hardened_malloc-light", "redoubt"),
]
COMPARED = ["glibc", "jemalloc-current", "mimalloc3", "google-tcmalloc", *HARDENED]
CASES = ["--suite=probes", "--suite=techniques", "--suite=cve"]
BRIEF_BENCHMARKS = ["cfrac", "espresso", "larsonN", "mstressN", "xmalloc-testN"]
OUTSIDE = ("how2heap", "juliet", "mimalloc-bench")
SLOW = 10
MAX_BYTES = 2_000_000
CLOCK = "clock.json"
"""By part: the seconds that it has taken, and how often it was started."""

_LOCAL_PATH = r"(?<![\w./<])/(?:home|root|tmp|var/tmp|opt|mnt|srv|Users)/\S*"


class Part(NamedTuple):
    arguments: list[str]
    allocators: list[str]


def parts(built: Mapping[str, Path]) -> dict[str, Part]:
    """`built` has the folder of each outside suite."""
    rest = {name: recipe for name, recipe in shipped_recipes().items() if name not in COMPARED}
    tagging = [name for name, recipe in rest.items() if recipe.memory_tagging]
    slow = [name for name, recipe in rest.items() if recipe.slowdown >= SLOW]
    others = [name for name in rest if name not in tagging + slow]
    compared = ["cve-releases", "properties", "abi", "apps", "micro"]
    outside = [f"--suite={name}={built[name]}" for name in ("how2heap", "juliet")]
    bench = [f"--suite=mimalloc-{n}={built['mimalloc-bench']}" for n in ("bench", "security")]
    bench += [f"--only={name}" for name in (*BRIEF_BENCHMARKS, "mimalloc-security/*")]
    return {
        MAIN_PART: Part(["run", *CASES, *(f"--suite={name}" for name in compared)], COMPARED),
        "outside": Part(["run", *outside, "--only=how2heap/*", "--only=juliet/*_01"], COMPARED),
        "soak": Part(["run", "--suite=soak"], COMPARED),
        "mimalloc-bench": Part(["run", *bench, "--trials=3"], COMPARED),
        "others": Part(
            ["run", *CASES, "--suite=abi", "--suite=apps", "--trials=3", "--rounds=4"], others
        ),
        "sequences": Part(["run", "--suite=sequences", "--only=hunt*/1", "--seed=1"], COMPARED),
        "search": Part(["search", "--seed=1"], HARDENED),
        "slow-tools": Part(["run", *CASES, "--trials=1"], slow),
        # scudo takes seconds to start under the emulator.
        "memory-tagging": Part(
            ["run", *CASES, "--only=*/64", "--trials=1", "--target=aarch64"], tagging
        ),
    }


def around(page: Path, name: str) -> tuple[str, str]:
    """The page up to the start of its marked part, and from the end of it."""
    text, start, end = page.read_text("utf-8"), f"<!-- {name}:start -->", f"<!-- {name}:end -->"
    if text.count(start) != 1 or text.count(end) != 1 or text.index(end) < text.index(start):
        raise InputError(f"{page}: expected {start} once, and then {end} once")
    return f"{text.partition(start)[0]}{start}\n\n", f"\n\n{end}{text.partition(end)[2]}"


def check_names_no_machine(files: dict[str, str], report: Report) -> None:
    libraries = [Path(arm.path).parent for arm in report.results.manifest.plan.arms if arm.path]
    places = {Path.home(), Path.cwd(), REPOSITORY, *libraries}
    patterns = [_LOCAL_PATH, *(re.escape(f"{place}/") for place in places if place.name)]
    # A short name such as "vm" would be found in any text.
    if len(host := socket.gethostname()) >= 6:
        patterns.append(rf"(?<![\w-]){re.escape(host)}(?![\w-])")
    for name, text in files.items():
        if found := re.search("|".join(patterns), text):
            raise InputError(f"{name} would name this machine, in '{one_line(found[0], 80)}'")


def _clock(out: Path) -> dict[str, tuple[float, int]]:
    return json.loads((out / CLOCK).read_text()) if (out / CLOCK).exists() else {}


def finished(folder: Path) -> Report | None:
    """A run writes its page last."""
    report = open_report(folder) if (folder / "report.html").exists() else None
    return report if report and not report.summary.missing_trials else None


def measure(out: Path, name: str, part: Part) -> Report:
    folder, clock, began = out / name, _clock(out), time.monotonic()
    arguments = [*part.arguments, *(f"--allocator={one}" for one in part.allocators)]
    if (folder / MANIFEST).exists():
        arguments = [part.arguments[0], "--resume"]
    seconds, starts = clock.get(name, (0, 0))
    with subprocess.Popen(
        [sys.executable, "-m", "heaptrial", *arguments, f"--out={folder}"]
    ) as run:
        # Noted as it goes, since the machine may stop.
        while run.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                run.wait(30)
            clock[name] = (seconds + time.monotonic() - began, starts + 1)
            write_whole(out / CLOCK, json.dumps(clock))
    # Some allocator is sure to fail some workload, so the exit status alone decides nothing.
    if not (report := finished(folder)):
        raise HeaptrialError(f"the part {name} did not finish", advice="run the same command again")
    return report


def publish(done: Mapping[str, Measured], absent: list[str], repository: Path) -> None:
    """The folders that it writes to lose what they held, and reports/ must fit its limit."""
    reports, readme = repository / "reports", repository / "README.md"
    written, (above, below) = dict(files(done, absent)), around(readme, "scorecard")
    for one in done.values():
        check_names_no_machine(written, one.report)
    folders = [reports / name for name in ("tables", CHARTS, *done)]
    stale = {path for folder in folders for path in folder.rglob("*")}
    kept = set(reports.rglob("*")) - stale - {reports / name for name in written}
    size = sum(path.stat().st_size for path in kept if path.is_file())
    size += sum(len(text.encode()) for text in written.values())
    if size > MAX_BYTES:
        raise InputError(f"{reports} would take {size:,} bytes, and may take {MAX_BYTES:,}")
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
    for name, text in written.items():
        write_whole(reports / name, text)
    write_whole(readme, above + readme_part(done[MAIN_PART].report) + below)


def run_all(wanted: Mapping[str, Part], out: Path, repository: Path) -> None:
    done: dict[str, Measured] = {}
    for name, part in wanted.items():
        report = finished(out / name) or measure(out, name, part)
        seconds, starts = _clock(out).get(name, (0, 1))
        command = " ".join(
            re.sub(r"^(--suite=[^=]+)=.*", r"\1=DIR", word) for word in part.arguments
        )
        done[name] = Measured(report, command, seconds, starts - 1)
        publish(done, [name for name in wanted if name not in done], repository)
        print(f"reports/ now has the part {name}.", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, allow_abbrev=False
    )
    for name in OUTSIDE:
        parser.add_argument(
            f"--{name}", dest=name, type=Path, required=True, metavar="DIR", help="your built copy"
        )
    parser.add_argument("--out", type=Path, default=RESULTS_HOME / "reference", metavar="DIR")
    given, options = parser.parse_known_args()
    built = {name: getattr(given, name).absolute() for name in OUTSIDE}
    wanted = {n: Part(p.arguments + options, p.allocators) for n, p in parts(built).items()}
    try:
        # A folder that is amiss must not wait an hour to be noticed.
        for name, folder in built.items():
            contents_of(SuiteChoice(name, str(folder)))
        run_all(wanted, given.out, REPOSITORY)
    except HeaptrialError as error:
        parser.exit(error.exit_status, f"{parser.prog}: {error}\n")


if __name__ == "__main__":
    main()
