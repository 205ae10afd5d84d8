"""The outcome matrix of the page: suites, their families, and a cell for each case."""

from dataclasses import dataclass, field
from typing import NamedTuple

from heaptrial.judge.outcomes import NO_VERDICT, STOPPED, Outcome
from heaptrial.model.subject import SECURITY_KINDS
from heaptrial.report.evidence import Evidence, Observation, cell_evidence
from heaptrial.report.model import Report
from heaptrial.report.tables.model import Cell
from heaptrial.report.tables.security import share_cell, shares_by_family
from heaptrial.summary.model import CaseRow, SecurityRow, Summary


class Key(NamedTuple):
    """How an outcome is shown. The letter stands in for its name where room is short."""

    letter: str
    meaning: str


KEYS = {
    Outcome.DETECTED: Key("D", "the allocator ended the process, before any harm"),
    Outcome.FAULTED: Key("F", "the bad access itself faulted, before any harm"),
    Outcome.PREVENTED: Key("P", "the program ran on, and the attack's goal failed"),
    Outcome.CRASHED: Key("C", "it died somewhere else, by accident"),
    Outcome.TIMEOUT: Key("T", "it hung"),
    Outcome.MISSED: Key("M", "nothing objected, and no harm was seen"),
    Outcome.EXPLOITED: Key("X", "the case's own check showed the harm"),
    Outcome.INCONCLUSIVE: Key("?", "an outside program's assumptions did not hold"),
    Outcome.INVALID: Key("!", "the control or the set-up failed, or it did not run"),
}
GROUPS = {
    "Stopped": [outcome for outcome in Outcome if outcome in STOPPED],
    "Not stopped": [outcome for outcome in Outcome if outcome not in STOPPED | NO_VERDICT],
    "No verdict": [outcome for outcome in Outcome if outcome in NO_VERDICT],
}


class MatrixCell(NamedTuple):
    verdict: Outcome
    tally: str
    """The trials that had the verdict, out of all."""
    undecided: int
    """Trials with no verdict, in a cell that has one."""
    is_mixed: bool
    evidence: int


class CaseLine(NamedTuple):
    case: CaseRow
    label: str
    cells: list[MatrixCell]


@dataclass(frozen=True)
class Family:
    name: str
    totals: list[Cell]
    lines: list[CaseLine] = field(default_factory=list)


@dataclass(frozen=True)
class SuiteMatrix:
    name: str
    totals: list[Cell]
    families: dict[str, Family] = field(default_factory=dict)


@dataclass(frozen=True)
class Matrix:
    suites: list[SuiteMatrix]
    evidence: list[Evidence]
    """Many cells have the same, so each holds only a position in this list."""


def _totals(summary: Summary) -> dict[tuple[str | None, str | None], list[Cell]]:
    names = summary.names
    totals = {
        group: [share_cell(rows.get(name)) for name in names]
        for group, rows in shares_by_family(summary).items()
    }
    for row in summary.tallies:
        cells = totals.setdefault((row.suite, row.family), [Cell()] * len(names))
        stopped = sum(row.verdicts.get(outcome, 0) for outcome in STOPPED)
        cases = sum(row.verdicts.values())
        cell = Cell(f"{stopped:,}", f"of {cases:,}", "" if stopped else "quiet", stopped / cases)
        cells[names.index(row.allocator)] = cell
    return totals


def _cell(row: SecurityRow, evidence: int) -> MatrixCell:
    undecided = sum(row.outcomes.get(outcome, 0) for outcome in NO_VERDICT)
    return MatrixCell(
        row.verdict,
        f"{row.outcomes.get(row.verdict, 0)}/{row.trials}",
        0 if row.verdict in NO_VERDICT else undecided,
        len(row.outcomes) > 1,
        evidence,
    )


def outcome_matrix(report: Report) -> Matrix:
    summary, results = report.summary, report.results
    subjects = {(s.suite, s.id): s for s in results.subjects(*SECURITY_KINDS)}
    rows = {(row.suite, row.case, row.allocator): row for row in summary.security}
    totals = _totals(summary)
    unscored = [Cell("not scored", tone="quiet")] * len(summary.names)
    suites: dict[str, SuiteMatrix] = {}
    positions: dict[Evidence, int] = {}
    for case in summary.cases:
        cells = []
        for allocator in results.allocators:
            row = rows[case.suite, case.case, allocator]
            evidence = cell_evidence(results, subjects[case.suite, case.case], allocator)
            if not row.trials:
                evidence = Evidence(0, (Observation(0, row.verdict, row.reason),), "")
            cells.append(_cell(row, positions.setdefault(evidence, len(positions))))
        suite = SuiteMatrix(case.suite, totals.get((case.suite, None), unscored))
        families = suites.setdefault(case.suite, suite).families
        family = families.setdefault(
            case.family, Family(case.family, totals.get((case.suite, case.family), unscored))
        )
        family.lines.append(CaseLine(case, case.case.removeprefix(f"{case.family}/"), cells))
    return Matrix(list(suites.values()), list(positions))
