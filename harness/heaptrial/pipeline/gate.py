"""A whole gate: one run of both allocators, further trials where it is in doubt, and a verdict."""

import glob
import math
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from heaptrial.builder.revisions import Revisions
from heaptrial.builder.sources import fetch
from heaptrial.catalogue.settings import Settings
from heaptrial.catalogue.specs import resolve
from heaptrial.errors import BuildError, InputError
from heaptrial.gate.changes import wanted_for_properties
from heaptrial.gate.commands import narrowed_to
from heaptrial.gate.evidence import Evidence
from heaptrial.gate.model import Check, Verdict, overall
from heaptrial.gate.request import Contest, GateRequest, check_sides
from heaptrial.gate.rules import apply_rules
from heaptrial.gate.verdict import unbuilt_verdict, verdict_of
from heaptrial.pipeline.bisect import bisect
from heaptrial.pipeline.contest import check_same_tree, new_contest, store_contest
from heaptrial.pipeline.measure import Recorder, hunt, measure
from heaptrial.pipeline.run import begin_run, check_libraries, report_on, resume_run
from heaptrial.pipeline.schedule import further_batches
from heaptrial.pipeline.site import Site
from heaptrial.pipeline.tracing import tracer
from heaptrial.progress import Progress
from heaptrial.report.gate import write_verdict
from heaptrial.statistics.decisions import LOOKS, Answer
from heaptrial.store.folder import RunFolder, write_whole
from heaptrial.store.manifest import MANIFEST
from heaptrial.summary.model import Summary
from heaptrial.text import counted

DEFAULT_BUDGET_S = 120.0
# Once the gate has failed, further trials serve only to name more causes.
_SHARE_OF_BUDGET_AFTER_FAILURE = 0.25
_BISECTED_OF_EACH_CAUSE = 3

SiteChoice = Callable[[Settings, Progress, bool], Site]


@dataclass(frozen=True)
class Gated:
    folder: Path
    summary: Summary
    verdict: Verdict


def settle(
    look: Callable[[], list[Check]],
    recorder: Recorder,
    budget_s: float | None = None,
    looks: int = LOOKS,
) -> list[Check]:
    """Looks, and runs what the checks want, until none wants more or the budget is spent."""
    began, checks = time.monotonic(), look()
    for number in range(looks - 1):
        has_failed = overall(check for check in checks if not check.wants) is Answer.FAIL
        share = _SHARE_OF_BUDGET_AFTER_FAILURE if has_failed else 1
        # Every pass needs the first rise, and on a slow machine that alone could spend the default.
        is_free = number == 0 and not budget_s and not has_failed
        deadline = math.inf if is_free else began + (budget_s or DEFAULT_BUDGET_S) * share
        in_doubt = [check for check in checks if check.wants]
        batches = further_batches(recorder.folder.results, (w for c in in_doubt for w in c.wants))
        title = f"{counted(len(in_doubt), 'check')} in doubt"
        if not recorder.run(title, batches, deadline):
            break
        if is_free:
            began = time.monotonic()
        checks = look()
    return checks


def _evidence(contest: Contest, folder: RunFolder) -> Evidence:
    return Evidence(folder.results, contest.baseline, contest.candidate, contest.references)


def _judged(contest: Contest, folder: RunFolder, site: Site) -> tuple[list[Check], Recorder]:
    def look() -> list[Check]:
        contest.looks = sorted({*contest.looks, sum(1 for _ in folder.results)})
        store_contest(folder.path, contest)
        return apply_rules(_evidence(contest, folder), contest.policy)

    store_contest(folder.path, contest)
    recorder = measure(folder, site.executor(folder), site.progress)
    hunt(recorder, contest.request.settings.budget or 0)
    earlier = len(set(contest.looks) - {sum(1 for _ in folder.results)})
    checks = settle(look, recorder, contest.request.settings.budget, LOOKS - earlier)
    wants = wanted_for_properties(_evidence(contest, folder))
    recorder.run("properties that seem changed", further_batches(folder.results, wants))
    check_libraries(folder, site)
    return checks, recorder


