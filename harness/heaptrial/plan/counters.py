"""Keeps enough of each timed run's output for allocators' counters, which come at its end."""

from heaptrial.model import Arm, Role, Subject

COUNTERS_KEPT_BYTES = 256 << 10


def keep_counters(arms: list[Arm], subjects: list[Subject]) -> None:
    if not any(arm.counters for arm in arms):
        return
    for subject in subjects:
        for commands in (subject.commands, *subject.builds.values()) if subject.timed else ():
            commands[Role.RUN].keep_bytes = COUNTERS_KEPT_BYTES
