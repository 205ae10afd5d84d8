from typing import Annotated

from heaptrial.cli import app as options
from heaptrial.errors import InputError


@options.app.command(
    epilog=options.examples(
        "heaptrial report results --baseline scudo", "heaptrial report results --format csv"
    )
)
def report(
    folder: options.Folder,
    form: Annotated[
        str | None,
        options.flag(
            "--format",
            "FORMAT",
            "Print html, md, csv, json, latex, junit or bencher, and leave DIR as it is.",
        ),
    ] = None,
    baseline: Annotated[
        str | None,
        options.flag("--baseline", "NAME", "Any allocator of the run; its own by default."),
    ] = None,
) -> None:
    """Render a run's stored results again. With no --format, rewrites the reports in DIR."""
    import gc
    import sys

    from heaptrial.cli.running import show_comparison, show_scorecard
    from heaptrial.pipeline.compare import compare_again
    from heaptrial.report.formats import find_exporter, write_reports
    from heaptrial.report.model import open_report
    from heaptrial.store.folder import MATRIX

    exporter = None if form is None else find_exporter(form)
    if (folder / MATRIX).is_file():
        if form is not None or baseline is not None:
            raise InputError(
                f"{folder} holds a run for each of several images: for --format or --baseline, "
                "name one of the folders inside it"
            )
        show_comparison(compare_again(folder))
        return
    # Trials hold no cycles, and searching a million of them takes a quarter of the time.
    gc.disable()
    opened = open_report(folder, baseline)
    if exporter:
        # Each format is UTF-8, whatever the terminal's encoding is.
        sys.stdout.buffer.write(exporter(opened).encode())
        sys.stdout.flush()
        return
    write_reports(folder, opened.summary, opened.results)
    show_scorecard(folder, opened.summary)
