"""The hunt finds each kind of fault, and its programs show them with nothing of ours."""

import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from gate_support import gate
from heaptrial.builder.compiler import compile_standalone
from heaptrial.kinds.findings import suites as sequences
from heaptrial.kinds.findings.calls import (
    ALIGNING,
    ALLOCATING,
    BUSY,
    ENTRY_POINTS,
    GOALS,
    MULTIPLYING,
    OPERATORS,
    Breach,
    Call,
    Departure,
    Observation,
    goal_name,
)
from heaptrial.kinds.findings.fault_program import MOST_LINES, program_of, progression
from heaptrial.report.formats import EXPORTERS
from heaptrial.report.model import open_report
from support import heaptrial, measured, small_allocator, stored_trials

GROWTH = {"memory-growth", "address-growth"}
# test_refusals_and_races.py has these.
OF_SWEEPS = {"silent-stop", "stays-refused", "guard-lost", "quarantine-lost", "handler-skipped"}
OF_SWEEPS |= {"stops-when-refused", "defence-waived", "contents-left", "memory-kept"}
HABITS = {"forked-child-fails", "spare-bytes-unsafe"}


@pytest.fixture
def batch_of(monkeypatch):
    """Sets how many sequences one batch has. However slow the machine, none is skipped."""
    monkeypatch.setattr(sequences, "CPU_SECONDS_A_BATCH", 1000)
    return lambda count: monkeypatch.setattr(sequences, "SEQUENCES_A_BATCH", count)


def hunt(spec, baseline="it", **more):
    selection = {"suites": ["sequences"], "only": ["hunt/1"], "seed": 1}
    return measured("out", allocators=[f"it={spec}"], baseline=baseline, **selection | more)


def test_glibc_has_no_finding_and_everything_is_tried(batch_of):
    batch_of(300)
    summary = hunt("glibc")
    (tried,) = summary.hunts
    assert (summary.findings, tried.answers, summary.is_whole) == ([], [], True)
    assert (tried.sequences, tried.skipped) == (300, 0)
    uncalled = {op for op, calls in tried.entry_points.items() if not calls}
    assert uncalled <= {"free_sized", "free_aligned_sized", "mallinfo2", "malloc_object_size"}
    assert all(tried.sizes.values()) and tried.threads and tried.forks
    assert set(tried.as_glibc) | OF_SWEEPS >= set(map(goal_name, Departure))


def test_every_promise_and_answer_is_noticed_and_shown_by_its_program(batch_of):
    batch_of(300)
    summary = hunt(small_allocator("unsound"))
    rows = summary.findings + summary.hunts[0].answers
    due = set(map(goal_name, GOALS.values())) - GROWTH - OF_SWEEPS - HABITS
    assert {row.goal for row in rows if row.rate} - HABITS == due
    assert {row.goal for row in summary.findings} <= set(map(goal_name, Breach))
    for row in rows:
        assert row.source.count("\n") <= MOST_LINES
        assert subprocess.run([compile_standalone(row.source)]).returncode == 0, row.source


@pytest.mark.parametrize(("leak", "goal"), [(1, "memory-growth"), (2, "address-growth")])
def test_growth_without_bound_is_a_finding(batch_of, leak, goal):
    batch_of(8)
    row = hunt(small_allocator("unsound", f"LEAK={leak}")).findings[0]
    assert (row.goal, row.rate) == (goal, 1)
    assert subprocess.run([compile_standalone(row.source)]).returncode == 0


def test_a_quarantine_that_is_filling_is_no_growth(batch_of):
    batch_of(40)
    assert hunt(small_allocator("unsound", "LEAK=0")).findings == []


def test_a_child_that_hangs_inside_fork_is_a_finding_and_does_not_hold_up_the_hunt(batch_of):
    batch_of(9)
    summary = hunt(small_allocator("unsound", "CHILD_HANGS"))
    assert {row.goal for row in summary.findings} == {"hang"}
    assert summary.hunts[0].sequences == 9


