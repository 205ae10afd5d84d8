"""The sentences and tables that reports work out, on figures whose answer is known."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heaptrial.display import numbers
from heaptrial.display.lines import spread
from heaptrial.display.tables import Cell, Row, Table
from heaptrial.kinds.cases.rows import ShareRow
from heaptrial.kinds.timed.rows import BenchmarkRow, GeometricMeanRow
from heaptrial.kinds.timed.workload_tables import normalised, overhead_by_workload
from heaptrial.model import Arm
from heaptrial.protocol.rows import AllocatorRow, FailureRow
from heaptrial.report.leaders import leaders, shortlist
from heaptrial.report.model import open_report
from heaptrial.report.scorecard import scorecard
from heaptrial.report.sections import losses
from heaptrial.summary.summarise import version_of
from stored_runs import CASE, FIXTURE


def summary_of(names, **sections):
    """The first name is the baseline, and the sections not given are empty."""
    stored = open_report(FIXTURE).summary
    empty = {key: [] for key, value in stored if isinstance(value, list)}
    about = {"summary": "", "caveat": "", "origin": "", "sha256": "", "usable": True}
    allocators = [AllocatorRow(name=name, **about) for name in names]
    return stored.model_copy(
        update=empty | sections | {"allocators": allocators, "baseline": names[0]}
    )


def trade(**figures):
    """Each one's stopped share, which beats any 0.04 lower, and its cost, give or take 3%."""
    shares, costs = [], []
    for number, (name, (stopped, percent)) in enumerate(figures.items()):
        rates = {"stopped": stopped, "detected": 0, "interval": (stopped, stopped)}
        rates["interval_over_cases"] = (stopped - 0.1, stopped + 0.1)
        rates["ahead_of"] = [other for other, (less, _) in figures.items() if stopped - less > 0.04]
        for suite, family in ((None, None), ("probes", None), ("probes", "overflow")):
            shares.append(ShareRow(allocator=name, suite=suite, family=family, **rates))
        ratio = 1 + percent / 100
        interval = (ratio - 0.03, ratio + 0.03) if number else (1, 1)
        cost = {"ratio": ratio, "interval": interval, "within_noise": abs(percent) <= 3}
        mean = {"suite": "apps", "measure": "time", "workloads": ["a", "b"], "left_out": {}}
        costs.append(GeometricMeanRow(allocator=name, **cost, **mean))
    return summary_of(list(figures), shares=shares, geometric_means=costs)


FIGURES = {
    "base": (0.3, 0),
    "fast": (0.1, -50),
    "poor": (0.2, 2),
    "safe": (0.8, 100),
    "twin": (0.78, 200),
}


def test_a_leader_is_named_with_those_too_close_to_call():
    strongest, fastest = leaders(trade(**FIGURES))
    assert strongest.headline == "safe or twin"
    assert fastest.headline == "fast"
    level = leaders(trade(a=(0.5, 0), b=(0.51, -1), c=(0.52, 1)))
    assert [leader.headline for leader in level] == ["no clear leader"] * 2


def test_the_shortlist_drops_only_what_is_shown_to_be_beaten():
    assert "cheapest: fast, base, poor, safe and twin." in shortlist(trade(**FIGURES))
    beaten = FIGURES | {"poor": (0.2, 4), "twin": (0.7, 200)}
    assert "cheapest: fast, base and safe." in shortlist(trade(**beaten))


def described(summary, **facts):
    rows = [row.model_copy(update=facts.get(row.name, {})) for row in summary.allocators]
    return summary.model_copy(update={"allocators": rows})


FIELD = described(
    trade(
        base=(0.3, 0),
        peer=(0.7, 50),
        near=(0.68, 60),
        ours=(0.85, 10),
        strict=(0.87, 20),
        checked=(0.95, 5),
        tool=(0.99, 900),
    ),
    peer={"version": "2.1"},
    ours={"in_house": True, "version": "1"},
    strict={"in_house": True, "variant_of": "ours", "version": "1"},
    checked={"recompiles": True, "variant_of": "base"},
    tool={"tool": True},
)


def test_variants_fold_and_recompiled_defences_are_ranked_apart():
    rows = [(row.label, *(cell.text for cell in row.cells[1:2])) for row in scorecard(FIELD).rows]
    assert rows == [
        ("ours 1", "1"),
        ("+ strict", "-"),
        ("peer 2.1", "2-3"),
        ("near", "2-3"),
        ("base", "4"),
        ("need recompiling",),
        ("checked", "-"),
        ("testing tools",),
        ("tool", "-"),
    ]
    assert scorecard(FIELD).rows[0].cells[0].detail == "75-95"


def test_our_own_allocator_judges_nobody():
    found = {name: [loss.text for loss in own] for name, own in losses(FIELD).items()}
    assert found["base"] == ["stops 30%; peer stops 70%"]
    assert found["peer"] == ["1.50x that of base"]
    assert "cheapest: base, ours (or 1 costlier variant), peer and near." in shortlist(FIELD)
    strongest = leaders(FIELD)[0]
    assert strongest.headline == "strict"
    assert "the best peer, peer, stops 70%" in strongest.text


def test_the_shortlist_names_the_variant_whose_cost_gave_the_place():
    field = trade(base=(0.3, 0), full=(0.8, 90), light=(0.7, 15), other=(0.75, 20))
    text = shortlist(described(field, light={"variant_of": "full"}))
    assert "cheapest: base, light (or 1 costlier variant) and other." in text


def test_recipes_that_are_variants_of_each_other_both_stand_alone():
    pair = described(trade(a=(0.5, 0), b=(0.2, 0)), a={"variant_of": "b"}, b={"variant_of": "a"})
    assert [row.label for row in scorecard(pair).rows] == ["a", "b"]


