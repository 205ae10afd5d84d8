"""Suites of workloads, which are timed."""

from dataclasses import replace
from functools import partial

from heaptrial.builder.compiler import compile_workloads
from heaptrial.catalogue.workloads import find_workloads
from heaptrial.errors import UnavailableError
from heaptrial.model import Subject
from heaptrial.paths import data_folder
from heaptrial.plan.suite import Request, Suite
from heaptrial.plan.workloads import sources_of, workload_subject


def workload_subjects(request: Request) -> list[Subject]:
    folder = request.folder or data_folder("workloads") / request.suite
    workloads = [w for w in find_workloads(folder) if request.wants(w.id, w.declaration.summary)]
    compiled = compile_workloads(source for w in workloads for source in sources_of(w))
    was_asked_for = bool(request.settings.suites or request.settings.only)
    subjects = []
    for workload in workloads:
        try:
            subjects.append(workload_subject(workload, compiled, request))
        except UnavailableError as error:
            request.omit(workload.id, str(error), was_asked_for=was_asked_for)
    return subjects


def workload_contents(suite: str) -> dict[str, str]:
    workloads = find_workloads(data_folder("workloads") / suite)
    return {workload.id: workload.declaration.summary for workload in workloads}


def _shipped(name: str, summary: str, order: int, *profiles: str) -> Suite:
    contents = partial(workload_contents, name)
    return Suite(name, summary, workload_subjects, contents, profiles, order)


SUITES = [
    _shipped("micro", "Latency by size, thread scaling and peak RSS.", 60, "quick", "full"),
    _shipped("stress", "Allocation patterns that allocators find hard.", 70, "full"),
    replace(
        _shipped("apps", "Real programs and servers from Debian's packages.", 80, "full"),
        # These come with any Debian that can run heaptrial.
        quick_part=("bash", "make", "perl", "python-json"),
    ),
]
