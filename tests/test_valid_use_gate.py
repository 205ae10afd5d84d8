"""The gate's rules on ABI checks, findings and kept memory: no fault hides behind another."""

import json
from pathlib import Path

import pytest

from gate_support import check_for, gate
from heaptrial.catalogue.settings import Settings
from heaptrial.errors import InputError
from heaptrial.gate.evidence import Evidence
from heaptrial.gate.policy import Limits
from heaptrial.gate.valid_use import findings
from heaptrial.judge.conformance import judge_parts
from heaptrial.judge.findings import Hunts, read_batch
from heaptrial.summary.findings import trials_due
from heaptrial.summary.wording import sentence
from support import begun, measured, small_allocator, trial_of

CHECK = """/* heaptrial
summary = "Two sizes are served."
source = "our README"
*/
#include "check.h"
static void run_check(void) {
    part("asking for 0 bytes") expect(malloc(0), "no block of no bytes");
    part("asking for 100 bytes") require(is_aligned(malloc(100), 16), "100 bytes are misaligned");
    part("asking for 64 MiB") malloc(64 * MIB);
}
"""
ANY_FAULT = '[limits]\nfaults = "any"\n'


def own_check(text=CHECK):
    Path("checks/sizes").mkdir(parents=True, exist_ok=True)
    Path("checks/sizes/two.c").write_text(text)
    return "mine=checks"


def abi_gate(before, after, policy=None):
    env = [f"baseline:FLAW={before}", f"candidate:FLAW={after}"]
    return gate(small_allocator("flawed"), policy=policy, suites=own_check(), env=env)


def test_a_users_folder_holds_checks():
    (row,) = measured("out", allocators=["glibc"], suites=[own_check()]).conformance
    assert (row.suite, row.check, row.result, row.source) == (
        "mine",
        "sizes/two",
        "pass",
        "our README",
    )


def test_a_check_without_its_source_is_refused_by_name():
    folder = own_check(CHECK.replace('source = "our README"\n', ""))
    with pytest.raises(InputError, match=r"two\.c.*source"):
        measured("out", allocators=["glibc"], suites=[folder])


def test_a_check_that_fails_on_both_sides_still_compares_its_later_parts():
    gated = abi_gate("misaligned", "huge-aborts")
    assert gated.verdict.exit_status == 1
    assert "SIGABRT while asking for 64 MiB" in check_for(gated, "abi").evidence


def test_losing_an_answer_of_glibcs_fails_and_gaining_one_passes():
    assert "no block of no bytes" in check_for(abi_gate("none", "zero-is-null"), "answer").evidence
    assert abi_gate("zero-is-null", "none").verdict.exit_status == 0


def test_a_policy_can_allow_no_fault_but_those_that_it_names():
    named = '[[exception]]\nrule = "abi"\nsubjects = "sizes/two"\nreason = "Known."\n'
    assert abi_gate("misaligned", "misaligned", ANY_FAULT).verdict.exit_status == 1
    assert abi_gate("misaligned", "misaligned", ANY_FAULT + named).verdict.exit_status == 0


def test_memory_that_is_kept_fails_though_the_peak_is_the_same():
    keeps = "GLIBC_TUNABLES=glibc.malloc.trim_threshold=0x7fffffff:glibc.malloc.tcache_count=0"
    trims = "GLIBC_TUNABLES=glibc.malloc.tcache_count=0"
    env = [f"baseline:{trims}", f"candidate:{keeps}"]
    gated = gate("glibc", only="micro/retention", env=env, policy="[limits]\ntime_percent = 1e5")
    assert (check_for(gated, "kept-memory").answer, check_for(gated, "memory").answer) == (
        "fail",
        "pass",
    )


def said(*lines, **facts):
    return trial_of(stdout="".join(f"\nheaptrial {line}\n" for line in lines), **facts)


def test_each_part_has_its_own_result():
    trial = said(
        *("step starting", "part a", "fail wrong", "part-ended 0", "part b", "part-ended -11"),
        *("part c", "undefined-step odd", "part-ended -6", "part d", "part-ended -14"),
        *("part e", "done ", "part-ended 0", "part f", "done ", "part-ended 1", "part g"),
        signal=9,
        limit="time",
    )
    seen = {name: (part.result, sentence(part.reason)) for name, part in judge_parts(trial).items()}
    assert seen == {
        "a": ("fail", "wrong"),
        "b": ("fail", "ended by SIGSEGV while b"),
        "c": ("differs", "ended by SIGABRT while odd"),
        "d": ("fail", "passed the time limit while d"),
        "e": ("pass", ""),
        "f": ("fail", "exited with status 1 while exiting"),
        "": ("fail", "passed the time limit while g"),
    }


