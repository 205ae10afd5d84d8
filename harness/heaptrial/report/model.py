"""What every format is made from."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from heaptrial.errors import InputError
from heaptrial.gate.model import Verdict
from heaptrial.report.charts.ablation import ablation_charts
from heaptrial.report.charts.effort import effort_charts
from heaptrial.report.charts.memory import memory_charts
from heaptrial.report.charts.micro import latency_charts, scaling_charts
from heaptrial.report.charts.replays import replay_charts
from heaptrial.report.charts.style import Chart
from heaptrial.report.charts.tradeoff import tradeoff_charts
from heaptrial.report.verdict import stored_verdict
from heaptrial.store.results import Results, load_results
from heaptrial.summary.ablation import Ablation, stored_ablation
from heaptrial.summary.model import Summary
from heaptrial.summary.summarise import summarise
from heaptrial.text import one_line


@dataclass(frozen=True)
class Report:
    summary: Summary
    results: Results
    ablation: Ablation | None = None
    verdict: Verdict | None = None

    @cached_property
    def charts(self) -> dict[str, list[Chart]]:
        """By topic. They are drawn once, and only for a format that asks."""
        return {
            "ablation": ablation_charts(self.ablation) if self.ablation else [],
            "replays": list(replay_charts(self.summary)),
            "tradeoff": tradeoff_charts(self.summary),
            "effort": list(effort_charts(self.summary)),
            "latency": list(latency_charts(self.summary)),
            "scaling": list(scaling_charts(self.summary)),
            "memory": list(memory_charts(self.summary)),
        }


def open_report(folder: Path, baseline: str | None = None) -> Report:
    results = load_results(folder)
    try:
        return Report(
            summarise(results, baseline), results, stored_ablation(folder), stored_verdict(folder)
        )
    except (LookupError, TypeError, ValueError, re.error) as error:
        # The manifest and the trials each have the right shape, but only a subject's own kind
        # knows what its details must hold.
        raise InputError(
            f"{folder}: damaged: its plan and its trials cannot be read together "
            f"({type(error).__name__}: {one_line(str(error), 120)})"
        ) from None
