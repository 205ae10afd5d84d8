"""Curves of an attacker's success against the allocations spent, for each state of the heap."""

from collections.abc import Iterator

from pydantic import BaseModel

from heaptrial.judge.properties import probe_failure, samples_of
from heaptrial.model import Kind, Role, Sample
from heaptrial.statistics.samples import by_state, worst_state
from heaptrial.store.results import Results


class CurveRow(BaseModel):
    property: str
    size: int
    allocator: str
    state: str
    worst: bool
    """The state that is easiest for the attacker, whose median is the property's value."""
    attempts: int
    points: list[tuple[int, float]]
    """Allocations spent, and the share of attempts that had succeeded by then."""


def success_by_effort(samples: list[Sample]) -> list[tuple[int, float]]:
    """At each power of two, and no further than every attempt was followed."""
    bounds = [sample.value for sample in samples if sample.at_least]
    last = int(min(bounds, default=max(sample.value for sample in samples)))
    efforts = [1 << bit for bit in range(last.bit_length()) if 1 << bit < last] + [last]
    reached = [sample.value for sample in samples if not sample.at_least]
    return [(n, round(sum(spent <= n for spent in reached) / len(samples), 4)) for n in efforts]


def curve_rows(results: Results) -> Iterator[CurveRow]:
    for subject in results.subjects(Kind.PROPERTY):
        for allocator in results.allocators if subject.details.combine == "worst-state" else ():
            trials = results.trials(subject, allocator, Role.RUN)
            runs = list(filter(None, map(samples_of, trials)))
            if not runs or any(map(probe_failure, trials)):
                continue
            worst = worst_state(runs).state
            for state, samples in by_state(runs).items():
                yield CurveRow(
                    property=subject.family,
                    size=subject.size or 0,
                    allocator=allocator,
                    state=state,
                    worst=state == worst,
                    attempts=len(samples),
                    points=success_by_effort(samples),
                )
