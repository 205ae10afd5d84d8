"""How --help is laid out: commands by job, and examples at the end."""

from typing import Any

from typer.core import TyperCommand, TyperGroup

JOBS = {
    "Gate an allocator": ("init", "gate"),
    "Compare allocators": ("run", "search", "ablate"),
    "Measure your own program": ("bench", "try", "record", "sizes"),
    "Read results": ("explain", "report", "compare", "merge", "import"),
    "See what is here": ("list", "build", "doctor"),
}


def _write_examples(epilog: str | None, formatter: Any) -> None:
    """They are never wrapped, so that each can be copied."""
    if epilog:
        formatter.write(f"\n{epilog}\n")


class CommandWithExamples(TyperCommand):
    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        _write_examples(self.epilog, formatter)


class CommandsByJob(TyperGroup):
    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        _write_examples(self.epilog, formatter)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for job, names in JOBS.items():
            with formatter.section(job):
                formatter.write_dl(
                    (name.ljust(width), self.commands[name].get_short_help_str(88))
                    for name in names
                    if name in self.commands
                )
