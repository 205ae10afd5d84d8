"""Rules on cases: no defence is lost, and the policy's outcomes are met."""

from collections import Counter
from collections.abc import Collection, Iterator

from heaptrial.gate.evidence import Evidence, check_of, selected
from heaptrial.gate.model import Check
from heaptrial.gate.policy import Requirement, Rule
from heaptrial.judge.cells import Cell
from heaptrial.judge.outcomes import NO_VERDICT, STOPPED, Outcome, verdict
from heaptrial.model import Problem, Role, Subject
from heaptrial.model.causes import NoVerdict
from heaptrial.statistics.decisions import Answer, Rate, rate_holds, rate_reaches
from heaptrial.summary.wording import sentence

_RATES: dict[Rule, tuple[str, Collection[Outcome]]] = {
    "lost-defence": ("stopped", STOPPED),
    "lost-detection": ("detected", {Outcome.DETECTED}),
}


def _rate(cell: Cell, outcomes: Collection[Outcome]) -> Rate:
    """A trial with no verdict earns nothing, as in the stopped share."""
    return Rate(sum(j.outcome in outcomes for j in cell.judgements), len(cell.judgements))


def _instead(cell: Cell, outcomes: Collection[Outcome]) -> str:
    """What the other trials came to, with what was seen in the worst of them."""
    others = [judgement for judgement in cell.judgements if judgement.outcome not in outcomes]
    if not others:
        return ""
    counts = Counter(judgement.outcome for judgement in others)
    worst = verdict(counts)
    reason = next(judgement.reason for judgement in others if judgement.outcome is worst)
    tally = ", ".join(f"{n} {outcome}" for outcome, n in counts.most_common())
    return f" ({tally}: {sentence(reason)})"


def _why_invalid(cell: Cell) -> Problem | None:
    if all(judgement.outcome is Outcome.INVALID for judgement in cell.judgements):
        return next(
            (judgement.reason for judgement in cell.judgements), NoVerdict.CONTROL_NOT_RUN()
        )
    return None


def _compared(
    evidence: Evidence, subject: Subject, tolerance: float, risk: float
) -> Iterator[Check]:
    names = evidence.sides
    cells = [evidence.cell(subject, name) for name in names]
    if any(cell.control_failure for cell in cells):
        return  # the rule on controls reports it
    for name, cell in zip(names, cells, strict=True):
        if reason := _why_invalid(cell):
            text = f"no valid trial under {name}: {sentence(reason)}"
            yield check_of("lost-defence", subject, Answer.UNDECIDED, text)
            return
    in_doubt = None
    for rule, (word, outcomes) in _RATES.items():
        before, after = (_rate(cell, outcomes) for cell in cells)
        if (before, after) == in_doubt:
            return  # the same figures would say the same thing twice
        answer = rate_holds(before, after, tolerance, risk)
        text = f"{word} {before} under {names[0]}, and {after} under {names[1]}"
        if answer is not Answer.PASS:
            text += _instead(cells[1], outcomes)
        wants = evidence.more(subject, Role.BUG, *names) if answer is Answer.UNDECIDED else []
        yield check_of(rule, subject, answer, text, wants)
        if answer is Answer.FAIL:
            return
        in_doubt = (before, after) if wants else None


def lost_defences(evidence: Evidence, tolerance: float, risk: float) -> Iterator[Check]:
    for subject in evidence.cases:
        yield from _compared(
            evidence, subject, tolerance, risk / (len(evidence.cases) * len(_RATES))
        )


def _accepted(requirement: Requirement) -> set[Outcome]:
    return {
        outcome
        for word in requirement.outcomes
        for outcome in (STOPPED if word == "stopped" else [Outcome(word)])
    }


def _required(evidence: Evidence, subject: Subject, requirement: Requirement, risk: float) -> Check:
    cell, accepted = evidence.cell(subject, evidence.candidate), _accepted(requirement)
    least, rate = requirement.at_least_percent / 100, _rate(cell, accepted)
    demand = "every trial" if least == 1 else f"at least {requirement.at_least_percent:g}%"
    text = (
        f"{' or '.join(requirement.outcomes)} {rate} under {evidence.candidate}"
        f"{_instead(cell, accepted)}; required: {demand}"
    )
    answer = rate_reaches(rate, least, risk)
    # Trials with no verdict cannot earn a pass, and they are no proof of a failure either.
    at_best = rate_reaches(_rate(cell, accepted | NO_VERDICT), least, risk)
    if answer is Answer.FAIL and at_best is not Answer.FAIL:
        return check_of("require", subject, Answer.UNDECIDED, text)
    wants = (
        evidence.more(subject, Role.BUG, evidence.candidate) if answer is Answer.UNDECIDED else []
    )
    return check_of("require", subject, answer, text, wants)


def required_outcomes(evidence: Evidence, requirement: Requirement, risk: float) -> Iterator[Check]:
    subjects, unmatched = selected("require", requirement.cases, evidence.cases, "case")
    yield from unmatched
    for subject in subjects:
        yield _required(evidence, subject, requirement, risk / len(subjects))
