"""What is decided, or refused, before any container starts."""

import shutil
import socket
from pathlib import Path

import pytest

from heaptrial.catalogue.settings import Settings
from heaptrial.catalogue.specs import resolve
from heaptrial.errors import InputError
from heaptrial.paths import PACKAGE
from heaptrial.pipeline.compare import compare_folders
from heaptrial.plan.planner import suite_requests
from heaptrial.progress import Progress
from heaptrial.sites.container.bootstrap import Mirror, mirror_among
from heaptrial.sites.container.images import label_of
from heaptrial.sites.container.layers import build_layers, workload_layers
from heaptrial.sites.container.mounts import Mount, allocator_paths, mount_options
from support import assert_refused, heaptrial, measured, require_tool, toy


def test_no_engine():
    finished = heaptrial("run", "--container", "bookworm", "--out", "out", env={"PATH": "/none"})
    assert_refused(finished, "needs docker or podman", status=3)
    assert not Path("out").exists()


def test_a_stopped_daemon(tmp_path_factory):
    require_tool("docker")
    place = tmp_path_factory.mktemp("d") / "s"
    with socket.socket(socket.AF_UNIX) as stopped:
        stopped.bind(str(place))
    env = {"DOCKER_HOST": f"unix://{place}", "HEAPTRIAL_ENGINE": "docker"}
    finished = heaptrial("build", "scudo", "--container", "bookworm", env=env)
    assert_refused(finished, "docker is installed, but its engine does not answer", status=3)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--container=--privileged"], "or the name of an image"),
        (["--container", "bookworm", "--suite", "prbes"], "did you mean 'probes'"),
        (["--container", "bookworm", "--scheduler", "127.0.0.1:1"], "do not combine"),
        (["--container", "a/own:1", "--container", "b/own:1"], "both be called 'own-1'"),
        (["--container", "bookworm", "--container", "trixie", "-a", "scdo"], "'scudo'"),
    ],
)
def test_mistakes_are_refused_before_the_engine_is_asked(flags, words):
    assert_refused(heaptrial("run", *flags, "--out", "out", env={"PATH": "/none"}), words)
    assert list(Path().glob("out/*")) == []


def test_a_label_names_no_registry():
    assert label_of("registry.example:5000/team/base:1.2") == "base-1.2"
    for name in ("", "a b", "../x", "x\n"):
        with pytest.raises(InputError):
            label_of(name)


def test_debians_mirror_is_told_from_other_vendors():
    targets = [
        "bookworm stable http://engine.example/linux/debian/",
        "bookworm main http://vendor.example/apt/",
        "bookworm-updates main http://updates.example/debian/",
        "bookworm main http://mirror.example/debian/",
        "bookworm-security main http://mirror.example/debian-security/",
    ]
    expected = Mirror("http://mirror.example/debian", "http://mirror.example/debian-security")
    assert mirror_among(targets, "bookworm") == expected
    assert mirror_among(targets[:1], "bookworm") is None


def test_only_the_layers_that_a_run_needs_are_added():
    def layers(*names):
        return list(build_layers(map(resolve, names)))

    def packages(**settings):
        return workload_layers(suite_requests(Settings(**settings), Progress())).get("apps", [])

    assert layers("glibc", "scudo") == ["toolchain"]
    assert layers("hardened_malloc", "snmalloc") == ["toolchain", "rust", "cmake", "clang"]
    assert packages(suites=["micro"]) == []
    assert packages() == ["bash", "make", "perl-base"]
    assert packages(only=["apps/sqlite"]) == ["sqlite3"]
    assert {"nginx", "redis-server"} < set(packages(profile="full"))


def test_a_library_never_brings_a_system_folder_or_a_home_with_it(tmp_path):
    for folder in (Path("/usr/lib/own"), Path.home()):
        assert set(allocator_paths(resolve(f"{folder}/libx.so"))) == {folder / "libx.so"}
    assert set(allocator_paths(resolve("libx.so"))) == {tmp_path}


def test_the_cache_stays_writable_inside_a_folder_that_is_not():
    work, cache = Path("/w"), Path("/w/cache")
    mounts = [Mount(cache, cache, True), Mount(work / "a", work / "a"), Mount(work, work)]
    assert mount_options(mounts)[1::2] == [
        "type=bind,source=/w,target=/w,readonly",
        "type=bind,source=/w/cache,target=/w/cache",
    ]


def test_no_module_takes_the_glibc_version_from_its_own_process():
    """In a container that would be the host's."""
    words = ("CS_GNU_LIBC_VERSION", "libc_ver(")
    assert [p.name for p in PACKAGE.rglob("*.py") if any(w in p.read_text() for w in words)] == []


def test_the_comparison_shows_what_differs_and_keeps_names_as_text():
    only = ["double-free/immediate/64"]
    measured("<b>old", allocators=[f"toy={toy()}"], only=only, trials=2)
    measured("new", allocators=[f"toy={toy('ON_DOUBLE_FREE=ABORT')}"], only=only, trials=2)
    comparison = compare_folders([Path("<b>old"), Path("new")], Path("out")).comparison
    assert {row.allocator: row.differs for row in comparison.security} == {
        "glibc": False,
        "toy": True,
    }
    assert "2/2 | detected 2/2 |" in Path("out/report.md").read_text()
    page = Path("out/report.html").read_text()
    assert "&lt;b&gt;old" in page and "<b>old" not in page
    shutil.rmtree("new")
    assert_refused(heaptrial("compare", "<b>old", "new"), "new: not a results folder")
