"""Where each allocator loses to another. The rule is the same for all, and names none."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

from heaptrial.judge.outcomes import NO_VERDICT
from heaptrial.report import costs
from heaptrial.report.leaders import listed, stops_clearly_more
from heaptrial.summary.model import ShareRow, Summary
from heaptrial.summary.numbers import ratio, share

LEAST_RATIO = 1.05
RULE = (
    "A share or a cost is listed where the two 95% intervals do not overlap, and a cost only if "
    "the gap is 5% or more. Each is set against the best rival; the widest gaps lead."
)


@dataclass(frozen=True)
class Loss:
    subject: str
    text: str
    gap: float
    """Orders losses of one kind."""


def _defences(summary: Summary, name: str) -> Iterator[Loss]:
    families: dict[str, dict[str, ShareRow]] = {}
    for row in summary.shares:
        if row.family is not None:
            label = row.family if row.family == row.suite else f"{row.suite}/{row.family}"
            families.setdefault(label, {})[row.allocator] = row
    for family, rows in families.items():
        ours, best = rows[name], max(rows.values(), key=lambda row: row.stopped)
        if stops_clearly_more(best, ours):
            text = f"stops {share(ours.stopped)}%; {best.allocator} stops {share(best.stopped)}%"
            yield Loss(family, text, best.stopped - ours.stopped)


def _single_cases(summary: Summary, name: str) -> Iterator[Loss]:
    """An average can hide a hole, in the strongest allocator too."""
    never = {
        (row.suite, row.case)
        for row in summary.security
        if row.allocator == name and row.verdict not in NO_VERDICT and not row.stopped
    }
    always: dict[str, list[str]] = {}
    for row in summary.security:
        if (row.suite, row.case) in never and row.trials and row.stopped == row.trials:
            always.setdefault(row.allocator, []).append(row.case)
    if always:
        rival, cases = max(always.items(), key=lambda pair: len(pair[1]))
        text = f"never stopped {len(cases):,} that {rival} always did, such as {cases[0]}"
        yield Loss("single cases", text, len(cases))


def _costs(sticks: list[costs.Yardstick], name: str) -> Iterator[Loss]:
    for stick in sticks:
        if ours := stick.costs.get(name):
            beaten_by = {n: c.ratio for n, c in stick.costs.items() if ours.is_clearly_above(c)}
            rival = min(beaten_by, key=beaten_by.__getitem__, default=None)
            if rival and (gap := ours.ratio / beaten_by[rival]) >= LEAST_RATIO:
                yield Loss(stick.label, f"{ratio(gap)} that of {rival}", gap)


def _compatibility(summary: Summary, name: str) -> Iterator[Loss]:
    passed_by = {r.check: r.allocator for r in reversed(summary.conformance) if r.result == "pass"}
    failed = [
        row.check
        for row in summary.conformance
        if row.allocator == name and row.result == "fail" and row.check in passed_by
    ]
    for rival in dict.fromkeys(passed_by[check] for check in failed):
        checks = [check for check in failed if passed_by[check] == rival]
        yield Loss("ABI", f"fails {listed(checks)}; {rival} passes", len(checks))
    faulty = {(row.allocator, row.suite) for row in summary.findings}
    for hunt in [hunt for hunt in summary.hunts if (hunt.allocator, hunt.suite) not in faulty][:1]:
        own = [r.goal for r in summary.findings if (r.allocator, r.suite) == (name, hunt.suite)]
        if goals := list(dict.fromkeys(own)):
            yield Loss("Valid use", f"shows {listed(goals)}; {hunt.allocator} shows none", len(own))
    finished_by = {(r.suite, r.workload): r.allocator for r in reversed(summary.benchmarks)}
    for row in summary.failures:
        if row.allocator == name and (other := finished_by.get((row.suite, row.subject))):
            yield Loss(f"{row.suite}/{row.subject}", f"fails; {other} finishes", 1)


def losses(summary: Summary) -> dict[str, list[Loss]]:
    """For each allocator that ran, with the kinds taking turns so that the first few vary."""
    names = [allocator.name for allocator in summary.allocators if allocator.usable]
    # One loop at one size is no reason to choose: the weighted overhead speaks for those.
    singles = [
        *costs.workload_yardsticks(summary, "time"),
        *costs.workload_yardsticks(summary, "memory"),
    ]
    sticks = (
        costs.overhead_yardsticks(summary)
        + costs.means_of_several(summary)
        + costs.footprint_yardsticks(summary)
    )
    sticks += [stick for stick in singles if stick.suite != costs.MICRO]
    # A search, for one, sets no allocator against another, and "no loss" would praise them all.
    compared = (sticks, summary.benchmarks, summary.security, summary.conformance, summary.hunts)
    found = {}
    for name in names if len(names) > 1 and any(compared) else ():
        kinds = (
            _defences(summary, name),
            _single_cases(summary, name),
            _costs([stick for stick in sticks if stick.measure == "time"], name),
            _costs([stick for stick in sticks if stick.measure == "memory"], name),
            _compatibility(summary, name),
        )
        widest_first = [sorted(kind, key=lambda loss: -loss.gap) for kind in kinds]
        found[name] = [loss for turn in zip_longest(*widest_first) for loss in turn if loss]
    return found
