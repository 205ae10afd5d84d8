"""report.html: one file that needs no network."""

import base64
import hashlib
import re
from importlib import resources
from typing import TYPE_CHECKING

from heaptrial.report import leaders, losses, notes, verdict
from heaptrial.report.charts.style import Chart
from heaptrial.report.matrix import GROUPS, KEYS, outcome_matrix
from heaptrial.report.model import Report
from heaptrial.report.tables import (
    features,
    findings,
    micro,
    profiled,
    scorecard,
    security,
    workloads,
)
from heaptrial.report.tables.ablation import ablation_table
from heaptrial.report.tables.counters import counter_table
from heaptrial.report.tables.counts import counts_table
from heaptrial.report.tables.model import Table
from heaptrial.report.tables.replays import replay_table
from heaptrial.report.tables.searches import goals_table
from heaptrial.report.tables.tried import tried_table
from heaptrial.summary.model import ConformanceRow, Summary
from heaptrial.text import counted, printable

if TYPE_CHECKING:
    import jinja2

MOST_COLUMNS = 9
"""More figures than this, side by side, fit neither a laptop nor a sheet of paper."""

_TYPOGRAPHY = {
    r"(?<=\d)-(?=\d)": "\u2013",
    r"-(?=\d)": "\u2212",
    r"^-$": "\u2013",
    r"(?<=\d)\.\.": " to ",
    r"(?<=\d)x\b": "\u00d7",
    r"^~ ?": "\u2248 ",
    r"(?<=\d )us\b": "\u00b5s",
}


def _typeset(figure: str) -> str:
    for pattern, replacement in _TYPOGRAPHY.items():
        figure = re.sub(pattern, replacement, figure)
    return figure


def _as_text(value: object) -> object:
    # Markup is a kind of str too, and has been through here already.
    return printable(value) if type(value) is str else value


def _parts(table: Table) -> list[Table]:
    return list(table.split([1] * len(table.columns), MOST_COLUMNS))


def _data_address(chart: Chart) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(chart.svg).decode()


def _asset(name: str) -> str:
    return resources.files("heaptrial.report").joinpath("templates", name).read_text("utf-8")


def templates() -> "jinja2.Environment":
    """For any page in this style: include style.css, and import the macros of parts.html."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("heaptrial.report"),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"typeset": _typeset, "parts": _parts, "data_address": _data_address}
    environment.globals |= {"MOST_COLUMNS": MOST_COLUMNS, "counted": counted}
    return environment


def _abi_reasons(rows: dict[str, ConformanceRow]) -> dict[tuple[str, str], list[str]]:
    """The allocators that did each thing."""
    reasons: dict[tuple[str, str], list[str]] = {}
    for name, row in rows.items():
        if row.result != "pass":
            reasons.setdefault((row.result, row.reason), []).append(name)
    return reasons


def _tables(summary: Summary) -> dict[str, object]:
    return {
        "overview": scorecard.overview(summary) or tried_table(summary),
        "cost": scorecard.cost_summary(summary),
        "tallies": security.tally_tables(summary),
        "properties": features.properties_table(summary),
        "abi_counts": features.abi_counts(summary),
        "abi": features.abi_differences(summary),
        "goals": goals_table(summary),
        "hunts": findings.hunt_counts(summary),
        "answers": findings.answers_table(summary),
        "coverage": findings.coverage_table(summary),
        "micro": micro.micro_comparison(summary),
        "latency": micro.latency_tables(summary),
        "contributions": micro.contribution_tables(summary),
        "scaling": micro.scaling_table(summary),
        "suites": {
            suite: {
                "time": workloads.normalised(summary, suite, "time"),
                "memory": workloads.normalised(summary, suite, "memory"),
                "overhead": workloads.overhead_by_workload(summary, suite),
                "metrics": workloads.other_metrics(summary, suite),
            }
            for suite in workloads.workload_suites(summary)
        },
        "replays": replay_table(summary),
        "counters": counter_table(summary),
        "pss": profiled.peak_pss(summary),
        "counts": counts_table(summary),
        "perf": profiled.perf_table(summary),
    }


def render_html(report: Report) -> str:
    summary, script = report.summary, _asset("matrix.js")
    return (
        templates()
        .get_template("report.html")
        .render(
            summary=summary,
            names=summary.names,
            notes=notes,
            verdict=report.verdict,
            words=verdict,
            # A gate has an answer of its own, which a ranking could seem to contradict.
            leaders=[] if report.verdict else leaders.leaders(summary),
            ablation=report.ablation and ablation_table(report.ablation),
            ranking="" if report.verdict else leaders.ranking(summary),
            shortlist="" if report.verdict else leaders.shortlist(summary),
            losses={} if report.verdict else losses.losses(summary),
            loss_rule=losses.RULE,
            matrix=outcome_matrix(report),
            keys=KEYS,
            outcome_groups=GROUPS,
            tables=_tables(summary),
            abi_findings=[
                (next(iter(rows.values())), _abi_reasons(rows))
                for rows in features.abi_findings(summary).values()
            ],
            shown_in=findings.shown_in,
            charts=report.charts,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )
