"""What --instructions could not count. The counts themselves are metrics like any other."""

from heaptrial.judge.counts import count_failure, is_countable
from heaptrial.store.results import Results
from heaptrial.summary.cost import Measurements
from heaptrial.summary.rows import FailureRow
from heaptrial.summary.wording import sentence


def count_failures(results: Results, measured: Measurements) -> list[FailureRow]:
    """Once for each allocator and reason, since most reasons hold for every workload."""
    if not results.manifest.settings.instructions:
        return []
    subjects = list(filter(is_countable, measured.subjects))
    failures: dict[tuple[str, str], list[str]] = {}
    for name in measured.allocators:
        for subject in subjects:
            if problem := count_failure(results, subject, name):
                failures.setdefault((name, sentence(problem)), []).append(subject.name)
    return [
        FailureRow(
            allocator=name,
            subject="instructions",
            reason=f"no count of {first}{f' and {len(rest):,} more' if rest else ''}: {reason}",
        )
        for (name, reason), (first, *rest) in failures.items()
    ]
