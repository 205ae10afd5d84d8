"""Turns the finished parts of the reference run into the files of reports/, and README's table."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from heaptrial.catalogue.names import as_name
from heaptrial.display.charts import CHARTS
from heaptrial.display.numbers import WITHIN_NOISE
from heaptrial.display.tables import Cell, Row, Table
from heaptrial.protocol.sections import Depth, Listing
from heaptrial.report import notes
from heaptrial.report.escaping import csv_text, markdown_text
from heaptrial.report.leaders import leaders, prediction, shortlist
from heaptrial.report.markdown import bullets, folded, headed, joined, markdown_table
from heaptrial.report.model import Report
from heaptrial.report.scorecard import scorecard
from heaptrial.text import counted

MAX_PAGE_BYTES = 40 << 10
MAIN_PART, MAIN_CHART = "comparison", "security-against-cost"
IN_README = ["glibc", "jemalloc-current", "scudo", "hardened_malloc", "redoubt"]
README_COLUMNS = {
    "real bugs stopped": "Real bugs are public, fixed bugs, run in the releases that had them; one "
    "counts as stopped if a check, a guard page or the layout kept it from harm in every trial.",
    "stopped": "Stopped is the share of our own cases that were kept from harm in those ways.",
    "apps, time": "Time is what real programs took beyond their time under glibc.",
    "apps, peak RSS": "Peak RSS is their memory, in the same way.",
}

WORDS = (
    "The rank is by our own cases, and leaves out variants. A *family* is one kind of misuse, such "
    "as double frees. *apps* are real programs, and *RSS* is resident memory. *pair* is a loop "
    "that frees each block at once, and *live* one that holds many. A *peer* is an allocator that "
    "we did not write, and the *observer* is the library with which we watch each trial. A cost "
    "that is a dash could not be measured, and `tables` gives the reason. An *inconclusive* or "
    "*invalid* trial gave no verdict. The "
    "[glossary](../docs/glossary.md) has the other words."
)


class Topic(NamedTuple):
    title: str
    about: str
    part: str
    tables: tuple[str, ...]
    """Their titles in the part's own report."""
    rows: tuple[str, ...] = ()
    """If there are any, the page has only these."""
    has_intervals: bool = True
    has_notes: bool = True


TOPICS = [
    Topic(
        "Real bugs",
        "Each is a public, long-fixed bug, run in the release that had it. The fixed release is "
        "its control, and a cell is invalid, and not stopped, where that fails too. The "
        "observer allocates beside the bug, as an attacker would, to put a victim in its way. The "
        "more allocations it had to add, the more work the attacker would have.",
        MAIN_PART,
        ("Real bugs, by allocator",),
    ),
    Topic(
        "how2heap",
        "These exploits are written against glibc's layout. Under another allocator most just "
        "miss their goal, which counts as prevented although nothing noticed them. That does not "
        "show the allocator to be safer, and the row `detected` says more about its checks.",
        "outside",
        ("Outside suite: how2heap",),
    ),
    Topic(
        "Juliet",
        "These are NIST's small programs with one heap misuse each, in their plainest flow.",
        "outside",
        ("Outside suite: juliet",),
    ),
    Topic(
        "Our own cases",
        "The scorecard above gives each allocator's share of the cases that we wrote. These are "
        "the other [shipped recipes](../docs/recipes.md#shipped-recipes). They ran apart, with "
        "fewer trials and rounds, so compare their ranks and costs only with each other. The "
        "verdict at the top does not cover them.",
        "others",
        ("Scorecard",),
    ),
    Topic(
        "Slow testing tools",
        "These are too slow to deploy. They ran each of our cases once.",
        "slow-tools",
        ("Scorecard",),
    ),
    Topic(
        "Memory tagging",
        "These use AArch64's memory tags, under an emulator. They ran only our cases with blocks "
        "of 64 bytes, once each, so their shares cannot be set beside those above.",
        "memory-tagging",
        ("Scorecard",),
    ),
    Topic(
        "mimalloc-bench",
        "These are some of its benchmarks that end within seconds, as ratios to glibc. The last "
        "table has its security tests.",
        "mimalloc-bench",
        ("Time: mimalloc-bench", "Peak RSS: mimalloc-bench", "Outside suite: mimalloc-security"),
        has_intervals=False,
    ),
    Topic(
        "Programs",
        "These are real programs and servers from Debian's packages, as ratios to glibc. Lower is "
        "better. Each allocator replaces the program's usual one, which for Redis is jemalloc.",
        MAIN_PART,
        ("Time: apps", "Peak RSS: apps"),
        has_intervals=False,
    ),
    Topic(
        "The soak",
        "These workloads are shaped like services: they ramp up, churn, spike, release their "
        "blocks and go idle. The short form lasts seconds, and holds about 130 MiB at its peak. "
        "The size at which mappings run out is a projection along a straight line, and was not "
        "reached. A dash there means that no run showed them growing with the heap.",
        "soak",
        ("Soak",),
        ("peak RSS", "RSS after idling", "longest call", "mappings run out at"),
    ),
    Topic(
        "Faults in valid use",
        "Generated sequences of valid calls look for a broken promise, such as a crash or a "
        "misaligned block. The folder `sequences` has a program for each such *finding*. No "
        "finding means none in these calls. Memory that grew in a loop may still have a bound.",
        "sequences",
        ("Valid use",),
        ("findings", "calls tried"),
        has_notes=False,
    ),
    Topic(
        "Search for weaknesses",
        "Generated attacks look for what no case was written for. Each has valid calls, at most "
        "one misuse, and a goal. *reuse*: a new block covers a freed one. *overlap*: it covers a "
        "live one. *adjacent*: an overflow reaches the next block. *chosen-address*: malloc "
        "returns a global variable. *leak*: a freed secret or an address is read. *unnoticed*: "
        "the program ends normally after a bad free, or an overflow. The folder `search` has a "
        "program for each finding.",
        "search",
        ("Search for weaknesses",),
    ),
]


