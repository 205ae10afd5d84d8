from pathlib import Path
from typing import Annotated

from heaptrial.cli import app as options
from heaptrial.paths import user_path

_BASELINE = "What costs are set against; sys by default."


@options.app.command(
    "import", epilog=options.examples("heaptrial import benchres.csv --baseline sys --out imported")
)
def import_results(
    file: Annotated[Path, options.argument("FILE", "The benchres.csv.")],
    baseline: Annotated[str | None, options.flag("--baseline", "NAME", _BASELINE)] = None,
    out: options.Out = None,
) -> None:
    """Make reports from mimalloc-bench's benchres.csv."""
    from heaptrial.cli.running import show_finished
    from heaptrial.pipeline.importing import import_benchres

    show_finished(import_benchres(file, user_path(out) if out else None, baseline))
