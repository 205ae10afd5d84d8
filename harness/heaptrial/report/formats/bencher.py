"""The Bencher Metric Format, for tracking costs from commit to commit."""

import json

from heaptrial.report.model import Report


def render_bencher(report: Report) -> str:
    """A benchmark is ALLOCATOR/SUITE/WORKLOAD. Each metric has its median and its interval."""
    benchmarks: dict[str, dict[str, dict[str, float]]] = {}
    for row in report.summary.benchmarks:
        figures = {"value": row.median}
        if row.median_interval:
            figures["lower_value"], figures["upper_value"] = row.median_interval
        measures = benchmarks.setdefault(f"{row.allocator}/{row.suite}/{row.workload}", {})
        measures[row.metric.replace("_", "-")] = figures
    return json.dumps(benchmarks, indent=1) + "\n"
