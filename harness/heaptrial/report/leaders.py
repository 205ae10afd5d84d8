"""What a reader wants first: who leads, and who is worth weighing. Worked out from the figures."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import filterfalse

from heaptrial.display.numbers import as_percent, percent, share, signed
from heaptrial.kinds.cases.rows import ShareRow, stops_clearly_more
from heaptrial.kinds.programs.rows import RealBugsRow, stops_clearly_more_bugs
from heaptrial.kinds.timed.costs import APPS, main_basis, overhead_bases
from heaptrial.model.metric import Measure
from heaptrial.protocol.rows import League
from heaptrial.protocol.sections import Cost, CostBasis
from heaptrial.summary.model import Summary
from heaptrial.text import counted, listed

_MOST_RIVALS = 8


@dataclass(frozen=True)
class Leader:
    title: str
    allocator: str
    evidence: str
    rivals: list[str]
    """Those that it was not shown to beat."""

    @property
    def named(self) -> list[str]:
        return [self.allocator, *self.rivals] if len(self.rivals) < 2 else []

    @property
    def headline(self) -> str:
        """It claims no more than the intervals show."""
        return " or ".join(self.named) or "no clear leader"

    @property
    def text(self) -> str:
        rivals = listed(self.rivals, _MOST_RIVALS)
        return self.evidence + (f" Too close to call against {rivals}." if rivals else "")


def _preloaded_shares(summary: Summary) -> dict[str, ShareRow]:
    """A testing tool is no choice for production, nor a compiler's check for a finished program."""
    preloaded = summary.in_league(League.PRELOADED)
    return {name: row for name, row in summary.total_shares.items() if name in preloaded}


def _allocators_costs(summary: Summary, measure: Measure) -> CostBasis | None:
    basis, preloaded = main_basis(summary, measure), summary.in_league(League.PRELOADED)
    costs = {name: cost for name, cost in basis.costs.items() if name in preloaded} if basis else {}
    return basis and replace(basis, costs=costs)


def _strongest(summary: Summary) -> Leader | None:
    shares = _preloaded_shares(summary)
    best = max(shares.values(), key=lambda row: (row.stopped, row.detected), default=None)
    if best is None or len(shares) < 2 or not best.stopped:
        return None
    evidence = f"{best.allocator} stops {share(best.stopped)}% and detects {share(best.detected)}%"
    if best.allocator != summary.baseline and summary.baseline in shares:
        evidence += f"; {summary.baseline} stops {share(shares[summary.baseline].stopped)}%"
    peers = [shares[name] for name in summary.rivals_of(best.allocator) if name in shares]
    peer = max(peers, key=lambda row: row.stopped, default=None)
    if peer and summary.allocator(best.allocator).in_house and peer.allocator != summary.baseline:
        evidence += f"; the best peer, {peer.allocator}, stops {share(peer.stopped)}%"
    close = (name for name, row in shares.items() if not stops_clearly_more(best, row))
    title = "Stops the most of our own cases" if summary.real_bugs else "Stops the most"
    return Leader(title, best.allocator, evidence + ".", _others(summary, best.allocator, close))


def _others(summary: Summary, name: str, names: Iterable[str]) -> list[str]:
    """One name for each other allocator, since to tie with a variant of itself is no tie."""
    own = summary.lead_of(name)
    groups = _by_lead(summary, names)
    return [lead if lead in group else group[0] for lead, group in groups.items() if lead != own]