@dataclass(frozen=True)
class Measured:
    """One finished part."""

    report: Report
    command: str
    """As it was run, without its allocators and folders."""
    seconds: float
    resumes: int

    @property
    def contents(self) -> dict[str, Table | Listing]:
        blocks = (b for section in self.report.sections for b in section.at(Depth.DOCUMENT))
        return {
            b.content.title: b.content for b in blocks if isinstance(b.content, Table | Listing)
        }


def _verdicts(report: Report) -> Table:
    cells: dict[str, list[Cell]] = {}
    for row in report.summary.security:
        cell = Cell(f"{row.verdict} {row.outcomes.get(row.verdict, 0)}/{row.trials}")
        cells.setdefault(f"{row.suite}/{row.case}", []).append(cell)
    return Table("Every case", "case", report.summary.names, [Row(*one) for one in cells.items()])


def _libraries(report: Report) -> Table:
    rows = []
    for one in report.summary.allocators:
        texts = (one.origin, one.sha256, ". ".join(notes.arm_settings(one)))
        rows.append(Row(one.name, list(map(Cell, texts))))
    return Table("Libraries", "allocator", ["origin", "SHA-256", "settings"], rows)


def _csv(content: Table | Listing) -> str:
    if isinstance(content, Listing):
        lines = [[entry.title, line] for entry in content.entries for line in entry.lines]
    else:
        lines = [[content.corner, *content.columns]]
        for row in content.rows:
            texts = (
                f"{c.text} ({c.detail.strip('()')})" if c.detail else c.text for c in row.cells
            )
            lines.append([row.label, *texts])
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(csv_text, line) for line in lines)
    return text.getvalue()


def _csv_path(part: str, title: str) -> str:
    return f"tables/{part}/{re.sub('-+', '-', as_name(title).lower())}.csv"


def _method(parts: Mapping[str, Measured], absent: list[str]) -> str:
    minutes = sum(one.seconds for one in parts.values()) / 60
    resumes = counted(sum(one.resumes for one in parts.values()), "time")
    lines = [
        f"{name}, {one.seconds / 60:.0f} min: {one.command}. {notes.byline(one.report.summary)} "
        + " ".join(notes.warnings(one.report.summary))
        for name, one in parts.items()
    ]
    machine = list(map(": ".join, notes.environment(parts[MAIN_PART].report.summary).items()))
    return headed(
        "Method",
        f"`scripts/reference_run.py` made this page in {minutes:.0f} minutes, and was resumed "
        f"{resumes}. Each trial is a fresh process, and who stopped it is observed. Costs come "
        "from shuffled, paired rounds. The manual explains the [outcomes](../docs/outcomes.md) "
        "and the [statistics](../docs/statistics.md). The folder `tables` has every table of each "
        "of these parts as CSV, with every interval, the origin of each library, and what could "
        "not be measured.",
        bullets(lines, len(lines)),
        f"These parts have not run: {', '.join(absent)}." if absent else "",
        folded("Environment", bullets(machine, len(machine))),
    )


