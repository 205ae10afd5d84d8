"""The suites of workloads, and the user's own command as one."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from heaptrial.builder.compiler import compile_workloads, usable_cores
from heaptrial.catalogue.mimalloc_bench import Copy, benchmarks
from heaptrial.catalogue.names import as_name
from heaptrial.catalogue.workloads import Workload, find_workloads
from heaptrial.errors import InputError, UnavailableError
from heaptrial.execute.overwriting import check_not_named, check_replaceable
from heaptrial.kinds.timed import WORKLOAD
from heaptrial.kinds.timed.replay import REPLAY, replay_subjects
from heaptrial.kinds.timed.soak.suites import as_service
from heaptrial.kinds.timed.workloads import sources_of, workload_subject
from heaptrial.model import WALL, Command, Details, Role, Subject
from heaptrial.paths import data_folder, user_path
from heaptrial.protocol.suites import Request, Suite, own_command


def _summary(workload: Workload) -> str:
    return workload.declaration.summary + " Full profile only." * workload.declaration.large


def _is_selected(workload: Workload, request: Request) -> bool:
    """A quick run takes a large workload only by its very name."""
    settings, names = request.settings, {workload.id, f"{request.suite}/{workload.id}"}
    is_named = bool(names & set(settings.only))
    is_in_profile = settings.profile == "full" or is_named or not workload.declaration.large
    return request.wants(workload.id, _summary(workload)) and is_in_profile


def workload_subjects(request: Request) -> list[Subject]:
    folder = request.folder or data_folder("workloads") / request.suite
    workloads = [w for w in find_workloads(folder) if _is_selected(w, request)]
    compiled = compile_workloads(source for w in workloads for source in sources_of(w))
    was_asked_for = bool(request.settings.suites or request.settings.only)
    subjects = []
    for workload in workloads:
        try:
            subjects.append(workload_subject(workload, compiled, request))
        except UnavailableError as error:
            request.omit(workload.id, str(error), was_asked_for=was_asked_for)
    return subjects


def service_subjects(request: Request) -> list[Subject]:
    services = [as_service(subject, request) for subject in workload_subjects(request)]
    if seconds := sum(one.details.soak_s * one.repeats[Role.RUN] for one in services):
        request.progress.note(f"the soak takes {seconds:,.0f} s for each allocator")
    return services


def workload_contents(suite: str) -> dict[str, str]:
    workloads = find_workloads(data_folder("workloads") / suite)
    return {workload.id: _summary(workload) for workload in workloads}


def _shipped(name: str, summary: str, order: int, *profiles: str, **traits: Any) -> Suite:
    contents = partial(workload_contents, name)
    return Suite(name, summary, workload_subjects, contents, profiles, order, **traits)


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


BENCH = "bench"


def _read_from(command: Command, text: str) -> None:
    path = user_path(text).absolute()
    if not (os.access(path, os.R_OK) and path.is_file()):
        raise InputError(f"--input {text}: expected a readable file, since every run reads it anew")
    command.input_path = str(path)
    command.files.append(str(path))


def _write_to(command: Command, text: str) -> None:
    path = user_path(text).absolute()
    exists = os.access(path, os.F_OK)
    is_writable = os.access(path if exists else path.parent, os.W_OK)
    if not (is_writable and (path.is_file() if exists else path.parent.is_dir())):
        raise InputError(f"--output {text}: expected null, pipe or a file that can be written")
    if exists and any(path.samefile(file) for file in command.files):
        raise InputError(f"--output {text}: that would overwrite the command or its input")
    check_not_named("--output", user_path(text), command.argv)
    check_replaceable("--output", user_path(text))
    command.output_path = str(path)


def bench_subjects(request: Request) -> list[Subject]:
    settings = request.settings
    argv, command = settings.command, own_command(settings.command)
    if settings.stdin is not None:
        _read_from(command, settings.stdin)
    if settings.stdout in ("null", os.devnull):
        command.discard_stdout, command.drain_stdout = True, False
    elif settings.stdout is not None and settings.stdout != "pipe":
        _write_to(command, settings.stdout)
    return [
        Subject(
            suite=BENCH,
            id=as_name(Path(argv[0]).name),
            kind=WORKLOAD,
            timed=True,
            summary="Your own command.",
            commands={Role.RUN: command},
            repeats={Role.RUN: request.rounds},
            metric=WALL.name,
            details=Details(soak_s=settings.soak or 0, may_not_end=True),
        )
    ]


SUITES = [
    _shipped(
        "micro",
        "Latency by size, thread scaling and peak RSS.",
        60,
        "quick",
        "full",
        reads_own_folders=True,
    ),
    _shipped(
        "stress", "Allocation patterns that allocators find hard.", 70, "full", is_ablated=True
    ),
    _shipped(
        "apps",
        "Real programs and servers from Debian's packages.",
        80,
        "full",
        # These come with any Debian that can run heaptrial.
        quick_part=("bash", "make", "perl"),
    ),
    Suite(
        "soak",
        "Services that show growth, kept memory, mappings and stalls.",
        service_subjects,
        partial(workload_contents, "soak"),
        ("quick", "full"),
        85,
        is_in_bare_run=False,
    ),
    Suite(
        REPLAY,
        "A trace from `heaptrial record`, or a folder of them.",
        replay_subjects,
        order=90,
        takes_a_file=True,
    ),
    Suite(
        "mimalloc-bench",
        "mimalloc-bench's benchmarks, from your built copy.",
        mimalloc_bench_subjects,
        order=130,
    ),
    # `try` has a command too, and comes first.
    Suite(BENCH, "", bench_subjects, order=200, chosen_by=lambda settings: bool(settings.command)),
]
