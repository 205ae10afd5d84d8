"""comparison.json: the same cases in several runs, such as one for each glibc version."""

from collections import Counter

from pydantic import BaseModel

from heaptrial.judge.outcomes import Outcome
from heaptrial.store.manifest import FORMAT
from heaptrial.summary.model import Summary


class Column(BaseModel):
    name: str
    glibc: str
    system: str
    image: str | None
    missing_trials: int


class Outcomes(BaseModel):
    verdict: Outcome
    outcomes: dict[Outcome, int]


class CaseAcross(BaseModel):
    suite: str
    case: str
    allocator: str
    cells: list[Outcomes | None]
    """One for each run. Null where that run does not have it."""
    differs: bool
    """The verdicts are not all the same."""
    steady: bool
    """In each run, all trials ended alike. Otherwise a difference may be chance."""


class Share(BaseModel):
    stopped: float
    detected: float


class SharesAcross(BaseModel):
    allocator: str
    shares: list[Share | None]


class Absence(BaseModel):
    run: str
    subject: str
    reason: str


class Comparison(BaseModel):
    format: int = FORMAT
    runs: list[Column]
    same_cases: bool
    """If not, the shares have different denominators."""
    shares: list[SharesAcross]
    security: list[CaseAcross]
    absences: list[Absence]


def _column(name: str, summary: Summary) -> Column:
    host = summary.environment
    return Column(
        name=name,
        glibc=host.glibc,
        system=host.system,
        image=host.image.id if host.image else None,
        missing_trials=summary.missing_trials,
    )


def _cases(summaries: list[Summary]) -> list[CaseAcross]:
    table: dict[tuple[str, str, str], list[Outcomes | None]] = {}
    for position, summary in enumerate(summaries):
        for row in summary.security:
            cells = table.setdefault((row.suite, row.case, row.allocator), [None] * len(summaries))
            cells[position] = Outcomes(verdict=row.verdict, outcomes=row.outcomes)
    return [
        CaseAcross(
            suite=suite,
            case=case,
            allocator=allocator,
            cells=cells,
            differs=len({cell.verdict for cell in cells if cell}) > 1,
            steady=all(len(+Counter(cell.outcomes)) == 1 for cell in cells if cell),
        )
        for (suite, case, allocator), cells in table.items()
    ]


def _shares(summaries: list[Summary]) -> list[SharesAcross]:
    table: dict[str, list[Share | None]] = {}
    for position, summary in enumerate(summaries):
        for row in summary.shares:
            if row.suite is None and row.family is None:
                shares = table.setdefault(row.allocator, [None] * len(summaries))
                shares[position] = Share(stopped=row.stopped, detected=row.detected)
    return [SharesAcross(allocator=name, shares=shares) for name, shares in table.items()]


def _absences(name: str, summary: Summary) -> list[Absence]:
    found = [(row.subject, row.reason) for row in summary.omissions]
    found += [(f"{row.allocator}: {row.subject}", row.reason) for row in summary.failures]
    return [Absence(run=name, subject=subject, reason=reason) for subject, reason in found]


def compare(runs: dict[str, Summary]) -> Comparison:
    summaries = list(runs.values())
    cases = {frozenset((row.suite, row.case) for row in one.cases) for one in summaries}
    return Comparison(
        runs=[_column(name, summary) for name, summary in runs.items()],
        same_cases=len(cases) == 1,
        shares=_shares(summaries),
        security=_cases(summaries),
        absences=[row for name, summary in runs.items() for row in _absences(name, summary)],
    )
