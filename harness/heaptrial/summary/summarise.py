"""Puts the sections of the summary together."""

from heaptrial.errors import InputError
from heaptrial.judge.findings import Hunts
from heaptrial.judge.leads import Search
from heaptrial.judge.owed import missing_trials
from heaptrial.judge.proof import unproved
from heaptrial.model import Arm
from heaptrial.store.results import Results
from heaptrial.summary.arms import shared_settings
from heaptrial.summary.conformance import conformance_rows
from heaptrial.summary.cost import Measurements, benchmark_rows, overhead_rows
from heaptrial.summary.counts import count_failures
from heaptrial.summary.curves import curve_rows
from heaptrial.summary.doubts import doubt_rows
from heaptrial.summary.findings import finding_rows
from heaptrial.summary.hunts import hunt_failures, hunt_rows
from heaptrial.summary.means import geometric_mean_rows
from heaptrial.summary.memory import memory_rows
from heaptrial.summary.model import AllocatorRow, Summary
from heaptrial.summary.perf import perf_failures, perf_rows
from heaptrial.summary.properties import property_rows
from heaptrial.summary.replays import replay_rows
from heaptrial.summary.rows import FailureRow
from heaptrial.summary.searches import attack_rows, search_failures, search_rows
from heaptrial.summary.security import case_rows, security_rows, share_rows, tally_rows
from heaptrial.summary.warnings import warning_rows
from heaptrial.summary.wording import sentence
from heaptrial.text import suggestion


def _allocator_row(results: Results, arm: Arm) -> AllocatorRow:
    facts = arm.model_dump(include=set(AllocatorRow.model_fields)) | shared_settings(arm)
    return AllocatorRow(**facts, usable=not unproved(results, arm.name))


def _unusable(results: Results) -> list[FailureRow]:
    return [
        FailureRow(allocator=name, subject="start-up", reason=sentence(problem), problem=problem)
        for name in results.allocators
        if (problem := unproved(results, name))
    ]


def summarise(results: Results, baseline: str | None = None) -> Summary:
    manifest = results.manifest
    baseline = baseline or results.allocators[0]
    if baseline not in results.allocators:
        hint = suggestion(baseline, results.allocators)
        raise InputError(f"the baseline '{baseline}' is not in this run{hint}")
    cases = case_rows(results)
    security, broken_controls = security_rows(results)
    properties, failed_probes = property_rows(results)
    conformance, unmade_checks = conformance_rows(results)
    measured = Measurements(results)
    failures = _unusable(results) + broken_controls + failed_probes + unmade_checks
    failures += measured.failures + perf_failures(results) + count_failures(results, measured)
    hunts = Hunts(results)
    failures += hunt_failures(hunts)
    searches = {name: Search(results, name) for name in results.allocators}
    failures += search_failures(searches)
    return Summary(
        created=manifest.created,
        profile=manifest.settings.profile,
        seed=manifest.plan.seed,
        baseline=baseline,
        missing_trials=missing_trials(results),
        environment=manifest.host,
        allocators=[_allocator_row(results, arm) for arm in manifest.plan.arms],
        cases=cases,
        security=security,
        shares=share_rows(results, security),
        tallies=list(tally_rows(cases, security)),
        properties=properties,
        curves=list(curve_rows(results)),
        conformance=conformance,
        findings=[*finding_rows(hunts), *attack_rows(searches)],
        hunts=list(hunt_rows(hunts)),
        searches=list(search_rows(searches)),
        benchmarks=list(benchmark_rows(measured, baseline)),
        overhead=list(overhead_rows(measured, baseline, manifest.plan.weights)),
        weights=manifest.plan.weights,
        memory=list(memory_rows(results)),
        replays=list(replay_rows(results)),
        perf=list(perf_rows(results)),
        failures=failures,
        geometric_means=list(geometric_mean_rows(measured, baseline)),
        warnings=[*warning_rows(results, measured, baseline), *doubt_rows(results, measured)],
        omissions=manifest.plan.omissions,
    )
