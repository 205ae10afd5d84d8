import textwrap
from typing import Annotated

from heaptrial.cli import app as options
from heaptrial.errors import InputError
from heaptrial.text import one_line, suggestion

WIDTH = 100


def _print_entries(title: str, entries: dict[str, str]) -> None:
    print(title)
    indent = max(map(len, entries), default=0) + 4
    for name, summary in entries.items():
        lines = textwrap.wrap(summary, max(40, WIDTH - indent)) or [""]
        print(f"  {name}".ljust(indent) + ("\n" + " " * indent).join(lines))


def _list_allocators() -> None:
    from heaptrial.catalogue.specs import shipped_recipes

    entries = {
        name + (" *" if recipe.default else ""): f"{recipe.summary} {recipe.caveat}"
        for name, recipe in shipped_recipes().items()
    }
    _print_entries("Allocators (* in the default set)", entries)


def _list_suites() -> None:
    from heaptrial.plan.suites import known_suites

    entries = {}
    for name, suite in known_suites().items():
        mark = "=DIR" if suite.contents is None else " *" if "quick" in suite.profiles else ""
        part = f" Quick: {', '.join(suite.quick_part)}." if suite.quick_part else ""
        entries[name + ("=PATH" if suite.takes_a_file else mark)] = suite.summary + part
    _print_entries("Suites (* in the quick profile; `heaptrial list SUITE` shows the ids)", entries)


def _list_suite(text: str) -> None:
    from heaptrial.catalogue.choices import SuiteChoice
    from heaptrial.plan.planner import contents_of
    from heaptrial.plan.suites import known_suites

    choice = SuiteChoice.parse(text)
    if choice.place is None and choice.name not in known_suites():
        hint = suggestion(text, ["allocators", "suites", *known_suites()])
        raise InputError(f"nothing to list under '{text}'{hint}")
    contents = contents_of(choice)
    width = max(map(len, contents), default=0)
    for subject_id, summary in contents.items():
        print(one_line(subject_id).ljust(width), one_line(summary, 400), sep="  ")


@options.app.command(
    "list",
    epilog=options.examples(
        "heaptrial list", "heaptrial list probes", "heaptrial list how2heap=../how2heap"
    ),
)
def list_things(
    topic: Annotated[
        str | None, options.argument("TOPIC", "allocators, suites, or SUITE[=DIR].")
    ] = None,
) -> None:
    """List the shipped allocators and suites, or one suite's ids."""
    if topic in (None, "allocators"):
        _list_allocators()
    if topic is None:
        print()
    if topic in (None, "suites"):
        _list_suites()
    elif topic != "allocators":
        _list_suite(topic)
