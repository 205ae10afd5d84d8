"""The jobs of a search for weaknesses: its rounds, and then fresh trials of each lead's program."""

from heaptrial.builder.attack_case import case_of
from heaptrial.judge.leads import Search
from heaptrial.judge.owed import usable_arms
from heaptrial.model import Job, Kind, Role, Step, job_of
from heaptrial.store.results import Results
from heaptrial.summary.searches import needs, reached


def pending_search_rounds(results: Results) -> list[Job]:
    return [
        job
        for subject in results.subjects(Kind.SEARCH)
        for arm in usable_arms(results)
        for job in job_of(subject, [Step(arm, Role.RUN, (0,))], results)
    ]


def pending_leads(results: Results) -> list[Job]:
    """A lead that fails gives way to the next best, so ask again until there are none."""
    jobs = []
    for arm in usable_arms(results):
        for candidate in Search(results, arm.name).chosen:
            lead = candidate.lead
            source = case_of(lead, f"Shows that {reached(lead)}.", f"It takes {needs(lead)}.")
            due = {role: tuple(candidate.due(role)) for role in (Role.CONTROL, Role.BUG)}
            steps = [Step(arm, role, due[role], dict.fromkeys(due[role], source)) for role in due]
            jobs += job_of(candidate.subject, steps, results)
    return jobs
