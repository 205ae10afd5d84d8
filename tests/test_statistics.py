"""Intervals cover the truth, and decisions keep their error rates."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gate_support import load_script
from heaptrial.statistics.combined import Combination, weighted_overhead
from heaptrial.statistics.decisions import (
    Answer,
    Rate,
    chance_of_fall,
    cost_within,
    rate_holds,
    rate_reaches,
)
from heaptrial.statistics.paired import hodges_lehmann

simulation = load_script("simulation")
gate_answer = load_script("simulated_gate").gate_answer

samples = st.lists(st.floats(-3, 3), min_size=2, max_size=30)
rates = st.integers(1, 200).flatmap(lambda n: st.builds(Rate, st.integers(0, n), st.just(n)))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("source", simulation.SOURCES)
@pytest.mark.parametrize(("rounds", "percent"), [(12, None), (140, 4.0)])
def test_a_ratio_is_covered(source, rounds, percent, rng):
    covered = [simulation.ratio_is_covered(source, rounds, percent, rng) for _ in range(1500)]
    assert np.mean(covered) >= 0.93


@pytest.mark.parametrize("source", ["quiet", "busy-cpu", "drift"])
@pytest.mark.parametrize(("rounds", "percent"), [(12, None), (60, 5.0)])
def test_the_means_are_covered(source, rounds, percent, rng):
    covered = [simulation.means_are_covered(source, rounds, percent, rng) for _ in range(400)]
    assert min(np.mean(covered, axis=0)) >= 0.93


def test_the_stopping_rule_stops_when_precise_and_not_before(rng):
    noise = rng.normal(0, 0.08, 1000)
    loose, tight = (len(simulation.until_precise(noise, percent)) for percent in (50, 2))
    assert loose == 12
    assert 50 < tight < 200


def test_a_disturbance_that_workloads_share_does_not_average_out(rng):
    apart = [dict(enumerate(rng.normal(0, 0.1, 100))) for _ in range(16)]
    together, independent = (Combination(s).geometric_mean() for s in ([apart[0]] * 16, apart))
    alone = hodges_lehmann(list(apart[0].values()))
    assert math.log(together.high / together.low) == pytest.approx(alone.high - alone.low)
    assert 3 < (alone.high - alone.low) / math.log(independent.high / independent.low) < 5.5


def test_the_overhead_follows_its_formula():
    by_size = [dict.fromkeys(range(6), math.log(ratio)) for ratio in (1.1, 2.0)]
    overhead = weighted_overhead(by_size, [0.75, 0.25])
    assert overhead.percent == pytest.approx((32.5, 32.5, 32.5))
    assert overhead.contributions == pytest.approx([7.5, 25])
    assert overhead.geometric_percent.value == pytest.approx((1.1**0.75 * 2**0.25 - 1) * 100)


@given(st.lists(samples, min_size=1, max_size=5))
def test_swapping_the_baseline_inverts_a_geometric_mean(table):
    there, back = (
        Combination([{i: sign * v for i, v in enumerate(row)} for row in table]).geometric_mean()
        for sign in (1, -1)
    )
    assert there.low <= there.value <= there.high
    assert there == pytest.approx((1 / back.value, 1 / back.high, 1 / back.low))


def test_the_interval_agrees_with_scipys_signed_rank_test(rng):
    values = rng.normal(0, 1, 20)
    low = hodges_lehmann(values).low
    assert stats.wilcoxon(values - low + 1e-9).pvalue <= 0.05
    assert stats.wilcoxon(values - low - 1e-9).pvalue > 0.05


@given(rates, rates)
def test_the_chance_of_a_fall_agrees_with_scipy(before, after):
    table = [[rate.hits, rate.trials - rate.hits] for rate in (before, after)]
    assert chance_of_fall(before, after) == pytest.approx(stats.fisher_exact(table, "greater")[1])


@given(rates, rates)
def test_only_a_fall_fails(before, after):
    assert rate_holds(before, after, 0.2, 0.01) is not Answer.FAIL or after.share < before.share


@pytest.mark.parametrize(
    ("rate", "least", "answer"),
    [
        (Rate(0, 0), 0.5, "undecided"),
        (Rate(5, 5), 1, "undecided"),
        (Rate(16, 16), 1, "pass"),
        (Rate(15, 16), 1, "fail"),
        (Rate(16, 16), 0.9, "undecided"),
        (Rate(32, 32), 0.9, "pass"),
        (Rate(13, 16), 0.9, "undecided"),
        (Rate(8, 16), 0.9, "fail"),
    ],
)
def test_a_least_rate(rate, least, answer):
    assert rate_reaches(rate, least, 0.01) == answer


@pytest.mark.parametrize("value", [-1.0, 1.0])
def test_a_few_alike_rounds_decide_nothing(value):
    def answer(rounds):
        return cost_within(lambda level: hodges_lehmann([value] * rounds, level), rounds, 0, 0.001)

    assert answer(3) is Answer.UNDECIDED
    assert answer(24) is (Answer.FAIL if value > 0 else Answer.PASS)


@pytest.mark.parametrize("recording", ["quiet", "busy-cpu"])
def test_an_allocator_passes_against_itself(recording, rng):
    def answer():
        times = [simulation.resampled(recording, "same", 500, rng) for _ in range(3)]
        return gate_answer(rng, times, [(chance, chance) for chance in rng.random(10)])

    answers = [answer() for _ in range(20)]
    assert Answer.FAIL not in answers
    assert answers.count(Answer.PASS) >= 18


def test_ten_percent_more_time_is_caught(rng):
    draws = (simulation.resampled("quiet", "plus10", 500, rng) for _ in range(100))
    assert [gate_answer(rng, [ratios]) for ratios in draws].count(Answer.FAIL) >= 95


def test_a_cost_at_its_limit_seldom_fails_however_often_it_is_looked_at(rng):
    draws = (rng.normal(math.log(1.05), 0.08, 500) for _ in range(20))
    assert Answer.FAIL not in [gate_answer(rng, [ratios]) for ratios in draws]


def test_a_randomised_defence_that_weakens_is_caught(rng):
    assert [gate_answer(rng, chances=[(0.9, 0.6)]) for _ in range(60)].count(Answer.FAIL) >= 57
