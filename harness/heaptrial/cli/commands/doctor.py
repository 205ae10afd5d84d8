import typer

from heaptrial.cli import app as options
from heaptrial.errors import EXIT_NOT_MEASURED
from heaptrial.text import printable


@options.app.command(epilog=options.examples("heaptrial doctor"))
def doctor() -> None:
    """Say what this machine can build, contain and measure."""
    from heaptrial.pipeline.doctor import examine

    sections = examine()
    diagnoses = [diagnosis for section in sections.values() for diagnosis in section]
    width = max(len(diagnosis.topic) for diagnosis in diagnoses)
    for title, section in sections.items():
        print(title)
        for diagnosis in section:
            mark = "ok" if diagnosis.is_good else "FAIL" if diagnosis.is_needed else "note"
            print(printable(f"  {mark:4}  {diagnosis.topic:{width}}  {diagnosis.detail}"))
    if any(diagnosis.is_needed and not diagnosis.is_good for diagnosis in diagnoses):
        raise typer.Exit(EXIT_NOT_MEASURED)
