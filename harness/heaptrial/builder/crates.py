"""Fetches a crate with cargo, so that the user's own registry settings apply."""

import os
import shutil
from pathlib import Path

from heaptrial.builder.cache import file_sha256
from heaptrial.builder.commands import find_tool, run_step, unpack
from heaptrial.catalogue.recipe import Need, Source
from heaptrial.errors import BuildError
from heaptrial.paths import user_path

CARGO = Need(tool="cargo", remedy="install Rust with rustup, or Debian's cargo-web")

_FETCHER = """\
[package]
name = "fetch"
version = "0.0.0"

[lib]
path = "Cargo.toml"

[dependencies]
{crate} = {{ version = "={version}", default-features = false }}

[workspace]
"""
_USE_VENDORED = """\
[source.crates-io]
replace-with = "vendored"

[source.vendored]
directory = "vendor"
"""


def _download(source: Source, folder: Path, log: Path) -> Path:
    project = folder / "fetch"
    project.mkdir()
    manifest = _FETCHER.format(crate=source.crate, version=source.version)
    (project / "Cargo.toml").write_text(manifest, "utf-8")
    run_step(f"downloading the crate {source.crate}", ["cargo", "fetch"], project, log)
    shutil.rmtree(project)
    home = Path(os.environ.get("CARGO_HOME") or user_path("~/.cargo"))
    copies = list(home.glob(f"registry/cache/*/{source.crate}-{source.version}.crate"))
    if not copies:
        raise BuildError(f"cargo left no copy of {source.crate} {source.version} in {home}")
    return max(copies, key=lambda path: path.stat().st_mtime)


def fetch_crate(source: Source, folder: Path, tree: Path, log: Path) -> str:
    find_tool(CARGO)
    archive = _download(source, folder, log)
    found = file_sha256(archive)
    if source.sha256 not in (None, found):
        raise BuildError(
            f"checksum mismatch for the crate {source.crate} {source.version}: "
            f"the recipe says {source.sha256}, and the download is {found}"
        )
    unpack(archive, tree, log)
    if source.vendor:
        # Without a workspace of its own, cargo would join any that encloses the cache.
        with (tree / "Cargo.toml").open("a", encoding="utf-8") as manifest:
            manifest.write("\n[workspace]\n")
        vendor = ["cargo", "vendor", "--respect-source-config", "vendor"]
        run_step(f"downloading the dependencies of {source.crate}", vendor, tree, log)
        (tree / ".cargo").mkdir(exist_ok=True)
        (tree / ".cargo" / "config.toml").write_text(_USE_VENDORED, "utf-8")
    return f"crate {source.crate} {source.version}"
