"""The loop's jobs: batches of generated sequences, and then each finding's program."""

import time
from itertools import count, islice, zip_longest
from typing import Any

from heaptrial.judge.proof import usable_arms
from heaptrial.kinds.findings import HUNT
from heaptrial.kinds.findings.faults import Hunt
from heaptrial.kinds.findings.loop import Generator
from heaptrial.kinds.findings.weaknesses import Search
from heaptrial.model import Job, Role, Step, Subject, job_of
from heaptrial.protocol.jobs import Recorder
from heaptrial.store.results import Results

AnyGenerator = Generator[Any, Any, Any]
GENERATORS: dict[str, type[AnyGenerator]] = {"search": Search, "sequences": Hunt}
_TRIALS_A_JOB = 4
"""Few, so that the workers share the wait for a program that hangs."""


def _batches(generator: AnyGenerator, subject: Subject, index: int) -> list[Job]:
    results = generator.results
    steps = (generator.batch_step(subject, arm, index) for arm in usable_arms(results))
    return [job for step in steps for job in job_of(subject, [step], results)]


def pending_batches(generator: AnyGenerator) -> list[Job]:
    planned = ((s, index) for s in generator.subjects for index in range(s.repeats[Role.RUN]))
    return [job for batch in planned for job in _batches(generator, *batch)]


def pending_programs(generator: AnyGenerator) -> list[Job]:
    """Each runs in fresh processes."""
    arms = {arm.name: arm for arm in usable_arms(generator.results)}
    jobs: dict[object, Job] = {}
    for finding in (one for one in generator.all_findings if one.allocator in arms):
        source = finding.source or finding.written()
        for (name, role), due in finding.wanted().items():
            done = {trial.index for trial in finding.trials(name, role)}
            left = [
                i for i in range(finding.first_index, finding.first_index + due) if i not in done
            ]
            for start in range(0, len(left), _TRIALS_A_JOB):
                indices = tuple(left[start : start + _TRIALS_A_JOB])
                step = Step(
                    arms[name],
                    role,
                    indices,
                    dict.fromkeys(indices, source),
                    asks_kib=finding.asks_kib,
                )
                # Two allocators can have the very same finding.
                jobs.setdefault((name, role, indices), Job(finding.subject, (step,)))
    by_program: dict[str, list[Job]] = {}
    for job in jobs.values():
        by_program.setdefault(next(iter(job.steps[0].inputs.values())), []).append(job)
    # In turns, so that the workers compile different programs and do not wait for the same one.
    return [job for turn in zip_longest(*by_program.values()) for job in turn if job]


def _further_seconds(results: Results) -> float:
    """About what a budget has already bought, for a run that is resumed."""
    spent_ns = sum(
        trial.wall_ns
        for subject in results.subjects(HUNT)
        for name in results.allocators
        for trial in results.trials(subject, name, Role.RUN)
        if trial.index >= subject.repeats[Role.RUN]
    )
    host = results.manifest.host
    return spent_ns / 1e9 / (sum(machine.cores for machine in host.machines) or host.cores or 1)


def further_batches_of(hunt: Hunt, batches: int) -> list[Job]:
    """The next batches that have not run under every allocator."""
    if not any(s.is_built_for(arm) for s in hunt.subjects for arm in usable_arms(hunt.results)):
        return []
    unfinished = filter(None, (_batches(hunt, s, i) for i in count() for s in hunt.subjects))
    return [job for jobs in islice(unfinished, batches) for job in jobs]


def _spend_budget(recorder: Recorder) -> None:
    """On the hunt alone: a search has its budget in its plan."""
    hunt = Hunt(recorder.folder.results)
    deadline = time.monotonic() + recorder.budget_s - _further_seconds(hunt.results)
    # Only the executor knows how many run at once, so each wave is sized by the one before.
    batches = 1
    while (began := time.monotonic()) < deadline:
        jobs = further_batches_of(hunt, batches + len(recorder.stopped.withheld))
        if not recorder.run("more sequences", [jobs]):
            break
        now = time.monotonic()
        batches = max(1, min(4 * batches, int(batches * (deadline - now) / (now - began))))


def measure(recorder: Recorder) -> None:
    results = recorder.folder.results
    for title, generator in GENERATORS.items():
        recorder.run(title, [pending_batches(generator(results))])
    _spend_budget(recorder)
    for generator in GENERATORS.values():
        # What a program shows decides what is worth running next.
        while recorder.run("findings", [pending_programs(generator(results))]):
            continue


def unconfirmed(results: Results) -> int:
    generators = [generator(results) for generator in GENERATORS.values()]
    return sum(f.missing for one in generators for name in one.usable for f in one.findings[name])
