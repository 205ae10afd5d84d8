"""Users' own ABI checks, and the gate's rules on them and on kept memory, with real allocators."""

from pathlib import Path

import pytest

from gate_support import check_for, gate
from heaptrial.errors import InputError
from support import measured, small_allocator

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