@pytest.mark.parametrize(
    ("facts", "version"),
    [
        ({"origin": "Debian package libclang-rt-22-dev 1:22.1.8-1~deb12u1"}, "22.1.8"),
        ({"origin": "Debian package libmimalloc2.0 2.0.9+ds-2"}, "2.0.9"),
        ({"origin": "conda-forge package gperftools 2.18.1"}, "2.18.1"),
        ({"origin": "crate tikv-jemalloc-sys 0.8.0+5.4.0", "version": "5.4.0"}, "5.4.0"),
        ({"soname": "libc.so.6"}, "2.36"),
        ({"soname": "libc.so.6", "prefix": ["valgrind"]}, ""),
        ({"origin": "source folder 88ed10ea1d1b"}, ""),
    ],
)
def test_a_version_is_the_allocators_own_release(facts, version):
    assert version_of(Arm(name="a", **facts), FIELD.environment) == version


def test_every_table_and_entry_that_names_an_allocator_shows_its_version():
    report = open_report(FIXTURE)
    assert report.summary.labels["jemalloc"] == "jemalloc 5.3.0"
    headings = set()
    for content in (block.content for section in report.sections for block in section.blocks):
        if isinstance(content, Table):
            headings |= {*content.columns, *(row.label for row in content.rows)}
        headings |= {entry.title for entry in getattr(content, "entries", ())}
    assert headings >= set(report.summary.labels.values())
    assert not headings & set(report.summary.names)


def test_a_loss_needs_intervals_that_do_not_overlap():
    found = {name: [loss.text for loss in own] for name, own in losses(trade(**FIGURES)).items()}
    assert found["safe"] == ["4.00x that of fast"]
    assert found["twin"] == ["6.00x that of fast"]
    assert found["fast"] == ["stops 10%; safe stops 80%"]
    assert losses(trade(a=(0.5, 0), b=(0.52, 2))) == {"a": [], "b": []}


def test_a_run_that_compared_nothing_is_not_said_to_show_no_loss():
    assert losses(summary_of(["a", "b"])) == {}


def test_a_single_case_that_only_a_rival_stops_is_a_loss():
    found = losses(open_report(FIXTURE).summary)
    single = {n: [x.text for x in own if x.subject == "single cases"] for n, own in found.items()}
    assert single["scudo"] == []
    assert single["jemalloc"] == [f"never stopped 3 that scudo always did, such as {CASE}"]


def benchmark(allocator, workload, metric, median, ratio, interval):
    names = {"suite": "apps", "workload": workload, "allocator": allocator, "metric": metric}
    spreads = {"median_interval": interval and (median, median), "interval": interval}
    return BenchmarkRow(**names, median=median, ratio=ratio, **spreads, rounds=9, primary=True)


def test_time_tables_invert_rates_and_never_time_a_failure():
    rows = [
        benchmark("a", "server", "throughput_ops_s", 1000, 1, (1, 1)),
        benchmark("b", "server", "throughput_ops_s", 500, 0.5, (0.4, 0.8)),
        benchmark("a", "even", "wall_s", 2, 1, (1, 1)),
        benchmark("b", "even", "wall_s", 2.1, 1.05, (0.9, 1.2)),
        benchmark("a", "once", "wall_s", 2, 1, None),
        benchmark("b", "once", "wall_s", 3, 1.5, None),
        benchmark("a", "broken", "wall_s", 2, 1, (1, 1)),
    ]
    failure = FailureRow(allocator="b", suite="apps", subject="broken", reason="it died")
    summary = summary_of(["a", "b"], benchmarks=rows, failures=[failure])
    cells = [row.cells[1] for row in normalised(summary, "apps", "time").rows]
    assert [(cell.text, cell.detail, cell.tone) for cell in cells] == [
        ("2.00", "1.25-2.50", "worse"),
        ("~1.05", "0.90-1.20", "quiet"),
        ("1.50", "one run", ""),
        ("failed", "", "worse"),
    ]
    server = overhead_by_workload(summary, "apps").rows[0]
    assert [cell.text for cell in server.cells] == ["1.00k/s", "500/s", "+100%"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (numbers.share(0.999), "99"),
        (numbers.share(0.001), "1"),
        (numbers.percent(-0.04), "0%"),
        (numbers.percent(4.26), "+4.3%"),
        (numbers.quantity("latency_ns", 1500), "1.50 us"),
        (numbers.quantity("peak_rss_kib", 2048), "2.00 MiB"),
        (numbers.ratio_range((0.5, 3e12)), "0.50-3e12x"),
    ],
)
def test_figures_are_rounded_without_misleading(text, expected):
    assert text == expected


@given(st.lists(st.integers(1, 30), min_size=1, max_size=20), st.integers(30, 80))
def test_a_split_table_keeps_every_column_once_and_fits(widths, room):
    columns = [str(number) for number in range(len(widths))]
    table = Table("", "", columns, [Row("row", [Cell(column) for column in columns])])
    parts = list(table.split(widths, room))
    assert [cell.text for part in parts for cell in part.rows[0].cells] == columns
    assert all(sum(widths[int(column)] for column in part.columns) <= room for part in parts)


@given(st.lists(st.floats(0, 1), min_size=2, max_size=7))
def test_the_labels_of_lines_never_overlap(wanted):
    heights = sorted(spread(wanted, 0.1, 0, 1))
    assert -1e-9 <= heights[0] <= heights[-1] <= 1
    assert all(upper - lower > 0.099 for lower, upper in pairwise(heights))
