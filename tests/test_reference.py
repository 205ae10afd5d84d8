"""The script that makes the reference run, and the page and tables that it writes."""

import csv
import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from heaptrial.catalogue.specs import shipped_recipes
from heaptrial.errors import InputError
from heaptrial.report.model import open_report
from stored_runs import CASE, FIXTURE
from support import REPOSITORY, TESTS, stored_trials

sys.path.append(str(REPOSITORY / "scripts"))
import reference_page
import reference_run

PAGE = Path("reports/report.md")


@pytest.fixture(autouse=True)
def repository():
    shutil.copy(REPOSITORY / "README.md", ".")
    Path("reports/tables").mkdir(parents=True)
    Path("reports/tables/stale.csv").write_text("old")
    PAGE.write_text("old")


@pytest.fixture(scope="module")
def done():
    released = TESTS / "fixtures" / "0.1.0"
    folders = {"comparison": FIXTURE, "outside": FIXTURE, "search": released / "search"}
    return {n: reference_page.Measured(open_report(f), "run", 90, 1) for n, f in folders.items()}


def test_one_page_has_every_finished_part_and_its_tables_lie_beside_it(done):
    before = reference_run.around(Path("README.md"), "scorecard")
    reference_run.publish(done, ["soak"], Path())
    assert reference_run.around(Path("README.md"), "scorecard") == before
    readme, page = Path("README.md").read_text(), PAGE.read_text()
    assert "| scudo 19.1.7 |" in readme and "weighted overhead, pair" not in readme
    headings = re.findall(r"(?m)^## (.*)", page)
    assert headings == ["how2heap", "Programs", "Search for weaknesses", "Method"]
    assert "in 4 minutes, and was resumed 3 times" in page and "have not run: soak." in page
    for link in re.findall(r"\]\((?!\.\./)(.*?)\)", page):
        assert Path("reports", link).is_file()
    assert not Path("reports/tables/stale.csv").exists()
    with Path("reports/tables/comparison/every-case.csv").open() as file:
        cases = {row["case"]: row for row in csv.DictReader(file)}
    assert cases[f"probes/{CASE}"]["scudo"] == "detected 3/3"
    programs = page.partition("## Programs")[2].partition("##")[0]
    assert "<sub>" not in programs and "| Time |" in programs and "| Peak RSS |" in programs
    assert "(" in Path("reports/tables/comparison/time-apps.csv").read_text()
    scudo = done["comparison"].report.summary.allocator("scudo")
    assert scudo.sha256 in Path("reports/tables/comparison/libraries.csv").read_text()
    assert (
        len(list(Path("reports/search").rglob("*.c")))
        == len(done["search"].report.summary.findings)
        > 0
    )


def test_a_table_that_does_not_fit_gives_way_to_its_csv_file(done, monkeypatch):
    most = len(reference_page.page(done, []).encode()) - 1
    monkeypatch.setattr(reference_page, "MAX_PAGE_BYTES", most)
    written = dict(reference_page.files(done, []))
    (linked,) = re.findall(r"\[a CSV file\]\((.*?)\)", written["report.md"])
    assert linked in written and len(written["report.md"].encode()) <= most


def test_the_same_command_finishes_a_part_that_was_cut_short_and_repeats_no_other():
    wanted = {"comparison": reference_run.Part(["run", f"--only={CASE}", "--trials=2"], ["glibc"])}
    reference_run.run_all(wanted, Path("out"), Path())
    whole, trials = stored_trials("out/comparison"), Path("out/comparison/trials.jsonl")
    trials.write_text("".join(trials.read_text().splitlines(True)[:-1]))
    for _ in range(2):
        reference_run.run_all(wanted, Path("out"), Path())
    assert stored_trials("out/comparison")[:-1] == whole[:-1]
    assert json.loads(Path("out/clock.json").read_text())["comparison"][1] == 2
    assert "was resumed 1 time." in PAGE.read_text()


def test_every_shipped_recipe_has_its_cases_run_in_one_part():
    parts = reference_run.parts(dict.fromkeys(reference_run.OUTSIDE, Path()))
    names = [n for p in parts.values() if "--suite=probes" in p.arguments for n in p.allocators]
    assert sorted(names) == sorted(shipped_recipes())


def test_nothing_is_rewritten_if_the_folder_would_pass_its_limit(done):
    Path("reports/large").write_bytes(bytes(reference_run.MAX_BYTES))
    with pytest.raises(InputError, match="may take 2,000,000"):
        reference_run.publish(done, [], Path())
    assert PAGE.read_text() == "old"


def test_text_that_names_the_machine_is_refused():
    with pytest.raises(InputError, match="would name this machine, in '/home/me/a'"):
        reference_run.check_names_no_machine({"report.md": "see /home/me/a"}, open_report(FIXTURE))
