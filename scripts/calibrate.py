"""Measures how often heaptrial's intervals and its gate are right, and prints Markdown tables.

coverage  intervals on recorded noise and simulated drift (docs/statistics.md)
recorded  the gate's decisions on recorded noise (docs/gate.md)
live      real gates on this machine (docs/gate.md)
counts    real gates with --instructions and its limit of 1% (docs/gate.md)
"""

import argparse
import math
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import simulation
from simulated_gate import MOST_ROUNDS, RANDOMISED_CASES, TIME_CHECKS, gate_answer
from simulation import RECORDINGS, SOURCES

from heaptrial import api
from heaptrial.builder.compiler import compile_file
from heaptrial.statistics.decisions import Answer

Rows = Iterator[list[str]]

ANSWERS = ["pass", "fail", "undecided"]
# Rounds, and the precision that may stop them sooner.
STOPPING = [(12, None), (40, None), (140, 7.0), (140, 4.0)]
FALLS = [(1.0, 0.0), (1.0, 0.5), (1.0, 0.8), (0.9, 0.6), (0.5, 0.25)]
LIVE_SELECTION = ["double-free/immediate", "copy-overflow/memcpy-1*", "latency/pair", "footprint"]
TUNABLE = Path(__file__).resolve().parent.parent / "tests" / "allocators" / "tunable.c"


def coverage(draws: int) -> Rows:
    rng = np.random.default_rng(1)
    yield ["noise", "rounds", "one ratio", "weighted overhead", "geometric mean"]
    for source in SOURCES:
        for rounds, percent in STOPPING:
            setting = (source, rounds, percent, rng)
            ratio = np.mean([simulation.ratio_is_covered(*setting) for _ in range(4 * draws)])
            means = np.mean([simulation.means_are_covered(*setting) for _ in range(draws)], axis=0)
            rule = f"to {percent:g}%" if percent else str(rounds)
            yield [source, rule, *(f"{share:.1%}" for share in (ratio, *means))]


def _tally(answer: Callable[[], Answer], times: int) -> list[str]:
    seen = Counter(answer() for _ in range(times))
    return [f"{seen[kind]:,}" for kind in Answer]


def recorded(draws: int) -> Rows:
    rng = np.random.default_rng(1)

    def the_same(recording: str) -> Answer:
        times = [
            simulation.resampled(recording, "same", MOST_ROUNDS, rng) for _ in range(TIME_CHECKS)
        ]
        return gate_answer(rng, times, [(p, p) for p in rng.random(RANDOMISED_CASES)])

    def more_time(recording: str) -> Answer:
        ratios = simulation.noise(recording, MOST_ROUNDS, rng) + math.log(1.1)
        return gate_answer(rng, [ratios])

    def more_work(recording: str) -> Answer:
        ratios = simulation.resampled(recording, "plus10", MOST_ROUNDS, rng)
        return gate_answer(rng, [ratios])

    yield ["candidate", "noise", *ANSWERS]
    candidates: dict[str, Callable[[str], Answer]] = {
        "the same, whole gate": the_same,
        "10% more time": more_time,
        "10% more work, as recorded": more_work,
    }
    for label, answer in candidates.items():
        for recording in RECORDINGS:
            yield [label, recording, *_tally(partial(answer, recording), draws)]
    for before, after in FALLS:
        tally = _tally(partial(gate_answer, rng, chances=[(before, after)]), draws)
        yield [f"one case stopped {after:.0%}, from {before:.0%}", "binomial", *tally]


def live(gates: int) -> Rows:
    tunable = str(compile_file("libtunable.so", [TUNABLE], ["-O2", "-shared", "-fPIC"]))
    few = max(1, gates // 10)
    spins = ["baseline:SPIN=100", "candidate:SPIN=111"]
    compat, half = "compatmalloc", gates // 2
    plans: list[tuple[str, int, str, str, list[str], list[str]]] = [
        ("glibc against itself", half, "glibc", "glibc", [], LIVE_SELECTION),
        ("compatmalloc against itself", half, compat, compat, [], LIVE_SELECTION),
        ("compatmalloc without canaries", 1, compat, f"{compat}-no-canaries", [], ["overflow"]),
        ("20% more memory", few, tunable, tunable, ["candidate:PAD_PERCENT=23"], ["footprint"]),
        ("10% more time", 2 * few, tunable, tunable, spins, ["latency/pair/64"]),
    ]
    yield ["candidate", *ANSWERS, "rules that failed", "seconds a gate"]
    with tempfile.TemporaryDirectory() as scratch:
        folders = (Path(scratch, str(number)) for number in count())
        for label, times, baseline, candidate, env, only in plans:
            began = time.monotonic()
            verdicts = [
                api.gate(baseline, candidate, env=env, only=only, out=next(folders)).verdict
                for _ in range(times)
            ]
            seconds = (time.monotonic() - began) / times
            seen = Counter(verdict.answer for verdict in verdicts)
            rules = sorted({c.rule for verdict in verdicts for c in verdict.answered(Answer.FAIL)})
            yield [label, *(str(seen[kind]) for kind in Answer), ", ".join(rules), f"{seconds:.0f}"]


def counts(gates: int) -> Rows:
    tunable = str(compile_file("libtunable.so", [TUNABLE], ["-O2", "-shared", "-fPIC"]))
    gate = partial(api.gate, tunable, tunable, only="latency/pair/4096", instructions=True)
    yield ["candidate", *ANSWERS, "the last gate's count"]
    with tempfile.TemporaryDirectory() as scratch:
        for label, spins in (("2% more instructions", 410), ("the same", 400)):
            env = ["baseline:SPIN=400", f"candidate:SPIN={spins}"]
            verdicts = [gate(env=env, out=f"{scratch}/{spins}-{n}").verdict for n in range(gates)]
            seen = Counter(verdict.answer for verdict in verdicts)
            last = next(c.evidence for c in verdicts[-1].checks if c.rule == "instructions")
            yield [label, *(str(seen[kind]) for kind in Answer), last]


def main() -> None:
    tables = {
        "coverage": (coverage, 1000),
        "recorded": (recorded, 200),
        "live": (live, 20),
        "counts": (counts, 20),
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("table", choices=tables)
    parser.add_argument("--times", type=int, help="draws for each row, or gates against itself")
    arguments = parser.parse_args()
    rows, usual = tables[arguments.table]
    for number, row in enumerate(rows(max(2, arguments.times or usual))):
        print(f"| {' | '.join(row)} |", flush=True)
        if number == 0:
            print("|" + "---|" * len(row))


if __name__ == "__main__":
    main()