def _by_lead(summary: Summary, names: Iterable[str]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for name in names:
        groups.setdefault(summary.lead_of(name), []).append(name)
    return groups


def _real_bugs(summary: Summary) -> list[RealBugsRow]:
    """The most stopped first."""
    preloaded = summary.in_league(League.PRELOADED)
    rows = (row for row in summary.real_bugs if row.allocator in preloaded)
    return sorted(rows, key=lambda row: -row.stopped)


def real_bugs_stopped(summary: Summary) -> str:
    rows = _real_bugs(summary)
    each = ", ".join(f"{row.allocator} {row.stopped} of {row.bugs}" for row in rows)
    return f"Real bugs stopped: {each}." if rows else ""


def _stops_most_real_bugs(summary: Summary) -> Leader | None:
    rows = _real_bugs(summary)
    if len(rows) < 2 or not rows[0].stopped:
        return None
    best, *others = rows
    evidence = f"{best.allocator} stops {best.stopped} of {best.bugs}."
    names = (row.allocator for row in others)
    close = (name for name in names if not stops_clearly_more_bugs(summary, best.allocator, name))
    rivals = _others(summary, best.allocator, close)
    return Leader("Stops the most real bugs", best.allocator, evidence, rivals)


def prediction(summary: Summary) -> str:
    """Whether the cases that we wrote put allocators in the order that real bugs do."""
    shares = _preloaded_shares(summary)
    bugs = {row.allocator: row.stopped for row in _real_bugs(summary) if row.allocator in shares}
    if len(bugs) < 2:
        return ""
    ours = {name: shares[name].stopped for name in bugs}
    agreement = "There are too few different figures to correlate their ranks."
    if len(bugs) > 2 and len(set(bugs.values())) > 1 and len(set(ours.values())) > 1:
        from scipy.stats import spearmanr

        rho = spearmanr(list(ours.values()), list(bugs.values())).statistic
        agreement = f"Over {len(bugs)} allocators, Spearman's rank correlation is {rho:.2f}."
    flattered = []
    for name in sorted(bugs, key=lambda name: -ours[name]):
        if better := [
            other for other in bugs if ours[other] < ours[name] and bugs[other] > bugs[name]
        ]:
            flattered.append(f"{name} (over {listed(better, len(better))})")
    named = "; ".join(flattered) or "none"
    return (
        f"How well do our own cases predict real bugs? {agreement} They flatter an allocator "
        f"where they rank it over one that stops more real bugs: {named}."
    )


def _difference(cost: Cost) -> str:
    low, high = (signed(as_percent(end)) for end in cost.interval)
    return f"{percent(as_percent(cost.ratio))} ({low} to {high})"


def _rounded(cost: Cost) -> str:
    return percent(as_percent(cost.ratio)) + (" (within the noise)" if cost.within_noise else "")


def _cheapest(title: str, basis: CostBasis | None, baseline: str) -> Leader | None:
    if basis is None or len(basis.costs) < 2:
        return None
    (name, best), *others = sorted(basis.costs.items(), key=lambda pair: pair[1].ratio)
    if name == baseline:
        evidence = f"After {name} comes {others[0][0]}, at {_difference(others[0][1])}"
    else:
        evidence = f"Against {baseline}, {name} is at {_difference(best)}"
    rivals = [other for other, cost in others if not cost.is_clearly_above(best)]
    return Leader(title, name, f"{evidence}. Measure: {basis.label}.", rivals)


def leaders(summary: Summary) -> list[Leader]:
    found = [
        _stops_most_real_bugs(summary),
        _strongest(summary),
        _cheapest("Takes the least time", _allocators_costs(summary, "time"), summary.baseline),
        _cheapest("Takes the least memory", _allocators_costs(summary, "memory"), summary.baseline),
    ]
    return [leader for leader in found if leader]


def ranking(summary: Summary) -> str:
    """What each allocator costs real programs, the cheapest first. Empty if none was run."""
    basis = _allocators_costs(summary, "time")
    if basis is None or basis.suite != APPS or len(basis.costs) < 2:
        return ""
    programs = next(row.workloads for row in summary.geometric_means if row.suite == APPS)
    ranked = [
        name if name == summary.baseline else f"{name} {_rounded(cost)}"
        for name, cost in sorted(basis.costs.items(), key=lambda pair: pair[1].ratio)
    ]
    return (
        f"By the time of {counted(len(programs), 'real program')} ({listed(programs)}), "
        f"from the least: {', '.join(ranked)}."
    )


def worth_weighing(summary: Summary, basis: CostBasis) -> list[str]:
    """From the cheapest up, all but those that a peer is shown to beat on both counts."""
    shares = {name: row for name, row in _preloaded_shares(summary).items() if name in basis.costs}

    def is_beaten(name: str) -> bool:
        return any(
            stops_clearly_more(shares[rival], shares[name])
            and basis.costs[name].is_clearly_above(basis.costs[rival])
            for rival in summary.rivals_of(name)
            if rival in shares
        )

    return sorted(filterfalse(is_beaten, shares), key=lambda name: basis.costs[name].ratio)


def shortlist(summary: Summary) -> str:
    """The trade between defence and time, in a sentence. Empty if the run does not show one."""
    basis = main_basis(summary, "time")
    if basis is None or len(_preloaded_shares(summary).keys() & basis.costs.keys()) < 3:
        return ""
    names = [
        f"{first} (or {counted(len(rest), 'costlier variant')})" if rest else first
        for first, *rest in _by_lead(summary, worth_weighing(summary, basis)).values()
    ]
    return (
        f"Worth weighing, from the cheapest: {listed(names, len(names))}. An allocator is left "
        f"out only if a peer was shown both to stop more and to cost less ({basis.label})."
    )


def tradeoff_bases(summary: Summary) -> dict[str, CostBasis]:
    """By chart: the most telling measure of time and, if that is another, the weighted overhead."""
    main = main_basis(summary, "time")
    bases = {"security-against-cost": main} if main else {}
    for basis in overhead_bases(summary)[-1:]:
        if basis != main:
            bases["security-against-overhead"] = basis
    return bases
