from typing import Annotated

from heaptrial.cli import app as options

_LIBRARY = "The shared library that the build makes, from this folder."
_CI = "Also write a job that gates each pull request."
_BUILD = "What builds the library, after --. Quote a line that needs a shell."


@options.app.command(
    context_settings={"allow_interspersed_args": False},
    epilog=options.examples(
        "heaptrial init --library out/libmine.so -- make",
        "heaptrial init --library out/libmine.so --ci github -- 'cmake -B out && make -C out'",
    ),
)
def init(
    build: Annotated[list[str], options.argument("BUILD COMMAND...", _BUILD)],
    library: Annotated[str, options.flag("--library", "PATH", _LIBRARY)],
    ci: Annotated[str | None, options.flag("--ci", "github|gitlab", _CI)] = None,
) -> None:
    """Set up your allocator's repository for the gate.

    Tries the build on a copy, and writes heaptrial.toml and a recipe. It overwrites nothing.
    """
    from heaptrial.cli.display import showing_progress
    from heaptrial.pipeline.init import initialise
    from heaptrial.text import printable

    with showing_progress() as progress:
        lines = initialise(library, build, ci, progress)
    print(printable("\n".join(lines)))
