from typing import Annotated

from heaptrial.cli import app as options
from heaptrial.text import printable


@options.app.command(
    epilog=options.examples("heaptrial explain results double-free/immediate/64 scudo")
)
def explain(
    folder: options.Folder,
    case: Annotated[str, options.argument("CASE", "The id of a case, check or workload.")],
    allocator: Annotated[str, options.argument("ALLOCATOR", "Its name in the results.")],
) -> None:
    """Show one result's evidence, and how to repeat it."""
    from heaptrial.report import explain as evidence
    from heaptrial.report.explain_findings import explain_finding
    from heaptrial.report.explain_search import explain_search
    from heaptrial.store.results import load_results

    results = load_results(folder)
    arm = evidence.find_arm(results, allocator)
    lines = explain_search(results, case, arm) or explain_finding(results, case, arm)
    for line in lines or evidence.explain(results, evidence.find_subject(results, case), arm):
        print(printable(line))
