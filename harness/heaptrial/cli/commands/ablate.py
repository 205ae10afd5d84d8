import typer

from heaptrial.cli import app as options
from heaptrial.errors import EXIT_NOT_MEASURED
from heaptrial.text import printable


@options.app.command()
def ablate(
    context: typer.Context,
    spec: options.Spec,
    suites: options.Suites = None,
    only: options.Only = None,
    profile: options.Profile = None,
    trials: options.Trials = None,
    rounds: options.Rounds = None,
    env: options.Env = None,
    seed: options.Seed = None,
    out: options.Out = None,
    resume: options.Resume = False,
) -> None:
    """Show what each of a recipe's defences stops and costs."""
    from rich.console import Console

    from heaptrial.catalogue.settings import Settings
    from heaptrial.cli.display import RESUME_HINT, showing_progress
    from heaptrial.pipeline import ablate as pipeline
    from heaptrial.report.ablation import print_ablation, write_ablation
    from heaptrial.report.notes import problems
    from heaptrial.sites.local import LocalSite

    given = options.given_settings(context, Settings())
    with showing_progress(RESUME_HINT) as progress:
        finished, ablation = pipeline.ablate(spec, given, LocalSite(progress), resume)
    report = write_ablation(finished.folder, ablation)
    print_ablation(ablation, problems(finished.summary), Console(highlight=False))
    print(printable(f"Report: {report}"))
    if not finished.summary.is_whole:
        raise typer.Exit(EXIT_NOT_MEASURED)
