"""Combines a property's samples, some of which are only bounds, into one figure."""

import math
from collections import Counter
from collections.abc import Callable
from functools import reduce
from itertools import chain, pairwise
from operator import or_

from heaptrial.model import Combine, Sample

# Past this share of steps seen only once, many more are yet unseen, and the figure is too low.
_UNDERSAMPLED = 0.25

Runs = list[list[Sample]]


def _median(runs: Runs) -> Sample:
    """A bound in the lower half could hide a larger sample, and so makes the median a bound."""
    ordered = sorted(chain(*runs))
    lower_half = ordered[: len(ordered) // 2 + 1]
    return lower_half[-1]._replace(at_least=any(sample.at_least for sample in lower_half))


def _maximum(runs: Runs) -> Sample:
    return max(chain(*runs))._replace(at_least=any(sample.at_least for sample in chain(*runs)))


def _mean(runs: Runs) -> Sample:
    values = [sample.value for sample in chain(*runs)]
    return _maximum(runs)._replace(value=sum(values) / len(values))


def _entropy_of_steps(addresses: list[Sample]) -> Sample:
    steps = Counter(second.value - first.value for first, second in pairwise(addresses))
    total = steps.total()
    bits = sum(count / total * math.log2(total / count) for count in steps.values())
    seen_once = sum(count == 1 for count in steps.values())
    return Sample(bits, at_least=seen_once >= total * _UNDERSAMPLED)


def _step_entropy(runs: Runs) -> Sample:
    return _median([[_entropy_of_steps(run)] for run in runs])


def _spread(runs: Runs) -> Sample:
    """The lesser of two estimates: a carry inflates the first, and a gap the second."""
    addresses = [int(sample.value) for sample in chain(*runs)]
    varying_bits = reduce(or_, (address ^ addresses[0] for address in addresses)).bit_count()
    offsets = [address - min(addresses) for address in addresses]
    places = max(offsets) // (math.gcd(*offsets) or 1) + 1
    return Sample(min(varying_bits, round(math.log2(places))))


_COMBINE: dict[Combine, Callable[[Runs], Sample]] = {
    "median": _median,
    "maximum": _maximum,
    "mean": _mean,
    "step-entropy": _step_entropy,
    "spread": _spread,
}


def combine(how: Combine, runs: Runs) -> Sample:
    """Each run has one sample or more."""
    return _COMBINE[how](runs)
