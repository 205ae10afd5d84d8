"""Fills in the fields that the first release of format 1 did not store."""

from collections.abc import Iterable
from pathlib import Path

from heaptrial.plan.model import Plan, reference_arm


def _absolute(words: Iterable[str | None]) -> list[str]:
    return [word for word in dict.fromkeys(words) if word and word.startswith("/")]


def migrate(plan: Plan) -> None:
    for arm in plan.arms:
        if "files" not in arm.model_fields_set:
            arm.files = _absolute([arm.path, *arm.prefix, *arm.env.values()])
    for subject in plan.subjects:
        for command in subject.commands.values():
            if "files" not in command.model_fields_set:
                words = [*command.argv, *command.env.values(), command.folder, command.input_path]
                command.files = _absolute(words)
            if library := command.env.pop("HEAPTRIAL_REFERENCE", None):
                subject.reference = reference_arm(Path(library) if "/" in library else None)
