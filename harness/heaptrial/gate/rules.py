"""Applies every rule to one look at the trials, and then the known exceptions."""

from collections.abc import Iterator

from heaptrial.gate import breakage, costs, counts, valid_use
from heaptrial.gate.bounds import bounded_properties
from heaptrial.gate.defences import lost_defences, required_outcomes
from heaptrial.gate.evidence import Evidence
from heaptrial.gate.model import Check
from heaptrial.gate.policy import Known, Policy
from heaptrial.plan.suite import matches
from heaptrial.statistics.decisions import ENOUGH_ALIKE, Answer

FALSE_ALARM_RISK = 0.01
_DEFAULT_RULES_AT_RISK = 3  # defences, time and memory


def risk_of_each_rule(policy: Policy) -> float:
    """Rules share the whole gate's risk equally, and each shares its part among its checks."""
    added = len(policy.require) + len(policy.property) + len(policy.budget)
    added += policy.limits.instructions_percent is not None
    return FALSE_ALARM_RISK / (_DEFAULT_RULES_AT_RISK + added)


def _checks(evidence: Evidence, policy: Policy) -> Iterator[Check]:
    risk, limits = risk_of_each_rule(policy), policy.limits
    yield from lost_defences(evidence, limits.rate_points / 100, risk)
    yield from breakage.broken_controls(evidence)
    yield from breakage.broken_workloads(evidence)
    yield from valid_use.findings(evidence, limits)
    yield from valid_use.abi_checks(evidence, limits)
    yield from costs.slower(evidence, limits, risk)
    if limits.instructions_percent is not None:
        yield from counts.more_instructions(evidence, limits.instructions_percent, risk)
    yield from costs.fatter(evidence, limits, risk)
    for requirement in policy.require:
        yield from required_outcomes(evidence, requirement, risk)
    for bound in policy.property:
        yield from bounded_properties(evidence, bound, risk)
    for budget in policy.budget:
        yield from costs.within_budget(evidence, budget, risk)
    yield from breakage.omitted(evidence)


def _covers(known: Known, check: Check) -> bool:
    return known.rule == check.rule and any(
        matches(pattern, check.suite, check.subject) for pattern in known.subjects
    )


def _except(check: Check, exceptions: list[Known]) -> None:
    if known := next((known for known in exceptions if _covers(known, check)), None):
        check.excepted = known.reason
        # Enough to see whether the exception is still needed, and no more.
        check.wants = [want for want in check.wants if want.trials <= 2 * ENOUGH_ALIKE]


def apply_rules(evidence: Evidence, policy: Policy) -> list[Check]:
    start_up = breakage.start_up(evidence)
    if start_up.answer is not Answer.PASS:
        return [start_up]
    checks = list(_checks(evidence, policy))
    for check in checks:
        if check.answer is not Answer.PASS:
            _except(check, policy.exception)
    counts.excuse_time_in_doubt(checks)
    if not checks:
        text = "no rule applies to what was selected: widen --suite and --only, or add a policy"
        checks = [Check(rule="omitted", subject="all", answer=Answer.UNDECIDED, evidence=text)]
    return [start_up, *checks]


def idle_exceptions(checks: list[Check], policy: Policy) -> Iterator[str]:
    for known in policy.exception:
        for pattern in known.subjects:
            alone = known.model_copy(update={"subjects": [pattern]})
            covered = [check for check in checks if _covers(alone, check)]
            name = f"the exception for {known.rule} on '{pattern}'"
            if not covered:
                yield f"{name} matches no check in this run"
            elif all(check.answer is Answer.PASS for check in covered):
                yield f"{name} is no longer needed, since all that it covers passes: remove it"
