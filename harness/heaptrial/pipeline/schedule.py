"""Turns the trials that a run still owes, and those that a gate wants, into jobs."""

import random
from collections.abc import Container, Iterable, Iterator

from heaptrial.catalogue.settings import MAX_REPEATS
from heaptrial.gate.model import Want
from heaptrial.judge.owed import owed, required_rounds, usable_arms, working_arms
from heaptrial.judge.proof import PILOTS
from heaptrial.model import (
    ALLOCATOR_ITSELF,
    PROFILED,
    Arm,
    Job,
    Key,
    Kind,
    Role,
    Step,
    Subject,
    job_of,
)
from heaptrial.store.results import Results

_TRIALS_A_BATCH = 8


def timed_subjects(results: Results) -> list[Subject]:
    return [subject for subject in results.manifest.plan.subjects if subject.timed]


def _cell_jobs(
    results: Results, subjects: Iterable[Subject], arms: list[Arm], roles: Container[Role]
) -> list[Job]:
    """One job for each subject under each allocator."""
    jobs = []
    for subject in subjects:
        for arm in arms:
            counts = owed(results, subject, arm).items()
            steps = [Step(arm, role, tuple(range(n))) for role, n in counts if role in roles]
            jobs += job_of(subject, steps, results)
    return jobs


def pending_proofs(results: Results) -> list[Job]:
    return _cell_jobs(results, [ALLOCATOR_ITSELF], results.manifest.plan.arms, [Role.PROOF])


def pending_pilots(results: Results) -> list[Job]:
    """A first run without a misuse, of a few subjects from all over the plan."""
    subjects = results.manifest.plan.subjects
    # Those with the shortest time limits show a hang soonest.
    able = [s for s in subjects if s.repeats.get(Role.CONTROL)]
    if len(able) < PILOTS:
        able += [s for s in subjects if s.timed or s.kind in (Kind.CHECK, Kind.PROPERTY)]
    jobs, arms = [], usable_arms(results)
    for subject in able[:: len(able) // PILOTS][:PILOTS] if len(able) > PILOTS else ():
        if subject.timed:
            jobs += preparing_job(subject, arms, results)
            continue
        role = Role.CONTROL if Role.CONTROL in subject.repeats else Role.RUN
        jobs += [job for arm in arms for job in job_of(subject, [Step(arm, role, (0,))], results)]
    return jobs


def pending_untimed(results: Results) -> list[Job]:
    untimed = (subject for subject in results.manifest.plan.subjects if not subject.timed)
    subjects = [subject for subject in untimed if subject.kind is not Kind.HUNT]
    return _cell_jobs(results, subjects, usable_arms(results), set(Role))


def pending_profiled(results: Results) -> list[Job]:
    return _cell_jobs(results, timed_subjects(results), usable_arms(results), PROFILED)


def pending_counts(results: Results) -> list[Job]:
    """One job for each workload, so that one machine and one counter serve every allocator."""
    jobs, arms, role = [], usable_arms(results), Role.INSTRUCTIONS
    for subject in timed_subjects(results):
        steps = [Step(a, role, tuple(range(owed(results, subject, a).get(role, 0)))) for a in arms]
        jobs += job_of(subject, steps, results)
    return jobs


def preparing_job(subject: Subject, arms: list[Arm], done: Container[Key] = ()) -> list[Job]:
    steps = [Step(arm, role, (0,)) for role in (Role.PROOF, Role.WARMUP) for arm in arms]
    return job_of(subject, steps, done)


def pending_warmups(results: Results) -> list[Job]:
    arms = usable_arms(results)
    return [job for s in timed_subjects(results) for job in preparing_job(s, arms, results)]


def rounds_run(results: Results, subject: Subject) -> int:
    """The rounds that every working allocator has finished."""
    arms = working_arms(results, subject)
    return min((len(results.trials(subject, arm.name, Role.RUN)) for arm in arms), default=0)


def _round_job(results: Results, subject: Subject, arms: list[Arm], index: int) -> list[Job]:
    """Every allocator once, in an order that the seed decides."""
    order = random.Random(f"{results.manifest.plan.seed} {subject.name} {index}")
    steps = [Step(arm, Role.RUN, (index,)) for arm in order.sample(arms, len(arms))]
    return job_of(subject, steps, results)


def rounds_up_to(results: Results, wanted: Iterable[tuple[Subject, int]]) -> Iterator[list[Job]]:
    """The jobs of each round in turn, so that a workload's rounds are spread over the whole run."""
    goals = [(subject, working_arms(results, subject), rounds) for subject, rounds in wanted]
    for index in range(max((rounds for _, _, rounds in goals), default=0)):
        due = ((subject, arms) for subject, arms, rounds in goals if index < rounds)
        if jobs := [job for pair in due for job in _round_job(results, *pair, index)]:
            yield jobs


def pending_rounds(results: Results) -> list[Job]:
    wanted = [(subject, required_rounds(results, subject)) for subject in timed_subjects(results)]
    return [job for jobs in rounds_up_to(results, wanted) for job in jobs]


def further_batches(results: Results, wants: Iterable[Want]) -> list[list[Job]]:
    """What the checks in doubt want, in batches small enough to stop between."""
    plan = results.manifest.plan
    subjects, arms = {s.name: s for s in plan.subjects}, {arm.name: arm for arm in plan.arms}
    goals: dict[tuple[str, str, Role], int] = {}
    rounds: dict[str, int] = {}
    for name, allocator, role, trials in wants:
        key, goal = (name, allocator, role), min(trials, MAX_REPEATS)
        if subjects[name].timed and role is Role.RUN:
            # A round takes in every allocator, whichever asked for it, so that all stay paired.
            rounds[name] = max(rounds.get(name, 0), goal)
        else:
            goals[key] = max(goals.get(key, 0), goal)
    batches: list[list[Job]] = []
    for start in range(0, max(goals.values(), default=0), _TRIALS_A_BATCH):
        batches.append([])
        for (name, allocator, role), goal in goals.items():
            indices = tuple(range(start, min(goal, start + _TRIALS_A_BATCH)))
            batches[-1] += job_of(subjects[name], [Step(arms[allocator], role, indices)], results)
    workloads = [(s, rounds[s.name]) for s in plan.subjects if s.name in rounds]
    return [*batches, *rounds_up_to(results, workloads)]
