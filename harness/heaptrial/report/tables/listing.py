"""The tables of a document that is read from top to bottom, the most telling first."""

from heaptrial.report.tables import (
    features,
    findings,
    micro,
    profiled,
    scorecard,
    security,
    workloads,
)
from heaptrial.report.tables.counters import counter_table
from heaptrial.report.tables.counts import counts_table
from heaptrial.report.tables.model import Table
from heaptrial.report.tables.replays import replay_table
from heaptrial.report.tables.searches import goals_table
from heaptrial.report.tables.tallies import family_tally_tables
from heaptrial.summary.model import Summary


def main_tables(summary: Summary) -> list[Table]:
    tables = [
        security.stopped_shares(summary),
        *security.tally_tables(summary),
        *family_tally_tables(summary),
        scorecard.cost_summary(summary),
        replay_table(summary),
        counter_table(summary),
        counts_table(summary),
        features.abi_differences(summary),
        goals_table(summary),
        findings.hunt_counts(summary),
        findings.findings_table(summary),
        *workloads.normalised_tables(summary),
        features.properties_table(summary),
    ]
    return [table for table in tables if table]


def further_tables(summary: Summary) -> list[Table]:
    tables = [
        micro.micro_comparison(summary),
        *(workloads.overhead_by_workload(summary, s) for s in workloads.workload_suites(summary)),
        *micro.latency_tables(summary),
        *micro.contribution_tables(summary),
        micro.scaling_table(summary),
        findings.answers_table(summary),
        findings.coverage_table(summary),
        profiled.peak_pss(summary),
        profiled.perf_table(summary),
    ]
    return [table for table in tables if table]
