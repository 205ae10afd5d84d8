"""heaptrial try"""

from typing import Annotated

import typer

from heaptrial.cli import app as options

_INPUT = "The crashing input, or a folder of them. It is {input} in COMMAND, or else stdin."
_CONTROL = "A harmless input. An allocator that fails on it earns nothing."


@options.app.command(
    "try",
    context_settings={"allow_interspersed_args": False},
    epilog=options.examples(
        "heaptrial try --input crash.xml --control good.xml -- ./parse {input}",
        "heaptrial try -a scudo -a valgrind --input out/default/crashes -- ./parse",
    ),
)
def try_program(
    context: typer.Context,
    command: options.OwnCommand,
    crashes: Annotated[str, options.flag("--input", "FILE", _INPUT)],
    control: Annotated[str | None, options.flag("--control", "FILE", _CONTROL)] = None,
    allocators: options.Allocators = None,
    trials: Annotated[int | None, options.flag("--trials", "N", "Runs of each input.")] = None,
    timeout_s: Annotated[
        float | None, options.flag("--timeout", "SECONDS", "For each run; 10 by default.")
    ] = None,
    env: options.Env = None,
    out: options.Out = None,
    resume: options.Resume = False,
) -> None:
    """See which allocators stop your own program's crash."""
    from heaptrial.catalogue.settings import Settings, repository_settings
    from heaptrial.cli.running import run_and_show

    stored = Settings() if resume else repository_settings()
    shared = Settings(allocators=stored.allocators, baseline=stored.baseline, env=stored.env)
    run_and_show(options.given_settings(context, shared), resume)
