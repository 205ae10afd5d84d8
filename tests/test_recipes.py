"""Users' own recipes, and the cache that they build into."""

import hashlib
import shutil
import subprocess
from pathlib import Path

import pytest

from heaptrial.builder.allocators import build_allocator
from heaptrial.catalogue.specs import resolve
from heaptrial.errors import BuildError
from heaptrial.progress import Progress
from support import HEAPTRIAL, TESTS, heaptrial, measured, require_tool

BUILD = """
library = "libmine.so"
build = [["{cc}", "-shared", "-fPIC", "-fno-builtin", "{switches}", "toy.c", "-o", "libmine.so"]]
switches.check = { on = ["-DON_DOUBLE_FREE=ABORT"] }
variants.lax = { switches = { check = false }, env = { MODE = "lax" } }
"""
DOUBLE_FREE = {"suites": ["probes"], "only": ["double-free/immediate/64"], "trials": 1}


@pytest.fixture
def source():
    folder = Path("my source")
    folder.mkdir()
    shutil.copy(TESTS / "allocators" / "toy.c", folder)
    Path("mine.toml").write_text(BUILD + 'source.folder = "my source"')
    return folder


def built(spec):
    return build_allocator(resolve(spec), Progress())


def test_variants_and_switches_change_the_build(source):
    specs = ["mine.toml", "mine.toml:lax", "mine.toml:no-check"]
    rows = measured("out", allocators=specs, baseline="mine", **DOUBLE_FREE).security
    assert {row.allocator: row.verdict for row in rows} == {
        "mine": "detected",
        "mine-lax": "exploited",
        "mine-no-check": "exploited",
    }
    assert built("mine.toml:lax").env == {"MODE": "lax"}


def test_a_folder_is_rebuilt_when_its_content_changes_and_is_left_untouched(source):
    first = built("mine.toml")
    (source / "toy.c").touch()
    assert built("mine.toml").path == first.path
    (source / "toy.c").write_text((source / "toy.c").read_text() + "int more = 1;")
    assert built("mine.toml").sha256 != first.sha256
    assert [path.name for path in source.iterdir()] == ["toy.c"]


def test_a_git_commit_is_built_as_it_was(source):
    git = [require_tool("git"), "-C", source, "-c", "user.name=t", "-c", "user.email=t@invalid"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add"]):
        subprocess.run([*git, *words], check=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    (source / "toy.c").write_text("broken")
    Path("mine.toml").write_text(BUILD + f'source = {{ git = "my source", commit = "{commit}" }}')
    assert built("mine.toml").origin == f"git commit {commit}"


def test_a_command_prefix_runs_before_every_trial(source):
    prefix = '\nprefix = ["sh", "-c", "echo >> $0; exec \\"$@\\"", "%s"]' % Path("seen").absolute()  # noqa: UP031
    Path("mine.toml").write_text(Path("mine.toml").read_text() + prefix)
    summary = measured("out", allocators=["mine.toml"], baseline="mine", **DOUBLE_FREE)
    assert summary.security[0].verdict == "detected"
    assert len(Path("seen").read_text()) == 3, "the proof, the control and the trial"


def test_a_failed_build_shows_its_log(source):
    (source / "toy.c").write_text("this is not C")
    finished = heaptrial("build", "mine.toml")
    assert finished.returncode == 3
    assert "build.log" in finished.stderr
    assert "this is not C" in finished.stderr


def test_two_builds_at_once_share_one_result(source, tmp_path, monkeypatch):
    monkeypatch.setenv("HEAPTRIAL_CACHE", str(tmp_path / "a cache"))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    builds = [subprocess.Popen([*HEAPTRIAL, "build", "mine.toml"], **pipes) for _ in range(2)]
    outputs = [build.communicate()[0] for build in builds]
    [path] = {output.splitlines()[-1] for output in outputs}
    assert hashlib.sha256(Path(path).read_bytes()).hexdigest() in outputs[0]
    assert "".join(outputs).count("building mine") == 1


def test_a_crate_with_the_wrong_checksum_is_refused():
    require_tool("cargo")
    source = f'source = {{ crate = "itoa", version = "1.0.11", sha256 = "{"0" * 64}" }}'
    Path("mine.toml").write_text(f'library = "x"\n{source}')
    with pytest.raises(BuildError, match="checksum mismatch"):
        built("mine.toml")
