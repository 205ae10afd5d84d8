"""Estimates from paired rounds. Every estimate carries its interval."""

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

CONFIDENCE = 0.95
_EXACT_UP_TO = 200
_WALSH_UP_TO = 2000

Floats = NDArray[np.float64]


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def exp(self) -> "Estimate":
        return Estimate(*(math.exp(min(part, 700)) for part in self))

    def as_percent(self) -> "Estimate":
        """From a ratio, where 1.05 is 5."""
        return Estimate(*((part - 1) * 100 for part in self))


@cache
def _signed_rank_cut(n: int, confidence: float) -> int:
    """How many Walsh averages lie outside each end of the interval; -1 if n is too small."""
    tail = (1 - confidence) / 2
    if n > _EXACT_UP_TO:
        spread = math.sqrt(n * (n + 1) * (2 * n + 1) / 24)
        return math.floor(n * (n + 1) / 4 + float(special.ndtri(tail)) * spread - 0.5)
    chances = np.zeros(n * (n + 1) // 2 + 1)
    chances[0] = 1
    for rank in range(1, n + 1):
        chances[rank:] = chances[rank:] + chances[:-rank]
        chances /= 2
    return int(np.searchsorted(np.cumsum(chances), tail, side="right")) - 1


def has_exact_interval(samples: int, confidence: float) -> bool:
    return _signed_rank_cut(samples, confidence) >= 0


@lru_cache(maxsize=16)
def _pairs(n: int) -> NDArray[np.bool_]:
    return np.tri(n, dtype=np.bool_)


def _walsh_averages(values: Floats) -> Floats:
    averages: Floats = np.add.outer(values, values)[_pairs(len(values))] / 2
    return averages


def _t_interval(values: Floats, centre: float, confidence: float) -> Estimate:
    quantile = float(special.stdtrit(len(values) - 1, (1 + confidence) / 2))
    margin = quantile * float(values.std(ddof=1)) / len(values) ** 0.5
    mean = float(values.mean())
    return Estimate(centre, min(centre, mean - margin), max(centre, mean + margin))


def median_estimate(sample: Sequence[float], confidence: float = CONFIDENCE) -> Estimate:
    """The median, between the order statistics that the sign test allows."""
    values = np.sort(np.asarray(sample, dtype=np.float64))
    n, median = len(values), float(np.median(values))
    cut = int(np.sum(special.bdtr(np.arange(n), n, 0.5) <= (1 - confidence) / 2)) - 1
    if cut < 0:
        return _t_interval(values, median, confidence)
    return Estimate(median, float(values[cut]), float(values[-1 - cut]))


def hodges_lehmann(sample: Sequence[float] | Floats, confidence: float = CONFIDENCE) -> Estimate:
    """Needs two values. With too few for the exact interval, a t interval stands in."""
    values = np.asarray(sample, dtype=np.float64)
    if len(values) > _WALSH_UP_TO:  # the averages grow with the square of the sample
        return median_estimate(values.tolist(), confidence)
    averages = np.sort(_walsh_averages(values))
    middle = len(averages) // 2
    centre = float(averages[middle] + averages[-1 - middle]) / 2
    cut = _signed_rank_cut(len(values), confidence)
    if cut < 0:
        return _t_interval(values, centre, confidence)
    return Estimate(centre, float(averages[cut]), float(averages[-1 - cut]))


def log_ratios(values: dict[int, float], baseline: dict[int, float]) -> dict[int, float]:
    """By round, for the rounds in which both have a positive value."""
    return {
        index: math.log(value / baseline[index])
        for index, value in values.items()
        if value > 0 and baseline.get(index, 0) > 0
    }
