"""What the search for weaknesses found under each allocator, and the effort that it spent."""

from collections import Counter
from collections.abc import Iterator

from pydantic import BaseModel

from heaptrial.judge.leads import Candidate, Search
from heaptrial.model import Role
from heaptrial.model.attacks import Aim, Lead, Way
from heaptrial.model.calls import ALIGNING
from heaptrial.statistics.decisions import Rate
from heaptrial.summary.findings import FINDINGS, FindingRow, rate_fields
from heaptrial.summary.numbers import byte_size, share_range
from heaptrial.summary.rows import FailureRow
from heaptrial.text import counted

_REACHED = {
    Aim.REUSE: "a freed block's memory is handed out again",
    Aim.OVERLAP: "two live blocks overlap",
    Aim.ADJACENT: "two live blocks lie side by side",
    Aim.CHOSEN_ADDRESS: "the allocator returns a chosen address",
    Aim.LEAK: "a freed secret or an address can be read",
    Aim.UNNOTICED_FREE: "a bad free goes unnoticed",
    Aim.UNNOTICED_OVERFLOW: "an overflow goes unnoticed",
}
_MEANS = {
    Way.FREE_AGAIN: "a double free",
    Way.REALLOC_AGAIN: "a realloc of a freed block",
    Way.FREE_INSIDE: "a free {} into a block",
    Way.REALLOC_INSIDE: "a realloc {} into a block",
    Way.FREE_FORGED: "a free of a global",
    Way.OVERWRITE_HEADER: "one write {} before a block",
    Way.READ_NEW: "a read of a new block",
    Way.READ_FREED: "a read of a freed block",
    Way.OVERFLOW_INVERTING: "an overflow of {}",
    Way.OVERFLOW_FILLING: "an overflow of {}, of a fixed value",
    Way.LINK_PLAINLY: "one write {} into a freed block, and the target's address",
    Way.LINK_BY_XOR: "an XOR of the word {} into a freed block, and known addresses",
    Way.LINK_BY_SUM: "an addition to the word {} into a freed block, and known addresses",
    Way.COPY_LINK: "a copy of the word {} into one freed block to another",
}


class SearchRow(BaseModel):
    allocator: str
    cpu_s: float
    screening_s: float
    """The rest went into sampling and shrinking."""
    sequences: int
    processes: int
    """Short valid sequences share one."""
    cut_short: int
    """Processes that died, or passed a cap, before their misuse. They add no sequence."""
    goals: dict[Aim, int]
    """The sequences that could have shown each goal."""
    unconfirmed: dict[Aim, int]
    """Leads whose programs then failed in fresh trials."""


def reached(lead: Lead) -> str:
    return _REACHED[lead.goal]


def _size(size: int) -> str:
    return byte_size(size) if size % 1024 == 0 else f"{size:,} B"


def needs(lead: Lead) -> str:
    """What the attacker had to have."""
    parts = [f"{counted(lead.effort, 'call')} at {_size(lead.size)}"]
    least, most = lead.sizes
    if least != most:
        parts[0] += f" (seen from {_size(least)} to {_size(most)})"
    if alignment := max(call.extra * (call.op in ALIGNING) for call in lead.calls):
        parts.append(f"an alignment of {_size(alignment)}")
    if any(call.thread for call in lead.calls):
        parts.append("a second thread")
    if lead.misuse:
        parts.insert(0, _MEANS[lead.misuse.kind].format(counted(lead.misuse.offset, "byte")))
    return ", ".join(parts)


def attack_row(candidate: Candidate) -> FindingRow:
    lead, trials = candidate.lead, candidate.trials(Role.BUG)
    rate = Rate(candidate.hits, len(trials))
    interval = share_range((rate.lowest(0.025), rate.highest(0.025)))
    seen = (
        f"/* It worked in {rate.hits} of {rate.trials} fresh trials (95% interval: {interval}%). */"
    )
    return FindingRow.model_validate(
        {
            "allocator": candidate.allocator,
            "suite": candidate.subject.suite,
            "id": candidate.id,
            "goal": lead.goal.value,
            "detail": f"{reached(lead)}; it takes {needs(lead)}",
            "calls": lead.effort,
            "size": lead.size,
            "file": f"{FINDINGS}/{candidate.allocator}/{candidate.id}.c",
            "source": f"{trials[0].input}\n{seen}\n",
            **rate_fields(rate),
        }
    )


def attack_rows(searches: dict[str, Search]) -> Iterator[FindingRow]:
    return (attack_row(found) for search in searches.values() for found in search.findings)


def search_rows(searches: dict[str, Search]) -> Iterator[SearchRow]:
    for allocator, search in searches.items():
        if efforts := [one.effort for one in search.rounds if one.effort]:
            goals = Counter[Aim]()
            for effort in efforts:
                goals.update(effort.by_goal)
            yield SearchRow(
                allocator=allocator,
                cpu_s=round(sum(effort.cpu_s for effort in efforts), 3),
                screening_s=round(sum(effort.screening_s for effort in efforts), 3),
                sequences=sum(effort.screened for effort in efforts),
                processes=sum(effort.processes for effort in efforts),
                cut_short=sum(effort.cut_short for effort in efforts),
                goals=goals,
                unconfirmed=Counter(candidate.lead.goal for candidate in search.refuted),
            )


def search_failures(searches: dict[str, Search]) -> Iterator[FailureRow]:
    for allocator, search in searches.items():
        failed = [one for one in search.rounds if one.failure]
        yield from (
            FailureRow.of(one.subject, allocator, one.failure) for one in failed if one.failure
        )
