"""Every ABI check passes under glibc, and notices the flaw that it is there for."""

import re
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heaptrial.kinds.abi.judge import Conformity, judge_check, worst
from heaptrial.kinds.registry import known_suites
from heaptrial.model.causes import Seen
from support import (
    REPOSITORY,
    heaptrial,
    measured,
    small_allocator,
    stored_summary,
    stored_trials,
    trial_of,
)

FLAWS = [
    ("aligned-alloc", "page-at-most", "fail", "did not align"),
    ("aligned-alloc-odd-size", "multiples-only", "differs", "returns NULL"),
    ("aligned-alloc-odd-size", "odd-size-misaligned", "fail", "is not aligned"),
    ("aligned-bad-alignment", "odd-alignment-aborts", "differs", "SIGABRT while calling"),
    ("aligned-too-large", "size-wraps", "fail", "returned a block"),
    ("aligned-zero", "same-block", "fail", "one pointer twice"),
    ("calloc-overflow", "product-wraps", "fail", "returned a block"),
    ("calloc-zeroes", "dirty-calloc", "fail", "100-byte block"),
    ("cxx-new", "huge-aborts", "fail", "SIGABRT while asking nothrow new"),
    ("errno-enomem", "no-errno", "fail", "left errno at 0"),
    ("fork", "shared-heap", "fail", "the parent's block"),
    ("fork-threads", "no-fork-handler", "differs", "the child hung"),
    ("free-errno", "free-sets-errno", "differs", "changes errno"),
    ("free-null", "free-null-aborts", "fail", "SIGABRT while calling free(NULL)"),
    ("libc-blocks", "private-strdup", "fail", "a block from strdup"),
    ("mallinfo", "no-statistics", "differs", "does not count"),
    ("malloc-alignment", "misaligned", "fail", "100 bytes to 16"),
    ("malloc-alignment", "weak-alignment", "differs", "7-byte block"),
    ("malloc-blocks", "same-block", "fail", "1000 bytes changed"),
    ("malloc-large", "no-large-blocks", "differs", "refuses"),
    ("malloc-large", "huge-aborts", "fail", "SIGABRT while using a block"),
    ("malloc-too-large", "size-wraps", "fail", "returned a block"),
    ("malloc-trim", "trim-wipes", "fail", "a live block changed"),
    ("malloc-zero", "same-block", "fail", "one pointer twice"),
    ("malloc-zero", "zero-is-null", "differs", "returns NULL"),
    ("mallopt", "no-tuning", "differs", "refuses"),
    ("memalign", "page-at-most", "fail", "did not align"),
    ("posix-memalign", "page-at-most", "fail", "did not align"),
    ("posix-memalign-errors", "any-alignment", "fail", "not EINVAL"),
    ("posix-memalign-errors", "stores-null", "differs", "stores NULL"),
    ("pvalloc", "no-rounding", "fail", "pvalloc(1)"),
    ("realloc-aligned", "realloc-forgets-aligned", "fail", "lost the contents"),
    ("realloc-contents", "realloc-drops-byte", "fail", "4095 to 4096"),
    ("realloc-failure", "failure-wipes", "fail", "was lost"),
    ("realloc-null", "realloc-needs-block", "fail", "returned NULL"),
    ("realloc-zero", "zero-keeps-block", "differs", "returns a block"),
    ("realloc-zero", "zero-aborts", "differs", "SIGABRT"),
    ("reallocarray", "product-wraps", "fail", "returned a block"),
    ("start-and-exit", "dies-at-exit", "fail", "in a destructor"),
    ("thread-exit", "dies-with-thread", "fail", "as they end"),
    ("threads", "threads-collide", "fail", "changed between threads"),
    ("usable-size", "usable-too-small", "fail", "for 255 bytes"),
    ("usable-size", "usable-too-large", "differs", "usable byte"),
    ("valloc", "half-pages", "fail", "did not align"),
]
SHOWN_BY_OMISSION = {"exports", "foreign-blocks"}


def conformance(library, *checks, env=()):
    summary = measured(
        "out",
        allocators=[f"subject={library}"],
        baseline="subject",
        suites=["abi"],
        only=list(checks),
        env=list(env),
    )
    assert summary.failures == []
    return {row.check: row for row in summary.conformance}


def test_glibc_passes_every_check():
    finished = heaptrial("run", "-a", "glibc", "--suite", "abi", "--out", "out")
    assert finished.returncode == 0, finished.stderr
    results = {row["check"]: row["result"] for row in stored_summary("out")["conformance"]}
    assert results == dict.fromkeys(known_suites()["abi"].contents(), "pass")


