"""Runs a failed trial again with backtraces on, which are too dear to have in every trial."""

from heaptrial.gate.causes import Tracer
from heaptrial.model import ALLOCATOR_ITSELF, Job, Role, Step, Trial
from heaptrial.pipeline.site import Executor
from heaptrial.store.results import Results

# A defence or a fault may strike only now and then.
_TRIES = 6
_KEPT_BYTES = 4096


def tracer(results: Results, executor: Executor) -> Tracer:
    plan = results.manifest.plan
    arms = {arm.name: arm for arm in plan.arms}
    subjects = {(s.suite, s.id): s for s in (ALLOCATOR_ITSELF, *plan.subjects)}

    def trace(failed: Trial) -> Trial | None:
        """A trial that ended in the same way. It is not stored, so no rate counts it."""
        subject = subjects[failed.suite, failed.subject].under(arms[failed.allocator])
        role = failed.role if failed.role in subject.commands else Role.RUN
        command = subject.commands[role]
        changes = {
            "env": command.env | {"HEAPTRIAL_FRAMES": "1"},
            "observe": True,
            "keep_bytes": max(command.keep_bytes, _KEPT_BYTES),
        }
        commands = subject.commands | {role: command.model_copy(update=changes)}
        inputs = {} if failed.input is None else {failed.index: failed.input}
        step = Step(arms[failed.allocator], role, (failed.index,), inputs)
        job = Job(subject.model_copy(update={"commands": commands}), (step,))
        for _ in range(1 if subject.timed else _TRIES):
            again: list[Trial] = []
            executor.run([job], again.append)
            if (again[0].exit, again[0].signal) == (failed.exit, failed.signal):
                return again[0]
        return None

    return trace
