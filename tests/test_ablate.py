"""`ablate` puts each loss and each saving down to the right switch."""

import json
import shutil
from pathlib import Path

import pytest

from heaptrial.catalogue.ablations import parse_vary, varied_steps
from heaptrial.catalogue.specs import resolve
from heaptrial.errors import InputError
from support import TESTS, assert_refused, heaptrial

RECIPE = """
library = "libmine.so"
source.folder = "source"
build = [["{cc}", "-shared", "-fPIC", "-fno-builtin", "{switches}", "toy.c", "-o", "libmine.so"]]
switches.check = { on = ["-DON_DOUBLE_FREE=ABORT"] }
switches.idle = { on = ["-DIDLE"], requires = ["check"] }
switches.ballast = { on = ["-DAT_START=memset(malloc(40 << 20), 1, 40 << 20)"] }
switches.unused = { on = ["-DAT_START=ABORT"], default = false }
"""
STEPS_RECIPE = """
library = "libmine.so"
source.folder = "source"
build = [[
    "{cc}", "-shared", "-fPIC", "-fno-builtin", "{switches}", "toy.c", "-o", "libmine.so",
    "-DAT_START=memset(malloc({mib} << 20), 1, {mib} << 20)",
]]
vars.mib = "1"
switches.idle = { on = ["-DIDLE"], requires = ["check"] }
switches.check = { on = ["-DON_DOUBLE_FREE=ABORT"] }
"""


def test_each_switch_is_charged_with_its_own_effect():
    Path("source").mkdir()
    shutil.copy(TESTS / "allocators" / "toy.c", "source")
    Path("mine.toml").write_text(RECIPE)
    selection = ["--suite=probes", "--suite=micro", "--only=double-free/immediate/64"]
    flags = [*selection, "--only=footprint", "--trials=6", "--out=out"]
    finished = heaptrial("ablate", "mine.toml", *flags)
    assert finished.returncode == 0, finished.stderr

    rows = {
        row["switch"]: row for row in json.loads(Path("out/ablation.json").read_text())["switches"]
    }
    assert {name: len(row["lost"]) for name, row in rows.items()} == {
        "check": 1,
        "idle": 0,
        "ballast": 0,
    }
    assert (rows["check"]["points_lost"], rows["check"]["also_off"]) == (100, ["idle"])
    memory = {
        name: saving["percent"]
        for name, row in rows.items()
        for saving in row["savings"]
        if saving["measure"] == "memory"
    }
    assert memory["ballast"] == pytest.approx(50, abs=5), "the toy itself needs about 40 MiB"
    assert abs(memory["idle"]) < 5
    assert "check loses: double-free 1." in finished.stdout
    assert "6 detected | 6 exploited" in Path("out/ablation.md").read_text()
    assert Path("out/charts/ablation.png").stat().st_size
    assert heaptrial("ablate", "mine.toml", "--resume", "--out=out").stdout == finished.stdout


def test_a_recipe_without_switches_is_refused():
    assert_refused(heaptrial("ablate", "glibc"), "has no switch", "compatmalloc")


def ablated(*flags):
    Path("source").mkdir()
    shutil.copy(TESTS / "allocators" / "toy.c", "source")
    Path("mine.toml").write_text(STEPS_RECIPE)
    selection = ["--suite=probes", "--suite=micro", "--only=double-free/immediate/64"]
    flags = [*flags, *selection, "--only=footprint", "--trials=6", "--rounds=2", "--out=out"]
    finished = heaptrial("ablate", "mine.toml", *flags)
    assert finished.returncode == 0, finished.stderr
    steps = json.loads(Path("out/ablation.json").read_text())["steps"]
    memory = [c["percent"] for step in steps for c in step["costs"] if c["measure"] == "memory"]
    return steps, memory, finished.stdout


def test_cumulative_adds_each_switch_after_those_that_it_requires():
    steps, _, _ = ablated("--cumulative")
    assert [(s["step"], s["stopped"], len(s["gained"])) for s in steps] == [
        ("no defence", 0, 0),
        ("+ check", 1, 1),
        ("+ idle", 1, 0),
    ]
    assert steps[2]["same_as"] == "+ check"
    page = Path("out/report.html").read_text()
    assert page.index("+ check") < page.index('id="answer"')
    assert "6 exploited | 6 detected" in Path("out/ablation.md").read_text()
    assert "What each added defence" in heaptrial("report", "out", "--format=latex").stdout


def test_vary_sets_a_var_to_each_value():
    steps, memory, shown = ablated("--vary=mib=1,41,81")
    assert [(s["step"], s["stopped"]) for s in steps] == [("1", 1), ("41", 1), ("81", 1)]
    assert memory[0] == 0 and memory[1] > 50
    assert memory[2] == pytest.approx(2 * memory[1], rel=0.1)
    assert (
        "cases won" in Path("out/report.md").read_text()
        and "mib" in shown
        and Path("out/charts/ablation.svg").exists()
    )


def test_values_reach_a_variable_whole():
    key, values = parse_vary(r"MALLOC_CONF=tcache:true\,dir=/a b@c,tcache:true\,dir=100%41")
    varied, steps = varied_steps(resolve("jemalloc"), key, values)
    assert (varied, [step.label for step in steps]) == (
        "MALLOC_CONF=tcache:true,dir",
        ["/a b@c", "100%41"],
    )
    again = [resolve(step.allocator.spec).recipe.env[key] for step in steps]
    assert again == ["tcache:true,dir=/a b@c", "tcache:true,dir=100%41"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("setings=1,2", "did you mean 'settings'"),
        ("canaries=0,1", "on or off"),
        ("LD_PRELOAD=a,b", "heaptrial sets itself"),
        ("A B=1,2", "cannot name"),
        ("A=1", "at least two"),
        ("A=1,,2", "empty"),
        ("A=1, 1", "twice"),
    ],
)
def test_a_wrong_vary_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        varied_steps(resolve("hardened_malloc"), *parse_vary(text))
