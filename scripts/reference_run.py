"""Runs every shipped allocator, then rewrites reports/ and the scorecard in README.md.

Any other option goes to `heaptrial run`. Nothing is rewritten unless the run has finished, holds
the allocators that the README shows, and gives reports that name no path and no machine.

The recipes with memory tagging need an emulator, so --tagged runs them apart, for one page.
"""

import argparse
import re
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from heaptrial.catalogue.specs import shipped_recipes
from heaptrial.errors import EXIT_NOT_MEASURED, HeaptrialError, InputError
from heaptrial.report import notes
from heaptrial.report.charts.style import CHARTS
from heaptrial.report.escaping import markdown_text
from heaptrial.report.formats.markdown import render_whole_markdown
from heaptrial.report.markdown import markdown_table
from heaptrial.report.model import Report, open_report
from heaptrial.report.tables.model import Table
from heaptrial.report.tables.scorecard import overview
from heaptrial.store.folder import new_folder, write_whole
from heaptrial.store.manifest import MANIFEST
from heaptrial.summary.model import Summary
from heaptrial.text import one_line

REPOSITORY = Path(__file__).resolve().parent.parent
START, END = "<!-- scorecard:start -->", "<!-- scorecard:end -->"
FRONT = ["glibc", "jemalloc", "scudo", "hardened_malloc", "redoubt"]
FRONT_COLUMNS = ["stopped", "apps, time", "apps, peak RSS", "weighted overhead, pair"]
TAGGED_PAGE = "memory-tagging.md"
MEMORY_CHARTS = 4
MAX_BYTES = 2_000_000

_LOCAL_PATH = r"(?<![\w./<])/(?:home|root|tmp|var/tmp|opt|mnt|srv|Users)/\S*"


def around_scorecard(readme: Path) -> tuple[str, str]:
    text = readme.read_text("utf-8")
    if text.count(START) != 1 or text.count(END) != 1 or text.index(END) < text.index(START):
        raise InputError(f"{readme}: expected {START} once, and then {END} once")
    return text.partition(START)[0], text.partition(END)[2]


def allocators(is_tagged: bool) -> list[str]:
    return [name for name, one in shipped_recipes().items() if one.memory_tagging == is_tagged]


def measure(folder: Path, options: list[str], is_tagged: bool) -> Path:
    command = [sys.executable, "-m", "heaptrial", "run", "--profile=full", f"--out={folder}"]
    command += [f"--allocator={name}" for name in allocators(is_tagged)]
    command += ["--target=aarch64"] if is_tagged else []
    status = subprocess.run([*command, *options]).returncode
    # Some allocator is sure to fail some workload, and the report says which.
    if status not in (0, EXIT_NOT_MEASURED) or not (folder / MANIFEST).exists():
        sys.exit(status)
    return folder


def check_is_whole(report: Report, wanted: list[str]) -> None:
    if report.summary.missing_trials:
        raise InputError("the run is unfinished: `heaptrial run --resume`, then use --from")
    if absent := [name for name in wanted if name not in report.results.allocators]:
        raise InputError(f"the run lacks {', '.join(absent)}")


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


def front_table(summary: Summary) -> Table:
    whole = overview(summary)
    places = [place for place, name in enumerate(whole.columns) if name in FRONT_COLUMNS]
    said = (
        "Stopped is the share of heap misuses that a check, a fault or the layout kept from doing "
        "harm. Apps are real programs; the weighted overhead is of malloc and free alone. Costs "
        "are against glibc, with 95% intervals."
    )
    table = whole.with_columns(places, [said])
    rows = {row.label: row for row in table.rows}
    return replace(table, rows=[rows[name] for name in FRONT if name in rows])


def readme_part(summary: Summary) -> str:
    blocks = [
        f"![Security against cost](reports/{CHARTS}/security-against-cost.svg)",
        markdown_table(front_table(summary)),
        *(f"**Warning:** {markdown_text(text)}" for text in notes.warnings(summary)),
        f"{markdown_text(notes.byline(summary))} [The whole report](reports/report.md) has every "
        "allocator, its caveats, and where it loses.",
    ]
    return "\n\n".join([START, *blocks, END])


def publish(report: Report, repository: Path) -> None:
    readme, reports = repository / "README.md", repository / "reports"
    before, after = around_scorecard(readme)
    # A chart of memory for every workload would be most of the bytes, and is seldom read.
    report.charts["memory"][MEMORY_CHARTS:] = []
    files = {"report.md": render_whole_markdown(report)}
    for charts in report.charts.values():
        files |= {f"{CHARTS}/{chart.name}.svg": chart.svg.decode() for chart in charts}
    check_names_no_machine(files, report)
    if (size := sum(len(text.encode()) for text in files.values())) > MAX_BYTES:
        raise InputError(f"the report would take {size:,} bytes, and may take {MAX_BYTES:,}")
    for name, text in files.items():
        write_whole(reports / name, text)
    for chart in (reports / CHARTS).glob("*.svg"):
        if f"{CHARTS}/{chart.name}" not in files:
            chart.unlink()
    write_whole(readme, before + readme_part(report.summary) + after)


def publish_tagged(report: Report, repository: Path) -> None:
    for charts in report.charts.values():
        charts.clear()
    text = render_whole_markdown(report)
    check_names_no_machine({TAGGED_PAGE: text}, report)
    write_whole(repository / "reports" / TAGGED_PAGE, text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--from", dest="folder", type=Path, help="use this finished run")
    parser.add_argument("--out", type=Path, help="the new run's folder")
    parser.add_argument("--tagged", action="store_true", help=f"write only {TAGGED_PAGE}")
    arguments, options = parser.parse_known_args()
    if arguments.folder and options:
        parser.error(f"--from runs nothing, so {options[0]} has no effect")
    try:
        around_scorecard(REPOSITORY / "README.md")
        out, is_tagged = arguments.out or new_folder(), arguments.tagged
        report = open_report(arguments.folder or measure(out, options, is_tagged))
        check_is_whole(report, allocators(is_tagged) if is_tagged else FRONT)
        (publish_tagged if is_tagged else publish)(report, REPOSITORY)
    except HeaptrialError as error:
        parser.exit(error.exit_status, f"{parser.prog}: {error}\n")
    print(f"Rewrote reports/{TAGGED_PAGE if is_tagged else ' and the scorecard in README.md'}.")


if __name__ == "__main__":
    main()
