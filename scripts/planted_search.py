"""Plants weaknesses in a sound allocator, at sizes drawn from a seed, and searches for each.

python scripts/planted_search.py [--seed N] [--budget SECONDS] [--sound SECONDS]
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).parent.parent / "tests" / "allocators" / "planted.c"
KIB, MIB = 1 << 10, 1 << 20

# The goal, the weakness, where its range of sizes may start, the range's width, and its history.
PLANTS = [
    ("reuse", "reuse", (64, 64 * KIB), 0.02, ""),
    ("reuse", "reuse", (MIB, 64 * MIB), 0.1, ""),
    ("reuse", "reuse", (64, 4 * KIB), 0.1, "history=frees many=1000"),
    ("overlap", "listed-twice", (64, 16 * KIB), 0.05, ""),
    ("overlap", "grows-in-place", (KIB, 64 * KIB), 0.05, ""),
    ("adjacent", "no-guard", (64, 64 * KIB), 0.05, "history=live many=100"),
    ("chosen-address", "link", (64, 4 * KIB), 0.05, "word=1"),
    ("chosen-address", "masked-link", (64, 4 * KIB), 0.05, "word=3"),
    ("leak", "stale-data", (64, 64 * KIB), 0.02, "history=resized"),
    ("leak", "readable", (64, 16 * KIB), 0.25, "history=every many=50"),
    ("unnoticed-free", "interior-free", (64, 64 * KIB), 0.03, ""),
    ("unnoticed-free", "double-free", (64, 16 * KIB), 0.1, "history=since many=100"),
    ("unnoticed-free", "double-free", (64, 16 * KIB), 0.25, "history=thread"),
    ("unnoticed-overflow", "unchecked-slack", (64, 64 * KIB), 0.01, ""),
    ("unnoticed-overflow", "unchecked-slack", (64, 16 * KIB), 0.1, "history=frees many=1000"),
    ("unnoticed-overflow", "unchecked-slack", (64, 16 * KIB), 0.1, "history=aligned"),
]


def search(library: Path, variables: list[str], budget: float, seed: int) -> list[dict[str, str]]:
    """For all seven goals, as someone would who knows nothing of the weakness."""
    out = Path(tempfile.mkdtemp(dir=library.parent))
    command = [sys.executable, "-m", "heaptrial", "search", "-a", f"planted={library}"]
    command += [f"--budget={budget}", f"--seed={seed}", f"--out={out}"]
    subprocess.run(
        [*command, *(f"--env={one}" for one in variables)], check=True, capture_output=True
    )
    summary = json.loads((out / "summary.json").read_text())
    effort = summary["searches"][0]
    print(f"{effort['cpu_s']:.0f} s, {effort['sequences']:,} sequences:", end=" ")
    return list(summary["findings"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--budget", type=float, default=60, help="for each weakness")
    parser.add_argument("--sound", type=float, default=600, help="with none planted")
    options = parser.parse_args()
    draws, found = random.Random(options.seed), 0
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "planted.so")
        flags = ["-O2", "-shared", "-fPIC", "-fno-builtin"]
        subprocess.run(["cc", *flags, SOURCE, "-o", library], check=True)
        for goal, weakness, (least, most), width, more in PLANTS if options.budget else ():
            low = round(least * (most / least) ** draws.random())
            sizes = [f"low={low}", f"high={round(low * (1 + width))}"]
            variables = [f"weakness={weakness}", *sizes, *more.split()]
            print(" ".join(variables), end=": ")
            findings = search(library, variables, options.budget, options.seed)
            details = [finding["detail"] for finding in findings if finding["goal"] == goal]
            found += bool(details)
            print(details[0] if details else "MISSED", flush=True)
        if options.budget:
            print(f"found {found} of {len(PLANTS)}")
        if options.sound:
            print(
                len(search(library, [], options.sound, options.seed)), "findings with none planted"
            )


if __name__ == "__main__":
    main()
