"""Bugs that only a refusal, a thread switch or a thread's exit shows, and their programs."""

import math
import os
import platform
import subprocess
from unittest import mock

import pytest

from gate_support import gate
from heaptrial.builder.compiler import compile_standalone
from heaptrial.kinds.findings import suites
from heaptrial.kinds.findings.calls import LIMITS, PROBES, Breach, Call, Departure, Observation
from heaptrial.kinds.findings.fault_program import MOST_LINES_OF_A_SWEEP, program_of
from heaptrial.kinds.findings.faults import Fault
from heaptrial.pipeline.gate import settle
from heaptrial.statistics.decisions import MOST_ANALYSES
from support import measured, small_allocator
from synthetic import Run

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="stepping needs x86-64")


@pytest.fixture
def batch_of(monkeypatch):
    """However slow the machine, none of the batch's sequences is skipped."""

    def choose(name, count, part=1):
        monkeypatch.setitem(suites.SWEEPS, name, (count, 1000))
        return {"only": [f"hunt/{name}/{part}"], "seed": 1}

    return choose


def status_under(source, flaw):
    env = os.environ | {"LD_PRELOAD": str(small_allocator("fragile")), "FLAW": flaw}
    return subprocess.run([compile_standalone(source)], env=env, capture_output=True).returncode


def test_each_way_to_mishandle_a_refusal_is_found_and_shown_by_its_program(batch_of):
    expected = {
        "sound": set(),
        "unchecked": {"crash", "guard-lost"},
        "gives-up": {"stays-refused"},
        "drops-guard": {"guard-lost"},
        "drops-quarantine": {"quarantine-lost"},
        "keeps-contents": {"contents-left"},
        "stops": {"stops-when-refused"},
        "stops-silently": {"silent-stop"},
    }
    summary = measured(
        "out",
        allocators=[f"{name}={small_allocator('fragile')}" for name in expected],
        env=[f"{name}:FLAW={name}" for name in expected],
        baseline="sound",
        suites=["sequences"],
        **batch_of("refusals", 9),
    )
    rows = summary.findings + [answer for hunt in summary.hunts for answer in hunt.answers]
    assert {name: {r.goal for r in rows if r.allocator == name} for name in expected} == expected
    assert all(hunt.refusals > 20 and not hunt.unable for hunt in summary.hunts)
    for row in rows:
        assert row.rate == 1 and row.source.count("\n") <= MOST_LINES_OF_A_SWEEP
        assert status_under(row.source, "sound") == 0, row.source


def findings_under(library, flaw, **chosen):
    own = {"allocators": [f"mine={small_allocator(library)}"], "env": [f"FLAW={flaw}"]}
    return measured("out", baseline="mine", suites=["sequences"], **own, **chosen).findings


def test_a_program_begins_with_the_heap_that_the_cxx_library_left_its_hunt(batch_of):
    rows = findings_under("fragile", "second-unchecked", **batch_of("refusals", 5, part=2))
    assert [(row.file[-3:], row.rate) for row in rows if row.goal == "crash"] == [(".cc", 1)]


def test_a_refusal_reaches_an_allocator_that_has_reserved_a_gigabyte(batch_of):
    rows = findings_under("reserving", "", **batch_of("refusals", 22))
    assert [row.rate for row in rows if row.goal == "crash"] == [1]


def test_a_leak_in_a_free_that_follows_every_destructor_is_found(batch_of):
    (row,) = findings_under("fragile", "late-leak", **batch_of("races", 11, part=2))
    assert (row.goal, row.rate, "strerror" in row.source) == ("address-growth", 1, True)


@on_x86
def test_a_fault_that_follows_a_long_pause_is_not_taken_for_a_hang_in_it(batch_of):
    rows = findings_under("fragile", "timer", **batch_of("races", 16, part=2))
    assert {(row.goal, row.rate) for row in rows} == {("crash", 1)}


def test_threads_whose_own_tables_fill_a_long_quarantine_are_no_leak(batch_of):
    chosen = {
        "baseline": "redoubt-strict",
        "allocators": ["redoubt-strict"],
        "suites": ["sequences"],
    }
    assert measured("out", **chosen, **batch_of("races", 16)).findings == []


def test_quarantines_that_threads_are_given_in_turn_are_no_leak_and_hide_none(batch_of):
    leaks = {"sound": 0, "leaky": 120}
    summary = measured(
        "out",
        allocators=[f"{name}={small_allocator('arenas')}" for name in leaks],
        env=[f"{name}:LEAKED_BYTES={size}" for name, size in leaks.items()],
        baseline="sound",
        suites=["sequences"],
        **batch_of("races", 16),
    )
    assert {(row.allocator, row.goal) for row in summary.findings} == {("leaky", "memory-growth")}


