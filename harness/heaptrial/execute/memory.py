"""Samples the memory of a trial's whole process tree while it runs."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from heaptrial.execute.processes import Memory, memory_of
from heaptrial.execute.running import Running
from heaptrial.model import Facts

SAMPLE_EVERY_S = 0.002
MOST_POINTS = 256
# Reading a large heap's page tables holds up its owner, so the sampler rests this much longer.
REST_FACTOR = 3


class Timeline:
    """Keeps a run of any length in a bounded number of points, and never loses a peak."""

    def __init__(self) -> None:
        self.points: list[tuple[float, int, int]] = []
        self.processes = self.lazy_free_kib = 0
        self._samples = 0
        self._samples_a_point = 1

    def add(self, seconds: float, memory: Memory) -> None:
        point = (round(seconds, 4), memory.pss_kib, memory.rss_kib)
        if self._samples % self._samples_a_point:
            self.points[-1] = _highest(self.points[-1], point)
        else:
            if len(self.points) == MOST_POINTS:
                self.points = list(map(_highest, self.points[::2], self.points[1::2]))
                self._samples_a_point *= 2
            self.points.append(point)
        self._samples += 1
        self.processes = max(self.processes, memory.processes)
        self.lazy_free_kib = max(self.lazy_free_kib, memory.lazy_free_kib)


def _highest(*points: tuple[float, int, int]) -> tuple[float, int, int]:
    return max(points, key=lambda point: point[1])


@contextmanager
def memory_sampled(running: Running) -> Iterator[Facts]:
    """The facts are there once the block has ended."""
    timeline, finished, began = Timeline(), threading.Event(), time.monotonic()

    def sample() -> None:
        while not finished.is_set():
            now, cpu_before = time.monotonic(), time.thread_time()
            memory = memory_of(running.processes())
            if memory.pss_kib:
                timeline.add(now - began, memory)
            finished.wait(max(SAMPLE_EVERY_S, REST_FACTOR * (time.thread_time() - cpu_before)))

    facts = Facts()
    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield facts
    finally:
        finished.set()
        sampler.join()
    facts.timeline, facts.processes = timeline.points, timeline.processes
    facts.lazy_free_kib = timeline.lazy_free_kib