def test_the_flawed_allocator_passes_when_no_flaw_is_chosen():
    assert {row.result for row in conformance(small_allocator("flawed")).values()} == {"pass"}


def test_every_check_has_a_flaw_to_notice():
    covered = {check for check, *_ in FLAWS} | SHOWN_BY_OMISSION
    assert covered == set(known_suites()["abi"].contents())


@pytest.mark.parametrize(("check", "flaw", "result", "words"), FLAWS)
def test_a_check_notices_its_flaw(check, flaw, result, words):
    row = conformance(small_allocator("flawed"), check, env=[f"FLAW={flaw}"])[check]
    assert (row.result, words in row.reason) == (result, True), row.reason


def test_a_forgotten_export_only_differs_while_its_blocks_work():
    rows = conformance(small_allocator("flawed", "FORGET_PVALLOC"), *SHOWN_BY_OMISSION)
    assert (rows["exports"].result, rows["exports"].reason) == (
        "differs",
        "the library lacks pvalloc",
    )
    assert rows["foreign-blocks"].result == "pass"


def test_a_block_from_a_forgotten_export_fails_and_names_the_function():
    row = conformance(small_allocator("shaped"), "foreign-blocks")["foreign-blocks"]
    assert row.result == "fail"
    assert "glibc's aligned_alloc" in row.reason


def test_a_library_without_an_extension_has_promised_nothing_about_it():
    rows = conformance(small_allocator("shaped"), "valloc", "pvalloc", "memalign", "exports")
    assert {row.result for row in rows.values()} <= {"pass", "differs"}
    assert rows["pvalloc"].result == "differs"


def test_a_check_is_held_to_the_memory_that_its_header_allows():
    Path("mine").mkdir()
    for name, cap in [("capped", "memory_mib = 32"), ("free", "")]:
        Path("mine", f"{name}.c").write_text(
            f'/* heaptrial\nsummary = "s"\nsource = "C"\n{cap}\n*/\n#include "check.h"\n'
            "static void run_check(void) { filled_block(64 * MIB, 0), usleep(300000); }\n"
        )
    summary = measured("out", allocators=["glibc"], suites=["mine=mine"])
    assert [row.check for row in summary.conformance if row.result == "pass"] == ["free"]
    limits = {trial["subject"]: trial.get("limit") for trial in stored_trials("out")}
    assert limits["capped"] == "memory"


def test_each_check_names_who_made_its_promise():
    known = {"C", "C++", "POSIX", "glibc's manual", "glibc's habit"}
    for path in (REPOSITORY / "exploits" / "abi").glob("*.c*"):
        [sources] = re.findall(r'(?m)^source = "(.*)"$', path.read_text())
        assert set(sources.split(", ")) <= known, path.name


def trial(*lines, **facts):
    return trial_of(stdout="".join(f"\nheaptrial {line}\n" for line in lines), **facts)


@pytest.mark.parametrize(
    ("facts", "result"),
    [
        (trial("step x", "done ", exit=0), "pass"),
        (trial("step x", exit=0), "fail"),
        (trial("step x", "done ", signal=6), "fail"),
        (trial("step x", signal=9, limit="time"), "fail"),
        (trial("step x", "fail y", "done ", exit=0), "fail"),
        (trial("undefined-step x", "step y", signal=11), "fail"),
        (trial("step x", "differs y", signal=11), "fail"),
        (trial("step x", "unpromised-step y", signal=11), "differs"),
        (trial("unpromised-step x", "step y", signal=11), "fail"),
        (trial("step x", signal=9, limit="memory"), None),
        (trial("step x", signal=9), None),
        (trial("step x", "unmeasured fork failed", exit=0), None),
        (trial("step x", "done ", exit=0, stdout_bytes=1 << 20), None),
        (trial(exit=127), None),
    ],
)
def test_only_a_check_that_finished_cleanly_passes(facts, result):
    assert judge_check(facts).result == result


@given(st.text(st.characters(max_codepoint=255)))
def test_an_allocators_chatter_changes_nothing(chatter):
    facts = trial("step x", "differs y", "done ", exit=0)
    noisy = replace(facts, stdout=chatter + facts.stdout + chatter)
    assert judge_check(noisy) == ("differs", Seen.REPORTED("y"))


@given(st.permutations(["pass", "differs", None, "fail"]))
def test_one_failing_run_is_the_result(results):
    assert worst([Conformity(result) for result in results]).result == "fail"