@on_x86
def test_a_race_fails_the_gate_as_one_cause_and_replays_every_time(batch_of):
    chosen = batch_of("races", 4)
    gated = gate(
        small_allocator("fragile"), suites="sequences", env="candidate:FLAW=unlocked", **chosen
    )
    (cause,) = gated.verdict.failures
    (row,) = gated.summary.findings
    assert (row.allocator, row.rate) == ("candidate", 1)
    assert "is stopped at 0x" in row.detail and f"sequences/{row.id}" in cause.checks
    assert all(hunt.schedules > 20 for hunt in gated.summary.hunts)


def test_a_leak_at_thread_exit_on_both_sides_does_not_hide_a_faster_one(batch_of):
    env = ["baseline:LEAKED_PAGES=4", "candidate:LEAKED_PAGES=5"]
    gated = gate(small_allocator("fragile"), suites="sequences", env=env, **batch_of("races", 11))
    (cause,) = gated.verdict.failures
    assert "by 20,480 bytes a round under candidate and 16,384 bytes" in cause.evidence


HELD = [Call("touch", size=32, extra=1), Call("malloc", times=4, size=200_000), Call("start", 1)]
USE = [Call("realloc", 1, size=400_000), Call("new", slot=4, size=64), Call("free", slot=1)]
RIVAL = [Call("preempt", 2, extra=1), Call("free", slot=2), Call("fork"), Call("end"), Call("end")]
SCENES = {
    "refusal": [
        Call("new_handler"),
        Call("refuse", times=9, size=1, extra=127),
        *USE,
        Call("lift"),
    ],
    **{limit: [Call(limit, size=8), *USE, Call("lift")] for limit in sorted(LIMITS)[:3]},
    "defences": [Call("refuse", size=1, extra=2), *(Call(op, size=65536) for op in PROBES)],
    "contention": [
        Call("contend", size=4, extra=1),
        *USE[1:2],
        Call("delete", slot=4),
        Call("end"),
        Call("detach", 1),
    ],
    "exit": [*RIVAL, Call("join", 1), Call("malloc_object_size")],
}


@pytest.mark.parametrize(
    ("scene", "promise"),
    [*((scene, "contents_changed") for scene in SCENES), ("defences", "guard_lost")],
)
def test_glibc_passes_a_program_with_each_kind_of_disturbance(scene, promise):
    calls = HELD + SCENES[scene]
    seen = Observation(promise=promise, op="free", at=0, signal=0, value=0, calls=calls)
    source = program_of(seen, "it is wrong")
    assert '#include "' not in source and "$" not in source.replace("$-257", "")
    assert subprocess.run([compile_standalone(source)]).returncode == 0


@pytest.mark.parametrize(
    ("in_child", "goal"), [(0, Breach.HANG), (1, Departure.FORKED_CHILD_FAILS)]
)
def test_a_hang_in_a_fork_beside_threads_is_an_answer_only_in_the_child(in_child, goal):
    calls = [Call("atfork", size=8), Call("busy_malloc"), Call("fork"), Call("end")]
    seen = Observation(promise="hang", op="fork", at=2, signal=0, value=in_child, calls=calls)
    assert seen.goal is goal


def test_a_program_that_ends_otherwise_than_was_seen_says_so(batch_of, monkeypatch):
    monkeypatch.setattr(Fault, "written", lambda _: "int main(void) { __builtin_abort(); }")
    rows = findings_under("fragile", "unchecked", **batch_of("refusals", 1))
    assert rows and all(row.detail.endswith("ends by SIGABRT instead") for row in rows)


def test_what_a_gates_doubts_leave_of_its_budget_buys_sequences(batch_of):
    chosen = batch_of("refusals", 1)
    gated = gate(
        small_allocator("fragile"), suites="sequences", env="candidate:A=1", budget=0.5, **chosen
    )
    assert gated.verdict.exit_status == 0
    assert all(hunt.sequences > 1 for hunt in gated.summary.hunts)


@pytest.mark.parametrize(("earlier", "is_free"), [(0, True), (1, False)])
def test_only_a_fresh_gates_first_rise_has_no_time_limit(earlier, is_free):
    recorder = mock.Mock(**{"run.return_value": False, "folder.results": Run()})
    settle(list, recorder, None, MOST_ANALYSES - earlier)
    assert (recorder.run.call_args.args[2] == math.inf) == is_free
