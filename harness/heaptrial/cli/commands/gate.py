from typing import Annotated

import typer

from heaptrial.cli import app as options

_SHARED_SETTINGS = {"suites", "only", "profile", "trials", "rounds", "seed", "weights"}


@options.app.command()
def gate(
    context: typer.Context,
    before: Annotated[str, options.flag("--baseline", "SPEC", "The allocator before the change.")],
    candidate: Annotated[
        str, options.flag("--candidate", "SPEC", "The allocator after the change.")
    ],
    policy: Annotated[
        str | None, options.flag("--policy", "FILE", "Further rules, limits and exceptions.")
    ] = None,
    suites: options.Suites = None,
    only: options.Only = None,
    profile: options.Profile = None,
    trials: options.Trials = None,
    rounds: options.Rounds = None,
    budget: Annotated[
        float | None,
        options.flag("--budget", "SECONDS", "Time for the checks in doubt; 120 by default."),
    ] = None,
    env: options.Env = None,
    weights: options.Weights = None,
    seed: options.Seed = None,
    out: options.Out = None,
) -> None:
    """Decide whether a candidate is worse than its baseline.

    Exits 0 for a pass, 1 for a failure, and 3 if it cannot decide.
    """
    from heaptrial.catalogue.settings import Settings, repository_settings
    from heaptrial.cli.display import showing_progress
    from heaptrial.gate.commands import GateRequest
    from heaptrial.pipeline.gate import run_gate
    from heaptrial.report.gate import render_text
    from heaptrial.sites.local import LocalSite
    from heaptrial.text import printable

    stored = repository_settings()
    # A variable for one of `run`'s allocators does not belong to either side of a gate.
    for_all = [str(one) for one in stored.assignments if one.allocator is None]
    shared = Settings(**stored.model_dump(include=_SHARED_SETTINGS), env=for_all)
    request = GateRequest(before, candidate, policy, options.given_settings(context, shared))
    with showing_progress() as progress:
        gated = run_gate(request, LocalSite(progress))
    print(printable(f"Report: {gated.folder / 'report.html'}\n"))
    print(render_text(gated.verdict), end="")
    raise typer.Exit(gated.verdict.exit_status)
