"""Markdown: short for a pull request's comment, or whole for a repository."""

from heaptrial.report import notes
from heaptrial.report.escaping import markdown_text
from heaptrial.report.gate import render_markdown as verdict_markdown
from heaptrial.report.leaders import leaders, ranking, shortlist
from heaptrial.report.losses import RULE, losses
from heaptrial.report.markdown import (
    MAX_ITEMS,
    bullets,
    chart_markdown,
    folded,
    headed,
    joined,
    markdown_table,
)
from heaptrial.report.model import Report
from heaptrial.report.tables.ablation import ablation_table
from heaptrial.report.tables.listing import further_tables, main_tables
from heaptrial.report.tables.scorecard import overview
from heaptrial.summary.model import Summary

MAX_CHARACTERS = 20_000
"""Less than a third of what GitHub allows in a comment."""
UNFOLDED_CHARACTERS = 2_000
LOSSES_EACH = 5


def _opening(report: Report) -> str:
    summary, ablation = report.summary, report.ablation and ablation_table(report.ablation)
    lines = [
        f"- **{leader.title}: {markdown_text(leader.headline)}.** " + markdown_text(leader.text)
        for leader in leaders(summary)
    ]
    warned = [f"> **Warning:** {markdown_text(text)}" for text in notes.warnings(summary)]
    byline, trade = markdown_text(notes.byline(summary)), markdown_text(shortlist(summary))
    if report.verdict:  # a ranking could seem to contradict it
        table = scorecard_markdown(summary) if report.verdict.trials else ""
        return joined(verdict_markdown(report.verdict).rstrip(), byline, table)
    return joined(
        "# heaptrial",
        byline,
        *warned,
        headed(ablation.title, markdown_table(ablation)) if ablation else "",
        "\n".join(lines),
        markdown_text(ranking(summary)),
        trade,
        scorecard_markdown(summary),
    )


def scorecard_markdown(summary: Summary) -> str:
    """The table of allocators, with what a reader must know to trust it."""
    table, caveats = overview(summary), notes.caveats(summary)
    return joined(markdown_table(table) if table else "", bullets(caveats, 2 * MAX_ITEMS))


def _losses(summary: Summary) -> str:
    lines = []
    for name, found in losses(summary).items():
        texts = [f"{loss.subject}: {loss.text}." for loss in found[:LOSSES_EACH]]
        texts += [f"And {len(found) - LOSSES_EACH} more."] * (len(found) > LOSSES_EACH)
        text = markdown_text(" ".join(texts) or "No loss was shown.")
        lines.append(f"- **{markdown_text(name)}**: {text}")
    return joined("\n".join(lines), markdown_text(RULE)) if lines else ""


def environment_markdown(summary: Summary) -> str:
    lines = [f"{label}: {text}" for label, text in notes.environment(summary).items()]
    for arm in summary.allocators:
        origin = f"{arm.name}: {arm.origin}, SHA-256 {arm.sha256[:12]}"
        lines.append(". ".join([origin, *notes.arm_settings(arm)]))
    return bullets(lines, len(lines))


def render_markdown(report: Report) -> str:
    summary = report.summary
    blocks = [_opening(report), headed("Not measured", bullets(notes.problems(summary)))]
    sections = {table.title: markdown_table(table) for table in main_tables(summary)}
    sections["Where each allocator loses"] = _losses(summary)
    is_long = sum(map(len, sections.values())) > UNFOLDED_CHARACTERS and overview(summary)
    left_out = []
    for title, block in sections.items():
        text = folded(title, block) if is_long else headed(title, block)
        if len(joined(*blocks, text)) < MAX_CHARACTERS:
            blocks.append(text)
        elif text:
            left_out.append(title)
    environment = folded("Environment", environment_markdown(summary))
    if len(joined(*blocks, environment)) < MAX_CHARACTERS:
        blocks.append(environment)
    else:
        left_out.append("Environment")
    if left_out:
        blocks.append(markdown_text(f"Only in report.html, for length: {'; '.join(left_out)}."))
    return joined(*blocks) + "\n"


def render_whole_markdown(report: Report) -> str:
    """Every table and chart. The charts must be saved beside it."""
    summary, problems = report.summary, notes.problems(report.summary)
    charts = {
        topic: "\n".join(map(chart_markdown, found)) for topic, found in report.charts.items()
    }
    blocks = [
        _opening(report),
        charts["tradeoff"],
        headed("Where each allocator loses", _losses(summary)),
        *(headed(table.title, markdown_table(table)) for table in main_tables(summary)),
        headed("The attacker's effort", charts["effort"]),
        headed("Latency by size", charts["latency"]),
        headed("Thread scaling", charts["scaling"]),
        headed("Fragmentation over time", charts["replays"]),
        headed("Memory over time", charts["memory"]),
        headed(
            "More tables", *(folded(t.title, markdown_table(t)) for t in further_tables(summary))
        ),
        headed("Not measured", bullets(problems, len(problems))),
        headed("Environment", environment_markdown(summary)),
    ]
    return joined(*blocks) + "\n"
