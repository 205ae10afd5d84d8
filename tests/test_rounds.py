"""Rounds to a precision or a budget, geometric means, and warnings, on real runs."""

from pathlib import Path
from unittest import mock

import pytest

from gate_support import MINE, declare_cost, declare_noisy_cost
from heaptrial.execute.pool import LocalPool
from heaptrial.kinds.timed.workload_tables import normalised
from heaptrial.pipeline.measure import measure
from heaptrial.progress import Progress
from heaptrial.protocol.suites import BARE
from heaptrial.store.folder import RunFolder
from heaptrial.store.results import load_results
from heaptrial.summary.summarise import summarise
from support import measured, stored_trials


def run(**settings):
    return measured("out", **{"allocators": ["again=glibc"], "suites": [MINE]} | settings)


def own_rows(summary):
    return {r.workload: r for r in summary.benchmarks if r.primary and r.allocator == "again"}


def kinds(summary):
    return {warning.kind for warning in summary.warnings}


def test_only_the_noisy_workload_gets_more_rounds(tmp_path):
    declare_cost("steady")
    declare_noisy_cost("noisy", 300)
    summary = run(precision=3.0, seed=1)
    steady, noisy = own_rows(summary)["steady"], own_rows(summary)["noisy"]
    assert steady.rounds == 12 < noisy.rounds
    assert noisy.ratio * 0.97 <= noisy.interval[0] < noisy.interval[1] <= noisy.ratio * 1.03
    assert summary.is_whole
    assert "precision" not in kinds(summary)

    trials = stored_trials("out")
    with RunFolder(tmp_path / "out") as folder, LocalPool() as pool:
        measure(folder, pool, Progress())
    assert stored_trials("out") == trials


@pytest.mark.parametrize(("settings", "rounds"), [({}, 6), ({"rounds": 9}, 9)])
def test_a_spent_budget_ends_the_run_whole_and_says_what_it_missed(settings, rounds):
    declare_noisy_cost("noisy", 300)
    summary = run(precision=0.01, budget=1e-9, **settings)
    assert own_rows(summary)["noisy"].rounds == rounds
    assert summary.is_whole
    (warning,) = (warning for warning in summary.warnings if warning.kind == "precision")
    assert "noisy" in warning.message
    assert "--budget" in warning.remedy


def test_intervals_are_wider_when_the_data_chose_the_rounds():
    declare_noisy_cost("noisy", 300)
    stopped = own_rows(run(precision=100.0, seed=1))["noisy"]
    results = load_results(Path("out"))
    results.manifest.settings.precision = None
    fixed = own_rows(summarise(results))["noisy"]
    assert stopped.interval[0] < fixed.interval[0] < fixed.interval[1] < stopped.interval[1]


def test_a_budget_alone_is_used_up():
    declare_cost()
    clock = mock.Mock(monotonic=lambda: len(stored_trials("out")))
    with (
        mock.patch("heaptrial.kinds.timed.jobs.time", clock),
        mock.patch("heaptrial.protocol.jobs.time", clock),
    ):
        assert own_rows(run(budget=59.5))["job"].rounds == 30


def test_a_run_in_which_everything_fails_ends():
    declare_cost(before="exit 1")
    assert len(run(budget=1000.0).failures) == 2


def test_one_that_fails_much_of_a_suite_gets_no_mean_and_narrows_no_others():
    declare_cost("sturdy")
    for name in ("fragile", "brittle"):
        declare_cost(name, before='[ -z "$BREAK" ] || exit 1')
    summary = run(allocators=["again=glibc", "third=glibc"], env=["third:BREAK=1"], rounds=2)
    means = {row.allocator: len(row.workloads) for row in summary.geometric_means}
    assert means == {"glibc": 3, "again": 3}
    assert (
        "Too few of them ran for a mean under third." in normalised(summary, "mine", "time").notes
    )


def test_a_mean_leaves_out_for_all_what_one_did_not_finish():
    declare_cost("slower")
    declare_cost("same", "100")
    declare_cost("rate", "$((40000 / ${COST:-100}))", metric="throughput_ops_s")
    declare_cost("fragile", before='[ -z "$BREAK" ] || exit 1')
    summary = run(
        allocators=["again=glibc", "third=glibc"], env=["again:COST=800", "third:BREAK=1"], rounds=6
    )
    means = {row.allocator: row for row in summary.geometric_means if row.measure == "time"}
    assert {name: row.ratio for name, row in means.items()} == pytest.approx(
        {"glibc": 1, "again": 4, "third": 1}
    )
    assert [row.within_noise for row in means.values()] == [True, False, True]
    for row in means.values():
        assert sorted(row.workloads) == ["rate", "same", "slower"]
        assert row.left_out == {"fragile": "not finished by third"}
    rows = own_rows(summary)
    assert (rows["same"].within_noise, rows["slower"].within_noise) == (True, False)


@pytest.fixture
def stored(tmp_path):
    """A real run, with its clock readings made steady so that a test can disturb them."""
    declare_cost()
    run(rounds=24)
    results = load_results(tmp_path / "out")
    for trial in results:
        trial.wall_ns, trial.user_us, trial.system_us = 10_000_000, 5000, 0
        trial.programs = None  # a shell's few allocations would get a warning of their own
    return results


def test_a_steady_workload_that_sleeps_gets_no_warning(stored):
    assert summarise(stored).warnings == []


def test_a_busy_machine_gets_a_warning(stored):
    for trial in stored:
        trial.wall_ns *= 1 + trial.index % 2
    (warning,) = summarise(stored).warnings
    assert (warning.kind, "25%" in warning.message) == ("busy", True)


def test_the_few_rounds_of_a_bare_run_are_enough_to_show_a_busy_machine():
    declare_cost()
    run(rounds=BARE.rounds)
    results = load_results(Path("out"))
    for trial in results:
        trial.wall_ns, trial.user_us, trial.system_us = 10**7 * (1 + trial.index % 2), 5000, 0
    assert "busy" in {warning.kind for warning in summarise(results).warnings}


def test_drift_gets_a_warning_and_leaves_the_ratio_alone(stored):
    for trial in stored:
        if trial.role == "run":
            trial.stdout = f"heaptrial-metric latency_ns {100 * 1.02**trial.index}\n"
    summary = summarise(stored)
    (warning,) = summary.warnings
    assert (warning.kind, "27% more time" in warning.message) == ("drift", True)
    assert own_rows(summary)["job"].ratio == 1


def test_medians_come_from_one_machine_and_ratios_from_all(stored):
    for trial in stored:
        if trial.role == "run" and trial.index >= 13:
            trial.machine, trial.stdout = "second", "heaptrial-metric latency_ns 900\n"
    row = own_rows(summarise(stored))["job"]
    assert (row.median_interval, row.rounds, row.ratio) == ((100, 100), 24, 1)
