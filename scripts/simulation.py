"""Replays recorded noise through heaptrial's own estimates, stopping rule and decisions.

tests/data/noise.csv holds milliseconds for 300 shuffled rounds of one job on two shared cores.
The arms `base` and `same` are identical; `plus5` and `plus10` do that much more work.
"""

import csv
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from numpy.random import Generator

from heaptrial.catalogue.weights import STANDARD_WEIGHTS
from heaptrial.gate.policy import load_policy
from heaptrial.gate.rules import risk_of_each_rule
from heaptrial.plan.suite import PROFILES
from heaptrial.statistics.combined import Combination, Series, weighted_overhead
from heaptrial.statistics.decisions import LOOKS, Answer, Rate, cost_within, next_size, rate_holds
from heaptrial.statistics.paired import CONFIDENCE, Estimate, Floats, hodges_lehmann
from heaptrial.statistics.stopping import CONFIDENCE_WHEN_STOPPING, is_precise, next_look

NOISE = Path(__file__).resolve().parent.parent / "tests" / "data" / "noise.csv"
RECORDINGS = ("quiet", "busy-cpu", "busy-wall")
SOURCES = (*RECORDINGS, "drift", "normal")

FIRST = PROFILES["quick"]
DEFAULTS = load_policy(None)
RULE_RISK = risk_of_each_rule(DEFAULTS)
# The shape of a default gate. Its budget buys this many rounds of the recorded job.
TIME_CHECKS, RATE_CHECKS, RANDOMISED_CASES, MOST_GATE_ROUNDS = 3, 1100, 100, 500
_BLOCK = 10


@cache
def recorded(recording: str, arm: str) -> Floats:
    """The arm's log ratio to `base`, round by round."""
    with NOISE.open() as file:
        rows = [row for row in csv.DictReader(file) if row["recording"] == recording]
    return np.log([float(row[arm]) / float(row["base"]) for row in rows])


def resampled(recording: str, arm: str, rounds: int, rng: Generator) -> Floats:
    """Runs of consecutive rounds, so that noisy and calm spells stay together."""
    values = recorded(recording, arm)
    starts = rng.integers(len(values), size=(rounds // _BLOCK + 1, 1))
    return values[(starts + np.arange(_BLOCK)).ravel()[:rounds] % len(values)]


def drifting(rounds: int, rng: Generator) -> Floats:
    """Two equal arms in shuffled order, on a machine that slows, wanders and jumps."""
    steps = 0.01 + rng.normal(0, 0.02, 2 * rounds) + 0.3 * (rng.random(2 * rounds) < 0.02)
    times = np.cumsum(steps) + rng.normal(0, 0.04, 2 * rounds)
    return np.array((times[1::2] - times[::2]) * rng.choice([-1, 1], rounds))


@cache
def _centre(recording: str) -> float:
    return hodges_lehmann(recorded(recording, "same")).value


def noise(source: str, rounds: int, rng: Generator) -> Floats:
    """Log ratios whose true centre is zero."""
    if source == "drift":
        return drifting(rounds, rng)
    if source == "normal":
        return rng.normal(0, 0.08, rounds)
    return resampled(source, "same", rounds, rng) - _centre(source)


def until_precise(values: Floats, percent: float | None) -> Series:
    """The rounds that a run would take. All of `values` stands for the end of its budget."""
    rounds = len(values) if percent is None else FIRST.rounds
    while percent and rounds < len(values):
        if is_precise([dict(enumerate(values[:rounds]))], percent):
            break
        rounds = next_look(rounds)
    return dict(enumerate(values[:rounds]))


def _covers(estimate: Estimate, truth: float) -> bool:
    return estimate.low <= truth <= estimate.high


def ratio_is_covered(source: str, rounds: int, percent: float | None, rng: Generator) -> bool:
    series = until_precise(noise(source, rounds, rng), percent)
    confidence = CONFIDENCE_WHEN_STOPPING if percent else CONFIDENCE
    return _covers(hodges_lehmann(list(series.values()), confidence), 0)


def means_are_covered(
    source: str, rounds: int, percent: float | None, rng: Generator
) -> tuple[bool, bool]:
    """The weighted overhead and the geometric mean, of sizes that differ and share some noise."""
    weights = list(STANDARD_WEIGHTS.values())
    truths = np.log(np.linspace(0.8, 4, len(weights)))
    shared = noise(source, rounds, rng) * rng.choice([-1, 1], rounds) * rng.choice([0, 0.5, 1])
    by_size = [until_precise(t + shared + noise(source, rounds, rng), percent) for t in truths]
    confidence = CONFIDENCE_WHEN_STOPPING if percent else CONFIDENCE
    overhead = weighted_overhead(by_size, weights, confidence).percent
    mean = Combination(by_size, confidence).geometric_mean()
    return (
        _covers(overhead, float(np.exp(truths) @ weights - 1) * 100),
        _covers(mean, float(np.exp(truths.mean()))),
    )


def _settled(first: int, decide: Callable[[int], Answer]) -> Answer:
    size = first
    for _ in range(LOOKS):
        if (answer := decide(size)) is not Answer.UNDECIDED:
            break
        size = next_size(size)
    return answer


def time_answer(ratios: Floats) -> Answer:
    """One of the gate's checks on time, with a single workload behind it."""

    def decide(rounds: int) -> Answer:
        series = dict(enumerate(ratios[:rounds]))
        return cost_within(
            lambda confidence: Combination([series], confidence).geometric_mean().as_percent(),
            len(series),
            DEFAULTS.limits.time_percent,
            RULE_RISK / TIME_CHECKS,
        )

    return _settled(FIRST.rounds, decide)


def rate_answer(before: float, after: float, rng: Generator) -> Answer:
    """One of the gate's checks on a case that is stopped with these chances."""
    rates = [Rate(0, 0), Rate(0, 0)]

    def decide(trials: int) -> Answer:
        for side, chance in enumerate((before, after)):
            hits, done = rates[side]
            rates[side] = Rate(hits + int(rng.binomial(trials - done, chance)), trials)
        tolerance = DEFAULTS.limits.rate_points / 100
        return rate_holds(rates[0], rates[1], tolerance, RULE_RISK / RATE_CHECKS)

    return _settled(FIRST.trials, decide)


def gate_against_itself(recording: str, rng: Generator) -> Answer:
    """The checks that chance can upset: those on time, and those on randomised cases."""
    times = [resampled(recording, "same", MOST_GATE_ROUNDS, rng) for _ in range(TIME_CHECKS)]
    answers = set(map(time_answer, times))
    answers |= {rate_answer(chance, chance, rng) for chance in rng.random(RANDOMISED_CASES)}
    return next(a for a in (Answer.FAIL, Answer.UNDECIDED, Answer.PASS) if a in answers)
