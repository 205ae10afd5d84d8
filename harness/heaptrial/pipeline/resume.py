"""Checks that the rest of a run would be measured as its first part was."""

from pathlib import Path

from heaptrial.builder.cache import has_content
from heaptrial.catalogue.settings import Settings
from heaptrial.errors import InputError
from heaptrial.model import Arm, Subject
from heaptrial.plan.contents import changed_files
from heaptrial.plan.host import Host
from heaptrial.plan.model import Plan
from heaptrial.store.manifest import Manifest

_SAME_SYSTEM = ("glibc", "architecture", "compiler")
_SAME_HARDWARE = ("cpu", "cores")
_SAME_ARM = {"sha256", "path", "env", "prefix", "toolchain", "target"}


def changed_libraries(arms: list[Arm]) -> list[str]:
    return [arm.name for arm in arms if arm.path and not has_content(Path(arm.path), arm.sha256)]


def _refusal(cause: str) -> InputError:
    return InputError(f"cannot resume: {cause}; start a new run in another folder")


def narrowed(settings: Settings, arms: list[Arm]) -> Settings:
    """The settings that plan these allocators and no others, from any working folder."""
    names = [None, *(arm.name for arm in arms)]
    env = [str(one) for one in settings.assignments if one.allocator in names]
    suites = [str(one) for one in settings.suite_choices if one.allocator in names]
    chosen = {"allocators": [arm.spec for arm in arms], "baseline": arms[0].name}
    return settings.model_copy(update=chosen | {"env": env, "suites": suites})


def check_repeated(stored: Settings, given: Settings) -> None:
    """A run is resumed with its own settings. Others may be repeated, but not changed."""
    before = stored.model_dump()
    for key, value in given.model_dump(exclude_defaults=True, exclude={"out"}).items():
        if value != before[key]:
            raise _refusal(f"the run began with {key} = {before[key]}, not {value}")


def resumed_settings(stored: Manifest, given: Settings) -> Settings:
    plan = stored.plan
    settings = stored.settings.model_copy(update={"seed": plan.seed})
    check_repeated(settings, given)
    present = [arm for arm in plan.arms if Path(arm.path).exists() and not stored.host.image]
    if changed := changed_libraries(present):
        raise _refusal(f"the library of {changed[0]} has changed since the run began")
    return narrowed(settings, plan.arms)


def _starts(subject: Subject) -> list[object]:
    commands = [c for build in (subject.commands, *subject.builds.values()) for c in build.values()]
    return [(command.argv, command.input, command.input_path) for command in commands]


def check_unchanged(stored: Manifest, plan: Plan, host: Host) -> None:
    """`plan` is what the stored settings give now."""
    for key in _SAME_SYSTEM + (() if stored.host.machines else _SAME_HARDWARE):
        if (before := getattr(stored.host, key)) != (now := getattr(host, key)):
            raise _refusal(f"the machine's {key} was {before}, and is now {now}")
    for old, new in zip(stored.plan.arms, plan.arms, strict=True):
        if old.model_dump(include=_SAME_ARM) != new.model_dump(include=_SAME_ARM):
            raise _refusal(f"the library of {old.name} has changed since the run began")
    if changed := changed_files(stored.fingerprints):
        raise _refusal(f"{changed[0]} has changed since the run began")
    current = {subject.name: subject for subject in plan.subjects}
    for subject in stored.plan.subjects:
        now = current.get(subject.name)
        if now is None or _starts(now) != _starts(subject):
            raise _refusal(f"{subject.name} has changed since the run began")
