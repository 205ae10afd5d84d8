"""Searches each hardened allocator that has a recipe, and keeps the findings in reports/search/.

python scripts/search_campaign.py [--budget SECONDS] [--resume]
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from heaptrial.report.formats.markdown import render_whole_markdown
from heaptrial.report.model import open_report

ROOT = Path(__file__).parent.parent
HARDENED = [
    "redoubt",
    "redoubt-light",
    "redoubt-strict",
    "redoubt-sweep",
    "hardened_malloc",
    "hardened_malloc-light",
    "scudo",
    "snmalloc-checks",
    "mimalloc-secure",
    "compatmalloc",
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--budget", default="600", help="CPU seconds for each allocator")
    parser.add_argument("--out", type=Path, default=ROOT / "results" / "search-campaign")
    parser.add_argument("--resume", action="store_true")
    options = parser.parse_args()
    flags = [f"--budget={options.budget}", "--seed=1", *(f"--allocator={n}" for n in HARDENED)]
    command = [sys.executable, "-m", "heaptrial", "search", f"--out={options.out}"]
    subprocess.run([*command, *(["--resume"] if options.resume else flags)], check=True)
    kept = ROOT / "reports" / "search"
    shutil.rmtree(kept, ignore_errors=True)
    shutil.copytree(options.out / "findings", kept / "findings")
    report = open_report(options.out)
    (kept / "report.md").write_text(render_whole_markdown(report))


if __name__ == "__main__":
    main()
