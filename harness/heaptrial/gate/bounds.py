"""The policy's bounds on measured properties."""

import math
from collections.abc import Iterator

from heaptrial.gate.evidence import Evidence, check_of, selected
from heaptrial.gate.model import Check
from heaptrial.gate.policy import Bound
from heaptrial.judge.properties import samples_of
from heaptrial.model import Kind, Role, Sample, Subject
from heaptrial.statistics.decisions import Answer, Rate, rate_reaches
from heaptrial.statistics.samples import combine
from heaptrial.summary.properties import property_row

_TYPICAL_RUN = ("median", "step-entropy", "worst-state")
"""Figures that stand for a typical run, which a randomised allocator may straddle a bound with."""


def _meets(figure: Sample, bound: Bound) -> Answer:
    """A figure that is only 'at least' could be anything above its value."""
    least = -math.inf if bound.at_least is None else bound.at_least
    most = math.inf if bound.at_most is None else bound.at_most
    highest = math.inf if figure.at_least else figure.value
    if figure.value > most or highest < least:
        return Answer.FAIL
    return Answer.PASS if least <= figure.value and highest <= most else Answer.UNDECIDED


def _demand(bound: Bound) -> str:
    ends = {"at least": bound.at_least, "at most": bound.at_most}
    return " and ".join(f"{words} {end:,.10g}" for words, end in ends.items() if end is not None)


def _bounded(evidence: Evidence, subject: Subject, bound: Bound, risk: float) -> Check:
    name, how = evidence.candidate, subject.details.combine
    row, _ = property_row(evidence.results, subject, name)
    if not row.is_measured:
        return check_of("property", subject, Answer.UNDECIDED, f"not measured: {row.reason}")
    unit = "" if row.value is None else f" {row.unit}"
    if subject.details.levels:
        unit = f" ({row.unit} {row.value})"
    text = f"{row.text}{unit} under {name}; required: {_demand(bound)}"
    runs = list(filter(None, map(samples_of, evidence.results.trials(subject, name, Role.RUN))))
    whole = _meets(combine(how, runs), bound)
    if whole is Answer.UNDECIDED:
        return check_of("property", subject, whole, f"{text}, which is past what the probe can see")
    if how not in _TYPICAL_RUN:
        return check_of("property", subject, whole, text)
    meeting = Rate(
        sum(_meets(combine(how, [run]), bound) is Answer.PASS for run in runs), len(runs)
    )
    text += f"; met in {meeting} runs"
    if rate_reaches(meeting, 0.5, risk) is whole:
        return check_of("property", subject, whole, text)
    return check_of(
        "property", subject, Answer.UNDECIDED, text, evidence.more(subject, Role.RUN, name)
    )


def bounded_properties(evidence: Evidence, bound: Bound, risk: float) -> Iterator[Check]:
    probes = evidence.results.subjects(Kind.PROPERTY)
    subjects, unmatched = selected("property", bound.name, probes, "property")
    yield from unmatched
    for subject in subjects:
        yield _bounded(evidence, subject, bound, risk / len(subjects))
