"""Finds out what this machine can do, by trying it."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from heaptrial.builder.allocators import check_tools
from heaptrial.builder.commands import find_tool, tool_banner
from heaptrial.builder.compiler import compiler, native_tools, usable_cores
from heaptrial.builder.crates import CARGO
from heaptrial.builder.debian import APT
from heaptrial.builder.system import glibc_version
from heaptrial.catalogue.recipe import Recipe
from heaptrial.catalogue.specs import shipped_recipes
from heaptrial.errors import HeaptrialError
from heaptrial.execute.launcher import Launcher
from heaptrial.paths import cache_folder

_OPTIONAL_TOOLS = {
    "perf": "for --perf; install linux-perf",
    "docker": "for --container; podman serves too",
}


class Diagnosis(NamedTuple):
    topic: str
    is_good: bool
    detail: str
    is_needed: bool = False


def _machine() -> Iterator[Diagnosis]:
    yield Diagnosis("glibc", True, glibc_version())
    load, cores = os.getloadavg()[0], usable_cores()
    is_quiet = load < cores / 2
    remedy = "" if is_quiet else "; timings will be noisy, so stop other work first"
    yield Diagnosis("load", is_quiet, f"{load:.1f} on {cores} cores{remedy}")
    for topic, cxx in (("C compiler", False), ("C++ compiler", True)):
        try:
            yield Diagnosis(topic, True, tool_banner(*compiler(cxx)))
        except HeaptrialError as error:
            yield Diagnosis(topic, False, str(error), is_needed=True)
    for tool, purpose in _OPTIONAL_TOOLS.items():
        banner = tool_banner(tool)
        yield Diagnosis(tool, bool(banner), banner or f"not installed: {purpose}")


def _containment() -> Iterator[Diagnosis]:
    try:
        launcher = Launcher(native_tools().launcher, isolated=True)
    except HeaptrialError as error:
        yield Diagnosis("launcher", False, str(error), is_needed=True)
        return
    launcher.close()
    yield Diagnosis("cache", True, str(cache_folder()))
    yield Diagnosis("launcher", True, "scratch folder, process group, time limit, no core files")
    isolated, capped = launcher.grants["no_network"], launcher.grants["memory_cap"]
    refused = "trials keep the network: this machine allows no user namespaces"
    yield Diagnosis("no network", isolated, "trials have loopback alone" if isolated else refused)
    yield Diagnosis("memory cap", capped, "by resident size" if capped else "none: mount /proc")


def _recipe(name: str, recipe: Recipe) -> Diagnosis:
    source = recipe.source
    try:
        check_tools(recipe)
        if source.debian or source.debian_source or source.crate:
            find_tool(CARGO if source.crate else APT)
    except HeaptrialError as error:
        return Diagnosis(name, False, f"unavailable: {error}")
    return Diagnosis(name, True, "its tools are here")


def examine() -> dict[str, list[Diagnosis]]:
    return {
        "Machine": list(_machine()),
        "Containment": list(_containment()),
        "Allocators": [_recipe(name, recipe) for name, recipe in shipped_recipes().items()],
    }