def _verdict(report: Report) -> list[str]:
    return [f"{one.title}: {one.headline}. {one.text}" for one in leaders(report.summary)]


def _answer(report: Report) -> str:
    summary = report.summary
    caveats = notes.caveats(summary)
    return joined(
        "# What allocators stop, and what they cost",
        markdown_text(notes.byline(summary)),
        bullets(_verdict(report)),
        markdown_text(shortlist(summary)),
        markdown_table(scorecard(summary)),
        WORDS,
        markdown_text(prediction(summary)),
        f"![Security against cost]({CHARTS}/{MAIN_CHART}.svg)",
        bullets(caveats, len(caveats)),
    )


def _brief(table: Table, topic: Topic, names: list[str]) -> Table:
    """The scorecard has the versions, and the table's CSV file has all that is left out."""
    rows = [r for r in table.rows if r.is_heading or r.label in (topic.rows or [r.label])]
    said = table.notes if topic.has_notes else []
    if not topic.has_intervals:
        rows = [replace(row, cells=[Cell(cell.text) for cell in row.cells]) for row in rows]
        said = [note for note in said if "95% intervals" not in note]
    columns = [name if (name := c.split()[0]) in names else c for c in table.columns]
    measure = table.title.partition(":")[0] if table.corner == "workload" else table.corner
    return replace(table, corner=measure, columns=columns, rows=rows, notes=said)


def _tables(parts: Mapping[str, Measured], topics: list[Topic]) -> dict[tuple[str, str], str]:
    """By part and title. A topic repeats none of its notes, nor one of the scorecard's."""
    tables, above = {}, scorecard(parts[MAIN_PART].report.summary).notes
    for topic in topics:
        part, said = parts[topic.part], set(above)
        for title in topic.tables:
            if isinstance(whole := part.contents.get(title), Table):
                table = _brief(whole, topic, part.report.summary.names)
                new = [note for note in table.notes if note not in said]
                said.update(new)
                tables[topic.part, title] = markdown_table(replace(table, notes=new))
    return tables


def page(parts: Mapping[str, Measured], absent: list[str]) -> str:
    """Until it fits, its longest table gives way to a link."""
    topics = [topic for topic in TOPICS if topic.part in parts]
    tables = _tables(parts, topics)
    while True:
        sections = [
            headed(topic.title, topic.about, *shown)
            for topic in topics
            if (shown := [tables[key] for t in topic.tables if (key := (topic.part, t)) in tables])
        ]
        text = joined(_answer(parts[MAIN_PART].report), *sections, _method(parts, absent)) + "\n"
        long = [key for key, table in tables.items() if table.startswith("|")]
        if len(text.encode()) <= MAX_PAGE_BYTES or not long:
            return text
        longest = max(long, key=lambda key: len(tables[key]))
        tables[longest] = f"The table is [a CSV file]({_csv_path(*longest)})."


def files(parts: Mapping[str, Measured], absent: list[str]) -> Iterator[tuple[str, str]]:
    """By their paths in reports/."""
    yield "report.md", page(parts, absent)
    for chart in parts[MAIN_PART].report.charts:
        if chart.name == MAIN_CHART:
            yield f"{CHARTS}/{chart.name}.svg", chart.svg.decode()
    for name, one in parts.items():
        for content in filter(
            None, [*one.contents.values(), _verdicts(one.report), _libraries(one.report)]
        ):
            yield _csv_path(name, content.title), _csv(content)
        yield from ((f"{name}/{r.file}", r.source) for r in one.report.summary.findings if r.file)


def readme_part(report: Report) -> str:
    summary = report.summary
    whole = scorecard(summary, IN_README)
    places = [place for place, name in enumerate(whole.columns) if name in README_COLUMNS]
    said = [README_COLUMNS[whole.columns[place]] for place in places]
    said.append("Small figures are 95% intervals.")
    if any(
        row.cells[place].text.startswith(WITHIN_NOISE) for row in whole.rows for place in places
    ):
        said += [note for note in whole.notes if WITHIN_NOISE in note]
    return joined(
        markdown_table(whole.with_columns(places, said)),
        *map(markdown_text, _verdict(report)[:1]),
        *(f"**Warning:** {markdown_text(text)}" for text in notes.warnings(summary)),
        f"{markdown_text(notes.byline(summary))} [The whole report](reports/report.md) has more "
        "allocators, each bug and program, and other projects' suites.",
    )
