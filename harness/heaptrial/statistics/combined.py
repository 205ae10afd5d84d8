"""Means of several workloads' estimates, with an interval that allows for shared disturbances."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from heaptrial.statistics.paired import CONFIDENCE, Estimate, Floats, hodges_lehmann

Series = Mapping[int, float]
"""One workload's log ratios, by round."""


def _pulls(values: Floats, centre: float) -> Floats:
    """How hard each round pulls on the estimate: its signed rank, scaled to unit length."""
    residuals = values - centre
    distances = np.abs(residuals)
    ranks = np.searchsorted(np.sort(distances), distances, side="right")
    pulls: Floats = np.sign(residuals) * ranks
    return pulls / (float(np.linalg.norm(pulls)) or 1.0)


class Combination:
    """Each series needs two rounds or more. They need not have the same rounds."""

    def __init__(self, series: Sequence[Series], confidence: float = CONFIDENCE) -> None:
        columns = {index: place for place, index in enumerate(sorted(set().union(*series)))}
        self._estimates = [hodges_lehmann(list(rounds.values()), confidence) for rounds in series]
        self.centres = np.array([estimate.value for estimate in self._estimates])
        self._margins = np.zeros((len(series), len(columns)))
        for row, (rounds, estimate) in enumerate(zip(series, self._estimates, strict=True)):
            values = np.array(list(rounds.values()))
            margin = (estimate.high - estimate.low) / 2
            places = [columns[index] for index in rounds]
            self._margins[row, places] = margin * _pulls(values, estimate.value)

    def _around(self, centre: float, shares: Floats) -> Estimate:
        if len(self._estimates) == 1:
            return self._estimates[0].exp()
        # Within a round the margins add, since a disturbance strikes its workloads together.
        # Between rounds they add as independent errors do.
        margin = float(np.linalg.norm(shares @ self._margins))
        return Estimate(centre, centre - margin, centre + margin).exp()

    def _shares(self, weights: Sequence[float] | None) -> Floats:
        shares = np.ones(len(self.centres)) if weights is None else np.array(weights, dtype=float)
        return shares / float(shares.sum())

    def geometric_mean(self, weights: Sequence[float] | None = None) -> Estimate:
        """Of the ratios."""
        shares = self._shares(weights)
        return self._around(float(self.centres @ shares), shares)

    def arithmetic_mean(self, weights: Sequence[float]) -> Estimate:
        """Of the ratios. Written as 1 plus the excess, so that equal times give exactly 1."""
        centre = math.log1p(sum(self.excesses(weights)))
        return self._around(centre, np.exp(self.centres - centre) * self._shares(weights))

    def excesses(self, weights: Sequence[float]) -> list[float]:
        """What each series adds to the arithmetic mean, above 1."""
        return [float(part) for part in np.expm1(self.centres) * self._shares(weights)]


class Overhead(NamedTuple):
    percent: Estimate
    geometric_percent: Estimate
    contributions: list[float]
    """Each size's points of `percent`, in the order of the weights."""


def weighted_overhead(
    by_size: Sequence[Series], weights: Sequence[float], confidence: float = CONFIDENCE
) -> Overhead:
    """(Sum of weight x latency / baseline latency - 1) x 100."""
    sizes = Combination(by_size, confidence)
    return Overhead(
        sizes.arithmetic_mean(weights).as_percent(),
        sizes.geometric_mean(weights).as_percent(),
        [excess * 100 for excess in sizes.excesses(weights)],
    )
