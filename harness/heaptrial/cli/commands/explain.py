from typing import Annotated

from heaptrial.cli import app as options
from heaptrial.text import printable


@options.app.command()
def explain(
    folder: options.Folder,
    case: Annotated[str, options.argument("CASE")],
    allocator: Annotated[str, options.argument("ALLOCATOR")],
) -> None:
    """Show one result's evidence, and how to repeat it."""
    from heaptrial.report import explain as evidence
    from heaptrial.store.results import load_results

    results = load_results(folder)
    subject, arm = evidence.find_subject(results, case), evidence.find_arm(results, allocator)
    for line in evidence.explain(results, subject, arm):
        print(printable(line))