def test_a_new_fault_fails_the_gate_beside_an_old_one_and_is_in_every_report(batch_of):
    batch_of(96)
    library = small_allocator("reported")
    env = ["baseline:BUGS=remote_free_of_empty", "candidate:BUGS=remote_free_of_empty,mapped_errno"]
    env[1] += ",aligned_size_wraps"
    gated = gate(library, suites="sequences", only="hunt/1", seed=1, env=env, out="out")
    states = {(c.rule, c.subject.partition("/")[0], c.state) for c in gated.verdict.checks}
    assert gated.verdict.exit_status == 1
    assert {("finding", "crash", "shared"), ("answer", "free-sets-errno", "fail")} <= states
    assert ("finding", "impossible-served", "fail") in states
    seeds = {(t["allocator"], t["input"]) for t in stored_trials("out") if t["role"] == "run"}
    assert len(seeds) == 2 and len({seed for _, seed in seeds}) == 1

    row = next(row for row in gated.summary.findings if row.goal == "impossible-served")
    report = open_report(Path("out"))
    assert row.id in EXPORTERS["html"](report) and row.id in EXPORTERS["csv"](report)
    junit = ElementTree.fromstring(EXPORTERS["junit"](report))
    assert junit.find(f".//testcase[@name='{row.id}']/failure") is not None
    shown = heaptrial("report", "out", env={"COLUMNS": "100"}).stdout
    assert "calls tried" in shown and "candidate: " in shown
    explained = heaptrial("explain", "out", row.id, "candidate").stdout
    assert Path("out", row.file).read_text() in explained
    by_hand = subprocess.run(explained.splitlines()[-1], shell=True, cwd="out", capture_output=True)
    assert by_hand.returncode != 0 and b"no address space" in by_hand.stderr
    assert subprocess.run(["out/a.out"]).returncode == 0


def test_a_finding_that_crashes_has_a_backtrace_in_the_verdict(batch_of):
    batch_of(48)
    library, env = small_allocator("reported"), "candidate:BUGS=remote_free_of_empty"
    verdict = gate(library, suites="sequences", only="hunt/1", seed=1, env=env).verdict
    assert verdict.failures[0].sightings[0].backtrace


def test_a_budget_buys_more_batches_and_shards_get_other_seeds(batch_of, monkeypatch):
    batch_of(4)
    monkeypatch.setattr(sequences, "SWEEPS", dict.fromkeys(sequences.SWEEPS, (2, 0.2)))
    seeds = []
    for shard in ("1/6", "6/6"):
        folder = shard.replace("/", "-")
        settings = {"suites": ["sequences"], "budget": 0.2, "shard": shard}
        assert measured(folder, allocators=["glibc"], **settings).hunts[0].sequences > 4
        seeds += [trial["input"] for trial in stored_trials(folder) if trial["role"] == "run"]
    assert len(set(seeds)) == len(seeds)


def everything():
    """Each op, in threads and in a child, in more lines than a program may have."""
    calls = [Call("touch", size=64), *(Call(op, times=2, size=8, step=8, extra=32) for op in BUSY)]
    calls += [
        Call("await", times=20),
        Call("pause", size=1),
        Call("strerror"),
        Call("atfork", size=8),
        Call("fork", thread=1, times=2),
    ]
    for number, op in enumerate(sorted(ALLOCATING)):
        place = {"thread": number % 3, "slot": 10 * number, "times": 3}
        extra = 64 if op in ALIGNING else 2 * (op in MULTIPLYING)
        calls.append(Call(op, size=64, step=64, extra=extra, **place))
        if op in OPERATORS:
            kind = op.replace("new", "delete").replace("_nothrow", "")
            sized = kind.replace("_aligned", "") + "_sized" + "_aligned" * ("aligned" in op)
            calls += [
                Call(sized, **place | {"times": 1}),
                Call(op.replace("new", "delete"), **place),
            ]
        elif op == "aligned_alloc":
            calls.append(Call("free_aligned_sized", **place))
        else:
            calls.append(Call("malloc_usable_size", **place))
            calls.append(Call("reallocarray", size=500, step=2**64 - 9, extra=1, **place))
            calls.append(Call("realloc", size=2**64 - 1, **place))
            calls.append(Call("free_sized" if number % 2 else "free", **place))
    calls += [Call("end"), Call("leave", thread=1), Call("repeat", times=2)]
    calls += [
        Call(op, thread=1) for op in sorted(ENTRY_POINTS) if op.startswith(("malli", "mallopt"))
    ]
    return [*calls, Call("malloc_trim"), Call("end"), Call("join", thread=1)]


@pytest.mark.parametrize("promise", ["contents_changed", "contents_lost", "overlap", "hang"])
def test_even_an_unshrunk_sequence_makes_a_short_program_that_glibc_passes(promise):
    seen = Observation(promise=promise, op="free", at=0, signal=0, value=0, calls=everything())
    source = program_of(seen, "it is wrong").replace("alarm(3)", "alarm(300)")
    assert source.count("\n") <= MOST_LINES
    assert '#include "' not in source
    assert subprocess.run([compile_standalone(source)]).returncode == 0


def test_a_line_of_one_call_may_keep_the_step_that_shrinking_had_no_time_to_drop():
    calls = [call._replace(times=1) for call in everything()]
    seen = Observation(promise="contents_lost", op="free", at=0, signal=0, value=0, calls=calls)
    assert subprocess.run([compile_standalone(program_of(seen, "it is wrong"))]).returncode == 0


@pytest.mark.parametrize("start", [0, 100])
@pytest.mark.parametrize("step", [-8, -1, 0, 1, 8])
def test_a_size_that_steps_is_written_with_its_sign(start, step):
    assert eval(progression(start, step % 2**64, "3")) == start + 3 * step