TALLY = "tried " + json.dumps(
    {"calls": {"malloc": 5}, "size_bits": {}, "asked": {}}
    | dict.fromkeys(("sequences", "limited", "skipped", "unsettled"), 1)
)


def finding(promise="crash", size=16, slot=0):
    calls = [["malloc", 0, slot, 1, 1, size, 0, 0], ["free", 0, slot, 1, 1, 0, 0, 0]]
    seen = {"promise": promise, "op": "free", "at": 1, "signal": 6, "value": 0, "calls": calls}
    return "finding " + json.dumps(seen)


def hunted(old, new, hits=(0, 8), trials=8, **ending):
    """Results in which each side's batch said these lines, and each program failed so often."""
    arms = {"allocators": ["old=glibc", "new=glibc"], "baseline": "old"}
    with begun(Settings(out="out", suites=["sequences"], only=["hunt/1"], **arms)) as folder:
        results = folder.results
    lane = {"suite": "sequences", "subject": "hunt/1"}
    for name, lines in (("old", old), ("new", new)):
        results.add(said(*lines, allocator=name, role="run", **lane, **ending or {"exit": 0}))
    for found in Hunts(results).findings("new"):
        for name, failures in zip(("old", "new"), hits, strict=True):
            for i in range(trials):
                facts = {"index": found.first_index + i, "exit": int(i < failures), "input": "int"}
                results.add(trial_of(allocator=name, role="confirm", **lane, **facts))
    return results


def states(results, faults="new"):
    checks = findings(Evidence(results, "old", "new"), Limits(faults=faults))
    return [(check.rule, check.state) for check in checks]


@pytest.mark.parametrize(
    ("old", "hits", "faults", "state", "due"),
    [
        ([], (0, 8), "new", "fail", 0),
        ([finding()], (0, 8), "new", "fail", 0),
        ([], (8, 8), "new", "shared", 0),
        ([], (8, 8), "any", "fail", 0),
        ([], (1, 4), "new", "shared", 32),
        ([], (0, 3), "new", "undecided", 32),
        ([], (0, 0), "new", "undecided", 32),
        ([finding()], (0, 0), "new", "shared", 32),
        ([finding()], (0, 0), "any", "undecided", 32),
    ],
)
def test_a_findings_program_decides_whose_it_is(old, hits, faults, state, due):
    results = hunted([*old, TALLY], [finding(), TALLY], hits)
    assert states(results, faults) == [("finding", state)]
    hunts = Hunts(results)
    assert trials_due(hunts, hunts.findings("new")[0], "old") == due


@pytest.mark.parametrize(("hits", "lost"), [((0, 8), [("answer", "fail")]), ((8, 8), [])])
def test_an_allowed_answer_counts_only_if_it_is_new(hits, lost):
    results = hunted([TALLY], [finding("free_sets_errno"), TALLY], hits)
    assert states(results, "any") == [*lost, ("finding", "pass")]


@pytest.mark.parametrize(
    ("old", "new", "ending", "state"),
    [
        ([TALLY], [], {"signal": 11}, "fail"),
        ([], [], {"signal": 11}, "undecided"),
        ([TALLY], [], {"signal": 9}, "undecided"),
        ([TALLY], ["finding {", TALLY], {}, "undecided"),
    ],
)
def test_a_hunt_that_did_not_finish_is_no_pass(old, new, ending, state):
    assert states(hunted(old, new, **ending)) == [("finding", state)]


def test_equal_findings_are_one_and_a_program_that_has_not_run_is_owed():
    results = hunted([TALLY], [finding(), finding(slot=7), finding(size=4096), TALLY], trials=3)
    hunts = Hunts(results)
    assert (len(hunts.findings("new")), hunts.missing_trials()) == (2, 2 * 2 * 5)


def test_a_batch_keeps_what_it_saw_before_it_died():
    batch = read_batch(said(finding(), signal=11))
    assert len(batch.observations) == 1 and "SIGSEGV" in sentence(batch.failure)
