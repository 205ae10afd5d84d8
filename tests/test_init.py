"""`heaptrial init`, and the gate's table in heaptrial.toml."""

import json
import shlex
import tomllib
from pathlib import Path

import pytest

from gate_support import DOUBLE_FREE
from heaptrial.catalogue.settings import repository_settings
from heaptrial.errors import BuildError, HeaptrialError, InputError
from heaptrial.gate.request import stored_defaults
from heaptrial.pipeline.init import initialise
from heaptrial.progress import Progress
from repository_support import BUILD, CARELESS, UNBUILDABLE, commit, every_file, git, new_repository
from support import REPOSITORY, heaptrial


def init(build=BUILD, library="libmine.so", ci=None):
    return initialise(library, build, ci, Progress())


def test_init_and_then_the_gate_are_all_that_a_maintainer_needs():
    first = new_repository()
    commit("Tidy up", CARELESS)
    finished = heaptrial("init", "--library", "./libmine.so", "--", *BUILD)
    assert finished.returncode == 0, finished.stderr
    assert git("status", "--short").split() == ["??", "heaptrial.toml", "??", "mine.toml"]
    assert (repository_settings().allocators, stored_defaults()[0].against) == (
        ["mine.toml"],
        "main",
    )
    finished = heaptrial("gate", "--against", "HEAD~1", "--only", DOUBLE_FREE, "--out", "out")
    assert finished.returncode == 1, finished.stderr
    repeat = json.loads(Path("out/gate.json").read_text())["failures"][0]["repeat"]
    assert shlex.split(repeat)[:4] == ["heaptrial", "gate", "--against", first[:12]]


@pytest.mark.parametrize(
    "build",
    [
        [shlex.join(BUILD) + " && test -f libmine.so"],
        ['NAME=a "b" \\ é', "sh", "-c", 'test "$NAME" = \'a "b" \\ é\'', "&&", *BUILD],
    ],
)
def test_a_build_is_taken_as_it_is_typed(build):
    new_repository()
    init(build)
    assert "libmine.so" in tomllib.loads(Path("mine.toml").read_text())["build"][-1][-1]


def test_a_job_can_be_added_later_and_an_edited_file_is_never_overwritten():
    new_repository()
    init()
    assert "Kept heaptrial.toml" in init(ci="GitHub")
    assert Path(".github/workflows/heaptrial.yml").exists()
    Path("heaptrial.toml").write_text("# mine\n")
    before = every_file()
    with pytest.raises(InputError, match=r"heaptrial.toml exists"):
        init(ci="gitlab")
    assert every_file() == before


@pytest.mark.parametrize(
    ("options", "arguments", "refusal", "words"),
    [
        (UNBUILDABLE, {}, BuildError, "half done"),
        ("#define AT_START ABORT\n", {}, HeaptrialError, "cannot serve a program.*SIGABRT"),
        ("#define malloc my_malloc\n", {}, InputError, "exports no malloc"),
        (CARELESS, {"library": "libother.so"}, BuildError, "matches 'libother.so'"),
        (CARELESS, {"library": "../libmine.so"}, InputError, "in this folder"),
        (CARELESS, {"ci": "githb"}, InputError, "did you mean 'github'"),
        (CARELESS, {"build": ["CC=cc"]}, InputError, "expected a build command"),
    ],
)
def test_nothing_is_written_for_a_library_that_is_not_proved(options, arguments, refusal, words):
    new_repository(options)
    with pytest.raises(refusal, match=words):
        init(**arguments)
    assert git("status", "--short") == ""


def test_the_settings_file_holds_the_sides_the_variables_and_the_policy():
    Path("heaptrial.toml").write_text(f"""
        only = ["free-null"]
        env = ["candidate:MALLOC_PERTURB_=1", "scudo:SCUDO_OPTIONS=x"]
        [gate]
        baseline = "glibc"
        candidate = "glibc"
        only = ["{DOUBLE_FREE}"]
        [[gate.require]]
        cases = "{DOUBLE_FREE}"
        outcomes = "missed"
    """)
    finished = heaptrial("gate", "--out", "out")
    assert finished.returncode == 1, finished.stderr
    assert "FAIL require" in finished.stdout
    assert "sets SCUDO_OPTIONS for scudo, which is not in this gate" in finished.stdout
    arms = json.loads(Path("out/manifest.json").read_text())["plan"]["arms"]
    assert [arm["env"] for arm in arms] == [{}, {"MALLOC_PERTURB_": "1"}]


def test_a_budget_is_seconds_or_the_policys_tables():
    Path("heaptrial.toml").write_text("[gate]\nbudget = 30")
    assert stored_defaults()[1].budget == 30
    manual = (REPOSITORY / "docs/policy.md").read_text()
    Path("heaptrial.toml").write_text(manual.split("```toml")[1].split("```")[0])
    assert stored_defaults()[0].rules.budget[0].against == "glibc"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("gate = 1", "gate: expected a table"),
        ("[gate]\nagaints = 'main'", "did you mean 'against'"),
        ("[gate]\nbudget = 'long'", r"\[gate\]: budget: expected"),
        ("[gate]\nagainst = 'main'\nbaseline = 'glibc'", "either 'against' or 'baseline'"),
        ("[gate]\npolicy = 'p.toml'\nlimits.time_percent = 9", "either 'policy' or"),
    ],
)
def test_a_mistake_in_the_gates_table_is_named(text, words):
    Path("heaptrial.toml").write_text(text)
    with pytest.raises(InputError, match=words):
        stored_defaults()
