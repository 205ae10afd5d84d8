"""Format 1 opens in every release, and a newer or damaged folder gets one clear line."""

import json
import re
import shutil
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from heaptrial.errors import InputError
from heaptrial.model import Trial
from heaptrial.report.formats import EXPORTERS
from heaptrial.report.formats.json import summary_schema
from heaptrial.report.model import open_report
from heaptrial.store.manifest import Manifest
from heaptrial.store.results import load_results
from heaptrial.summary.summarise import summarise
from stored_runs import CASE, FIXTURE, stored_run, write_run
from support import REPOSITORY, assert_refused, heaptrial, stored_summary

SCHEMA = REPOSITORY / "docs" / "summary.schema.json"
PROMISED = {
    "security": ("suite", "case", "allocator", "trials", "outcomes", "verdict"),
    "properties": ("property", "size", "allocator", "value"),
    "conformance": ("check", "allocator", "result"),
    "benchmarks": ("suite", "workload", "allocator", "metric", "median", "ratio"),
    "overhead": ("allocator", "pattern", "percent"),
    "memory": ("workload", "allocator", "peak_pss_kib"),
}


def test_format_1_gives_the_figures_that_it_gave_when_it_was_written():
    then, now = stored_summary(FIXTURE), json.loads(EXPORTERS["json"](open_report(FIXTURE)))
    assert then.keys() <= now.keys()
    assert (now["failures"], now["missing_trials"]) == ([], 0)
    for section, keys in PROMISED.items():
        assert then[section]
        for old, new in zip(then[section], now[section], strict=True):
            assert old.keys() <= new.keys()
            for key in keys:
                assert new[key] == pytest.approx(old[key])


def test_the_published_schema_is_current_and_fits_old_and_new_summaries():
    assert SCHEMA.read_text() == summary_schema(), "run scripts/write_schema.py"
    validator = jsonschema.Draft202012Validator(json.loads(SCHEMA.read_text()))
    validator.validate(stored_summary(FIXTURE))
    summary = json.loads(EXPORTERS["json"](open_report(FIXTURE, "scudo")))
    validator.validate(summary)
    summary["security"][0]["verdict"] = "fine"
    assert not validator.is_valid(summary)


def test_the_manual_explains_every_key():
    documented = set(re.findall(r"`(\w+)`", (REPOSITORY / "docs" / "results.md").read_text()))
    schemas = [json.loads(summary_schema()), Manifest.model_json_schema()]
    schemas.append(TypeAdapter(Trial).json_schema())
    tables = [table for schema in schemas for table in (schema, *schema["$defs"].values())]
    assert {key for table in tables for key in table.get("properties", ())} - documented == set()


def test_keys_from_a_later_release_are_passed_over():
    manifest, trials = stored_run()
    for table in (manifest, manifest["settings"], manifest["plan"], *trials):
        table["later"] = {"a": [1]}
    assert open_report(write_run("o", manifest, trials)).summary == open_report(FIXTURE).summary


def test_what_an_editor_leaves_behind_is_no_damage():
    shutil.copytree(FIXTURE, "o")
    for path in (Path("o/trials.jsonl"), Path("o/manifest.json")):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert open_report(Path("o")).summary == open_report(FIXTURE).summary


def test_a_newer_folder_asks_for_an_upgrade():
    write_run("o", {"format": 2}, [])
    assert_refused(heaptrial("report", "o"), "format 2", "upgrade")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda trial: trial.pop("wall_ns"), "'wall_ns' is missing"),
        (lambda trial: trial.pop("operations"), "'operations' is missing"),
        (lambda trial: trial.pop("signal"), "one of 'exit' and 'signal'"),
        (lambda trial: trial["stop"].pop("kind"), "'stop.kind' is missing"),
        (lambda trial: trial["marks"].update(harmed="no"), "marks.harmed: expected a valid bool"),
        (lambda trial: trial.update(wall_ns=-1), "wall_ns: expected greater"),
        (lambda trial: trial.update(user_us=float("nan")), "user_us"),
        (lambda trial: trial.update(index=True), "index: expected a valid integer"),
        (lambda trial: trial.update(allocator="other"), f"has no probes/{CASE} under other"),
    ],
)
def test_a_damaged_fact_is_named_with_its_line(change, cause):
    manifest, trials = stored_run()
    index = next(i for i, t in enumerate(trials) if t["subject"] == CASE and "stop" in t)
    change(trials[index])
    with pytest.raises(InputError, match=f"line {index + 1}: .*{re.escape(cause)}"):
        load_results(write_run("o", manifest, trials))


@pytest.mark.parametrize("line", [b"{", b"\xff\xfe", b"[]", b"null", b"\0" * 99, b"[" * 99_999])
def test_a_line_that_is_no_trial_is_refused(line):
    shutil.copytree(FIXTURE, "o")
    Path("o/trials.jsonl").write_bytes(line + b"\n")
    with pytest.raises(InputError, match="damaged at line 1: "):
        load_results(Path("o"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda plan: plan.pop("seed"), "'plan.seed' is missing"),
        (lambda plan: plan["arms"].clear(), "names no allocator"),
        (lambda plan: plan["arms"].append(plan["arms"][0]), "names 'glibc' twice"),
        (lambda plan: plan["subjects"][0]["repeats"].update(bug=10**12), "repeats"),
        (lambda plan: plan.update(weights={"16": -1}), "weights"),
        (lambda plan: [s["details"].clear() for s in plan["subjects"]], "a property has no unit"),
    ],
)
def test_a_damaged_manifest_is_refused(change, cause):
    manifest, trials = stored_run()
    change(manifest["plan"])
    with pytest.raises(InputError, match=f"damaged: .*{cause}"):
        open_report(write_run("o", manifest, trials))


def test_a_damaged_folder_keeps_its_reports():
    shutil.copytree(FIXTURE, "o")
    Path("o/trials.jsonl").write_text('{"suite": 1}\n')
    assert_refused(heaptrial("report", "o"), "trials.jsonl", "line 1", "suite")
    assert stored_summary("o") == stored_summary(FIXTURE)


GONE = object()
VALUES = [GONE, None, True, 0, -1, 2**63, 1.5, float("inf"), "", "x", [], [[1]], {}, {"a": 1}]


@settings(max_examples=60)
@given(st.data())
def test_no_one_damaged_fact_ends_in_a_traceback(data):
    manifest, trials = stored_run()
    tables = [t for trial in trials for t in (trial, *trial.values()) if isinstance(t, dict)]
    key = data.draw(st.sampled_from(sorted({key for table in tables for key in table})))
    table = data.draw(st.sampled_from([table for table in tables if key in table]))
    table[key] = data.draw(st.sampled_from(VALUES))
    if table[key] is GONE:
        del table[key]
    try:
        results = load_results(write_run("o", manifest, trials))
    except InputError as error:
        assert "damaged at line" in str(error)
    else:
        assert summarise(results).security