@dataclass
class Gate:
    site_for: SiteChoice
    progress: Progress
    _revisions: Revisions | None = field(default=None, init=False)

    def run(self, request: GateRequest) -> Gated:
        check_sides(request)
        with self._opening(request.candidate, request.against) as self._revisions:
            out = request.settings.out
            if out is not None and Path(out, MANIFEST).exists():
                raise InputError(f"{out} already holds results: choose another --out")
            contest = new_contest(request, self._revisions)
            try:
                return self._measured(contest, resume=False)
            except BuildError as error:
                return self._unbuilt(contest, error)

    def resume(self, contest: Contest) -> Gated:
        check_sides(contest.request)
        with self._opening(contest.recipe, contest.request.against) as self._revisions:
            if self._revisions:
                check_same_tree(contest, self._revisions)
            return self._measured(contest, resume=True)

    def _opening(self, recipe: str, against: str | None) -> Revisions | nullcontext[None]:
        return nullcontext() if against is None else Revisions(resolve(recipe), self.progress)

    def _measured(self, contest: Contest, resume: bool) -> Gated:
        settings = Settings(out=contest.settings.out) if resume else contest.settings
        site = self.site_for(settings, self.progress, resume)
        with site, (resume_run if resume else begin_run)(settings, site) as folder:
            self._hide(contest, folder)
            subjects = counted(len(folder.results.manifest.plan.subjects), "subject")
            self.progress.note(
                f"{subjects}, {contest.candidate} against {contest.baseline}, into {folder.path}"
            )
            checks, recorder = _judged(contest, folder, site)
            trace = tracer(folder.results, recorder.executor)
            verdict = verdict_of(contest, checks, _evidence(contest, folder), trace, folder.path)
            return self._concluded(contest, folder, verdict)

    def _unbuilt(self, contest: Contest, error: BuildError) -> Gated:
        """The candidate is to blame only if its source arrived and all the rest builds."""
        fetch(resolve(contest.recipe), self.progress)
        settings = contest.with_candidate(None).settings
        site = self.site_for(settings, self.progress, False)
        with site, begin_run(settings, site) as folder:
            self._hide(contest, folder)
            self.progress.note(str(error).partition("\n")[0])
            return self._concluded(contest, folder, unbuilt_verdict(contest, error))

    def _hide(self, contest: Contest, folder: RunFolder) -> None:
        """A folder of our own choosing must not show up in the user's `git status`."""
        if self._revisions and contest.settings.out is None:
            write_whole(folder.path / ".gitignore", "*\n")

    def _concluded(self, contest: Contest, folder: RunFolder, verdict: Verdict) -> Gated:
        write_verdict(folder.path, verdict)
        if self._revisions and contest.request.bisect and verdict.answer is Answer.FAIL:
            self.progress.note(f"the gate failed, as {folder.path / 'gate.md'} shows; bisecting")
            self._bisect(self._revisions, contest, folder, verdict)
            write_verdict(folder.path, verdict)
        return Gated(folder.path, report_on(folder).summary, verdict)

    def _bisect(
        self, revisions: Revisions, contest: Contest, folder: RunFolder, verdict: Verdict
    ) -> None:
        failed = [c for cause in verdict.failures for c in cause.members[:_BISECTED_OF_EACH_CAUSE]]
        settings = narrowed_to(contest.settings, failed)
        if not any(check.suite or check.only for check in failed) and len(verdict.checks) == 1:
            # Nothing ran, so any one subject will do.
            settings.only = [glob.escape(folder.results.manifest.plan.subjects[0].name)]
        narrow = contest.model_copy(update={"settings": settings})

        def try_commit(commit: str) -> Answer:
            answer, outcome = self._try(revisions, narrow, commit, failed)
            self.progress.note(f"{revisions.describe(commit)}: {outcome}")
            return answer

        verdict.bisection = bisect(revisions, contest.commit, try_commit)
        verdict.first_bad_commit = verdict.bisection.first_bad

    def _try(
        self, revisions: Revisions, narrow: Contest, commit: str, failed: list[Check]
    ) -> tuple[Answer, str]:
        seeks_build = failed[0].rule == "build"
        try:
            contest = narrow.with_candidate(revisions.of_commit(commit))
            contest.settings.out = str(revisions.scratch())
            site = self.site_for(contest.settings, Progress(), False)
            with site, begin_run(contest.settings, site) as folder:
                if seeks_build:
                    return Answer.PASS, "builds"
                checks, _ = _judged(contest, folder, site)
        except (BuildError, InputError):  # an InputError is a folder or a library that is amiss
            return Answer.FAIL if seeks_build else Answer.UNDECIDED, "does not build"
        names = {check.name for check in failed if check.seed is None}
        # One fault may shrink differently in another commit, so any new one of its rule will do.
        hunted = {check.rule for check in failed if check.seed is not None}
        same = [c for c in checks if c.name in names or (c.seed is not None and c.rule in hunted)]
        answer = overall(same)
        if answer is Answer.UNDECIDED or (answer is Answer.PASS and names - {c.name for c in same}):
            return Answer.UNDECIDED, "cannot be judged"
        return answer, "passes" if answer is Answer.PASS else "fails"
