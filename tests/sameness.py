"""Compares a run made elsewhere with a plain local one."""

from collections import Counter

from support import key_of, stored_trials

# Their verdicts do not depend on where blocks land.
STEADY_CASES = ["double-free/immediate", "double-free/interleaved/64", "invalid-free/stack"]


def cells(summary):
    """Everything about the security cells that two runs of steady cases must share."""
    return [
        (row.suite, row.case, row.allocator, row.trials, row.outcomes, row.verdict)
        for row in summary.security
    ]


def benchmarks(summary):
    return [(row.workload, row.allocator, row.metric, row.rounds) for row in summary.benchmarks]


def trial_keys(folder):
    """Counts the lines of the file, since loading it would hide a trial stored twice."""
    return Counter(map(key_of, stored_trials(folder)))
