"""mimalloc-bench's benchmarks, run from the user's own built copy."""

from heaptrial.builder.compiler import usable_cores
from heaptrial.catalogue.mimalloc_bench import Copy, benchmarks
from heaptrial.errors import UnavailableError
from heaptrial.model import Subject
from heaptrial.plan.suite import Request, Suite
from heaptrial.plan.workloads import workload_subject


def mimalloc_bench_subjects(request: Request) -> list[Subject]:
    assert request.folder
    copy, subjects = Copy(request.folder), []
    for benchmark in benchmarks(usable_cores()):
        if not request.wants(benchmark.name):
            continue
        try:
            subjects.append(workload_subject(copy.workload(benchmark), {}, request))
        except UnavailableError as error:
            was_named = benchmark.name in request.settings.only
            request.omit(benchmark.name, f"left out: {error}", was_asked_for=was_named)
    for name in filter(request.wants, copy.unsupported()):
        reason = "left out: its build tree must be cleaned before every run"
        request.omit(name, reason, was_asked_for=name in request.settings.only)
    return subjects


_SUMMARY = "mimalloc-bench's benchmarks, from your built copy."
SUITES = [Suite("mimalloc-bench", _SUMMARY, mimalloc_bench_subjects, order=130)]
