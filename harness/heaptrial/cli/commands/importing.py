from pathlib import Path
from typing import Annotated

from heaptrial.cli import app as options

_BASELINE = "What costs are set against; sys by default."


@options.app.command("import")
def import_results(
    file: Annotated[Path, options.argument("FILE")],
    baseline: Annotated[str | None, options.flag("--baseline", "NAME", _BASELINE)] = None,
    out: options.Out = None,
) -> None:
    """Make reports from mimalloc-bench's benchres.csv."""
    from heaptrial.cli.running import show_finished
    from heaptrial.pipeline.importing import import_benchres

    show_finished(import_benchres(file, Path(out) if out else None, baseline))
