"""summary.json. It holds no path, and no name of the machine."""

from pydantic import BaseModel

from heaptrial.model.arm import Target
from heaptrial.model.causes import Absent
from heaptrial.plan.host import Host
from heaptrial.plan.model import Omission
from heaptrial.store.manifest import FORMAT
from heaptrial.summary.conformance import ConformanceRow
from heaptrial.summary.cost import BenchmarkRow, OverheadRow
from heaptrial.summary.curves import CurveRow
from heaptrial.summary.findings import FindingRow
from heaptrial.summary.hunts import HuntRow
from heaptrial.summary.means import GeometricMeanRow
from heaptrial.summary.memory import MemoryRow
from heaptrial.summary.perf import PerfRow
from heaptrial.summary.properties import PropertyRow
from heaptrial.summary.replays import ReplayRow
from heaptrial.summary.rows import FailureRow
from heaptrial.summary.searches import SearchRow
from heaptrial.summary.security import CaseRow, SecurityRow, ShareRow, TallyRow
from heaptrial.summary.warnings import WarningRow


class AllocatorRow(BaseModel):
    name: str
    summary: str
    caveat: str
    origin: str
    sha256: str
    env: dict[str, str] = {}
    build: dict[str, str] = {}
    prefix: list[str] = []
    """As in the manifest, these three, but with a path's folders left out."""
    tool: bool = False
    target: Target | None = None
    usable: bool
    """False if it was not shown to load and to serve a block."""


class Summary(BaseModel):
    format: int = FORMAT
    created: str
    profile: str
    seed: int
    baseline: str
    missing_trials: int
    """Above zero, the run is unfinished."""
    environment: Host
    allocators: list[AllocatorRow]
    cases: list[CaseRow]
    security: list[SecurityRow]
    shares: list[ShareRow]
    tallies: list[TallyRow]
    properties: list[PropertyRow]
    curves: list[CurveRow] = []
    conformance: list[ConformanceRow]
    findings: list[FindingRow] = []
    hunts: list[HuntRow] = []
    searches: list[SearchRow] = []
    benchmarks: list[BenchmarkRow]
    overhead: list[OverheadRow]
    weights: dict[int, float]
    """Each size's share in the weighted overhead."""
    geometric_means: list[GeometricMeanRow]
    memory: list[MemoryRow]
    replays: list[ReplayRow] = []
    perf: list[PerfRow]
    failures: list[FailureRow]
    warnings: list[WarningRow]
    omissions: list[Omission]

    @property
    def names(self) -> list[str]:
        return [allocator.name for allocator in self.allocators]

    @property
    def tools(self) -> set[str]:
        return {allocator.name for allocator in self.allocators if allocator.tool}

    @property
    def is_whole(self) -> bool:
        """Everything that was asked for was measured."""
        asked_for = any(omission.was_asked_for for omission in self.omissions)
        # No compiled defence can be in a prebuilt program, which is no fault if it met others.
        seen = {row.allocator for row in self.benchmarks}
        seen |= {row.allocator for row in self.security if row.trials}
        has_failed = any(
            row.problem != Absent.NOT_INSTRUMENTED() or row.allocator not in seen
            for row in self.failures
        )
        return not (has_failed or self.missing_trials or asked_for)
