"""A whole gate: one run of both allocators, further trials where it is in doubt, and a verdict."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from heaptrial.catalogue.settings import Settings
from heaptrial.errors import InputError
from heaptrial.gate.commands import GateRequest, explain_command, repeat_command
from heaptrial.gate.evidence import Evidence
from heaptrial.gate.model import Check, Verdict, overall
from heaptrial.gate.policy import Policy, load_policy
from heaptrial.gate.rules import apply_rules, idle_exceptions
from heaptrial.gate.sides import Sides, choose_sides
from heaptrial.pipeline.measure import Recorder, measure
from heaptrial.pipeline.run import Finished, begin_run, finish_run
from heaptrial.pipeline.schedule import further_batches
from heaptrial.pipeline.site import Site
from heaptrial.plan.suites import known_suites
from heaptrial.report.gate import write_verdict
from heaptrial.statistics.decisions import LOOKS, Answer
from heaptrial.store.manifest import MANIFEST
from heaptrial.summary.model import Summary
from heaptrial.text import counted

DEFAULT_BUDGET_S = 120.0
# Once the gate has failed, further trials serve only to name more causes.
_SHARE_OF_BUDGET_AFTER_FAILURE = 0.25
_RULES_ON_ONE_SUBJECT = ("lost-defence", "lost-detection", "require", "broken", "abi")


@dataclass(frozen=True)
class Gated:
    folder: Path
    summary: Summary
    verdict: Verdict


def settle(
    look: Callable[[], list[Check]], recorder: Recorder, budget_s: float = DEFAULT_BUDGET_S
) -> list[Check]:
    """Looks, and runs what the checks want, until none wants more or the budget is spent."""
    began, checks = time.monotonic(), look()
    for _ in range(LOOKS - 1):
        has_failed = overall(check for check in checks if not check.wants) is Answer.FAIL
        deadline = began + budget_s * (_SHARE_OF_BUDGET_AFTER_FAILURE if has_failed else 1)
        in_doubt = [check for check in checks if check.wants]
        batches = further_batches(recorder.folder.results, (w for c in in_doubt for w in c.wants))
        title = f"{counted(len(in_doubt), 'check')} in doubt"
        if not recorder.run(title, batches, deadline):
            break
        checks = look()
    return checks


def _suites(settings: Settings, policy: Policy) -> list[str]:
    """No default rule reads the properties, so they run only when something asks for them."""
    if settings.suites or settings.only or policy.property:
        return settings.suites
    usual = (name for name, suite in known_suites().items() if settings.profile in suite.profiles)
    return [name for name in usual if name != "properties"]


def _run_settings(request: GateRequest, sides: Sides, policy: Policy) -> Settings:
    given = request.settings
    return given.model_copy(
        update={
            "allocators": sides.specs,
            "baseline": sides.baseline.name,
            "suites": _suites(given, policy),
            "env": [str(sides.addressed(assignment)) for assignment in given.assignments],
            "budget": None,
            "precision": None,
        }
    )


def _notices(checks: list[Check], policy: Policy, summary: Summary) -> list[str]:
    notices = list(idle_exceptions(checks, policy))
    notices += [f"{o.subject}: {o.reason}" for o in summary.omissions if not o.was_asked_for]
    unsettled = [c for c in checks if c.answer is Answer.UNDECIDED and c.wants and not c.excepted]
    if unsettled:
        remedy = (
            "the gate has failed anyway, and gate.json lists them"
            if overall(checks) is Answer.FAIL
            else "raise --budget or use a quieter machine; a figure at its limit may never settle"
        )
        notices.append(f"trials ended with {counted(len(unsettled), 'check')} in doubt: {remedy}")
    return notices


def _add_commands(checks: list[Check], request: GateRequest, run: Finished, name: str) -> None:
    for check in checks:
        if check.answer is not Answer.PASS:
            check.repeat = repeat_command(request, check)
            if check.suite and check.rule in _RULES_ON_ONE_SUBJECT:
                check.explain = explain_command(str(run.folder), check, name)


def run_gate(request: GateRequest, site: Site) -> Gated:
    out, progress = request.settings.out, site.progress
    if out is not None and Path(out, MANIFEST).exists():  # `run` would suggest --resume
        raise InputError(f"{out} already holds results: choose another --out")
    policy_file = None if request.policy is None else Path(request.policy)
    policy = load_policy(policy_file)
    sides = choose_sides(request.baseline, request.candidate, policy, policy_file)
    baseline, candidate = sides.baseline.name, sides.candidate.name
    references = {spec: allocator.name for spec, allocator in sides.references.items()}
    settings = _run_settings(request, sides, policy)
    with site, begin_run(settings, site) as folder:
        results = folder.results
        subjects = counted(len(results.manifest.plan.subjects), "subject")
        progress.note(f"{subjects}, {candidate} against {baseline}, into {folder.path}")
        checks = settle(
            lambda: apply_rules(Evidence(results, baseline, candidate, references), policy),
            measure(folder, site.executor(folder), progress),
            request.settings.budget or DEFAULT_BUDGET_S,
        )
        finished = finish_run(folder, site)
        _add_commands(checks, request, finished, candidate)
        verdict = Verdict(
            answer=overall(checks),
            baseline=baseline,
            candidate=candidate,
            trials=sum(1 for _ in results),
            checks=checks,
            notices=_notices(checks, policy, finished.summary),
            warnings=finished.summary.warnings,
        )
        write_verdict(folder.path, verdict)
    return Gated(finished.folder, finished.summary, verdict)
