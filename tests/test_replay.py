"""Traces as workloads and as weights, the programs of a bare run, and allocators' counters."""

import shutil
from pathlib import Path

import pytest

from heaptrial import api
from heaptrial.builder.traces import own_weights
from heaptrial.catalogue.settings import Settings
from heaptrial.errors import InputError
from heaptrial.kinds.registry import known_suites
from heaptrial.kinds.timed.costs import WHAT_OVERHEAD_IS
from heaptrial.kinds.timed.profile_tables import counter_table
from heaptrial.kinds.timed.workload_tables import cost_summary
from heaptrial.plan.planner import suite_requests
from heaptrial.progress import Progress
from heaptrial.report.leaders import leaders, ranking
from support import compile_c, heaptrial, measured, stored_summary
from trace_support import MALLOC, number, one_process, recorded, written

GREEDY = """#include <stdio.h>
#include <string.h>
void *__libc_malloc(size_t);
static size_t calls;
void *malloc(size_t size) { calls++; return memset(__libc_malloc(3 * size), 0, 3 * size); }
__attribute__((destructor))
static void tell(void) { fprintf(stderr, "%2000s\\nserved %zu\\n", "", calls); }
"""


def greedy():
    return compile_c(Path("greedy.so").absolute(), GREEDY, "-shared", "-fPIC", "-fno-builtin")


def test_a_folder_of_traces_is_a_suite():
    Path("traces").mkdir()
    shutil.move(recorded("hold", 8)[0], "traces/held")
    Path("traces/notes.txt").write_text("not a trace")
    finished = heaptrial("run", "-a", greedy(), "--suite=replay=traces", "--rounds=2", "--out=out")
    assert finished.returncode == 0, finished.stderr
    summary = stored_summary("out")
    medians = {(r["allocator"], r["metric"]): r["median"] for r in summary["benchmarks"]}
    assert medians["glibc", "ideal_peak_kib"] == medians["greedy", "ideal_peak_kib"]
    more = medians["greedy", "peak_rss_kib"] - medians["glibc", "peak_rss_kib"]
    assert more == pytest.approx(16 << 10, rel=0.15)
    assert (
        medians["glibc", "fragmentation_percent"] < 30 < medians["greedy", "fragmentation_percent"]
    )
    assert not {"wall_s", "cpu_s"} & {metric for _, metric in medians}, "they count the replayer"
    calls, live, heap = summary["replays"][1]["timeline"][-1]
    assert calls > 8192 and heap == pytest.approx(3 * live, rel=0.15)
    assert "notes.txt: left out: not a trace" in finished.stdout
    assert "no prediction" in finished.stdout
    for name in ("report.md", "report.html"):
        assert "no prediction" in Path("out", name).read_text()
    assert Path("out/charts/fragmentation-held.svg").exists()


def test_the_gate_fails_a_candidate_that_a_trace_shows_to_be_fatter():
    trace = recorded("hold", 16)[0]
    gated = api.gate("glibc", greedy(), suites=f"replay={trace}", budget=1, out="out")
    answers = {check.rule: check.answer for check in gated.verdict.checks}
    assert answers["memory"] is api.Answer.FAIL


def test_a_trace_gives_weights():
    events = (bytes([MALLOC]) + number(30)) * 3 + bytes([MALLOC]) + number(4000)
    assert own_weights(written(one_process(events), "any name"), False)[0] == {32: 0.75, 4096: 0.25}
    with pytest.raises(InputError, match="no allocation"):
        own_weights(written(one_process(b"")), False)


def test_only_a_bare_run_takes_a_part_of_apps():
    def parts(**chosen):
        return [r.part for r in suite_requests(Settings(**chosen), Progress()) if r.suite == "apps"]

    assert len(parts()[0]) >= 3
    assert parts(profile="full") == parts(suites=["apps"]) == parts(only=["lua"]) == [()]
    assert parts(suites=["micro"]) == []


@pytest.mark.parametrize(
    ("chosen", "rounds", "tried"),
    [
        ({}, 5, 250),
        ({"rounds": 30, "budget": 60}, 30, 2000),
        ({"suites": ["micro", "sequences"]}, 12, 2000),
        ({"profile": "full"}, 40, 10000),
    ],
)
def test_only_a_bare_run_is_cut_short(chosen, rounds, tried):
    requests = {one.suite: one for one in suite_requests(Settings(**chosen), Progress())}
    lanes = known_suites()["sequences"].subjects(requests["sequences"])
    plain = [one for one in lanes if one.id.count("/") == 1]
    assert requests["micro"].rounds == rounds
    assert (plain == lanes) == (not chosen)
    assert sum(int(one.commands["run"].argv[1]) * one.repeats["run"] for one in plain) == tried


def test_real_programs_bear_the_verdict_and_the_overhead_stands_beside_them():
    Path("w.toml").write_text("[sizes]\n64 = 1\n")
    only = ["make", "perl", "latency/live/64"]
    summary = measured("out", allocators=[str(greedy())], only=only, rounds=2, weights="w.toml")
    assert "2 real programs (make and perl)" in ranking(summary)
    assert all("apps" in leader.evidence for leader in leaders(summary))
    table = cost_summary(summary)
    assert table.rows[0].label == "apps, time"
    assert "weighted overhead, live" in [row.label for row in table.rows]
    assert WHAT_OVERHEAD_IS in table.notes


def test_a_recipes_counters_are_metrics_and_one_that_is_never_printed_is_reported():
    Path("mine.toml").write_text(
        f"source.library = '{greedy()}'\n"
        "counters.served = { pattern = 'served (\\d+)', better = 'higher' }\n"
        "counters.sweeps.pattern = 'swept (\\d+)'\n"
    )
    trace = written(one_process(bytes([MALLOC, 8]) * 5000))
    summary = measured("out", allocators=["mine.toml"], suites=[f"replay={trace}"], rounds=2)
    (row,) = (row for row in summary.benchmarks if row.counter)
    assert (row.allocator, row.metric, row.better, row.ratio) == ("mine", "served", "higher", None)
    assert 5000 <= row.median < 5010
    assert [cell.text[:4] for cell in counter_table(summary).rows[1].cells] == ["-", "5,00"]
    assert any("sweeps by mine" in warning.message for warning in summary.warnings)
