"""Runs jobs on this machine: untimed ones on every core, timed ones alone."""

import threading
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import Self

from heaptrial.builder.compiler import Tools, native_tools, usable_cores
from heaptrial.execute.runner import Runner
from heaptrial.model import Job, Record


class LocalPool:
    def __init__(self, tools: Tools | None = None, width: int | None = None) -> None:
        tools = tools or native_tools()
        self._runners = [Runner(tools) for _ in range(width or usable_cores())]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for runner in self._runners:
            runner.close()

    def _run_together(self, jobs: list[Job], record: Record) -> None:
        waiting = iter(jobs)
        recording = threading.Lock()

        def work(runner: Runner) -> None:
            for job in waiting:
                for trial in runner.run(job):
                    with recording:
                        record(trial)

        with ThreadPoolExecutor(len(self._runners)) as threads:
            try:
                workers = [threads.submit(work, runner) for runner in self._runners[: len(jobs)]]
                for worker in wait(workers, return_when=FIRST_EXCEPTION).done:
                    worker.result()
            except BaseException:
                for runner in self._runners:
                    runner.stop()
                raise

    def run(self, jobs: Sequence[Job], record: Record) -> None:
        self._run_together([job for job in jobs if not job.subject.timed], record)
        for job in jobs:
            if job.subject.timed:
                for trial in self._runners[0].run(job):
                    record(trial)
