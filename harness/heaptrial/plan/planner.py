"""Turns settings into a plan, building what the plan needs."""

import secrets
from collections import Counter
from pathlib import Path

from heaptrial.builder.allocators import build_allocator
from heaptrial.builder.compiler import side_by_side
from heaptrial.builder.targets import building_for
from heaptrial.builder.traces import own_weights
from heaptrial.catalogue.choices import SuiteChoice
from heaptrial.catalogue.environment import variables_by_arm, warn_of_dropped_tuning
from heaptrial.catalogue.names import NAME_RULE, is_name
from heaptrial.catalogue.settings import Settings
from heaptrial.catalogue.specs import Allocator, default_names, is_shipped, resolve_all
from heaptrial.errors import BuildError, InputError, UnavailableError
from heaptrial.kinds.registry import all_suites, known_suites
from heaptrial.model import Arm, Role, Subject
from heaptrial.model.arm import COUNTERS_KEPT_BYTES
from heaptrial.model.plan import STANDARD_WEIGHTS, Omission, Plan
from heaptrial.plan.builds import add_own_builds, check_own_folders, emulable
from heaptrial.progress import Progress
from heaptrial.protocol.suites import Request, Suite, matches
from heaptrial.text import suggestion


def keep_counters(arms: list[Arm], subjects: list[Subject]) -> None:
    if not any(arm.counters for arm in arms):
        return
    for subject in subjects:
        for commands in (subject.commands, *subject.builds.values()) if subject.timed else ():
            commands[Role.RUN].keep_bytes = COUNTERS_KEPT_BYTES


# A run holds its trials in memory, at about a kilobyte each.
MAX_TRIALS = 10_000_000


def _suite_of_verb(settings: Settings) -> Suite | None:
    return next((s for s in all_suites() if s.chosen_by and s.chosen_by(settings)), None)


def _check_preloaded(suite: Suite, arms: list[Arm]) -> None:
    for arm in arms:
        if suite.needs_preload and (arm.toolchain or arm.target):
            raise InputError(
                f"{arm.name} needs programs built for it, and the {suite.name} runs only under a "
                "library that this machine preloads"
            )


def _request(choice: SuiteChoice, settings: Settings, progress: Progress) -> Request:
    name, folder = choice.name, choice.folder
    suite = known_suites().get(name)
    if choice.place is None:
        if suite is None:
            raise InputError(f"unknown suite '{name}'{suggestion(name, known_suites())}")
        if suite.takes_a_file:
            raise InputError(f"the suite {name} runs your own files: use --suite {name}=PATH")
        if suite.contents is None:
            raise InputError(f"the suite {name} runs your own built copy: use --suite {name}=DIR")
        return Request(name, None, settings, progress)
    if not is_name(name):
        raise InputError(f"'{name}' cannot name a suite: expected {NAME_RULE}")
    if suite is not None and suite.contents is not None:
        raise InputError(
            f"{name} is a shipped suite: give your folder another name, as in my-{name}"
        )
    if folder is not None and suite is not None and suite.takes_a_file:
        return Request(name, folder.absolute(), settings, progress)
    if folder is None or not folder.is_dir():
        raise InputError(f"--suite {choice}: '{choice.place}' is not a folder")
    return Request(name, folder.absolute(), settings, progress)


def usual_suites(settings: Settings) -> list[str]:
    """Those that run whole when none is named."""
    # With --only, every shipped suite is searched: the user has said exactly what they want.
    return [
        name
        for name, suite in known_suites().items()
        if settings.profile in suite.profiles or (settings.only and suite.profiles)
    ]


def suite_requests(settings: Settings, progress: Progress) -> list[Request]:
    if settings.profile == "quick" and not (settings.suites or settings.only):
        return [
            Request(name, None, settings, progress, is_bare=True, part=suite.quick_part)
            for name, suite in known_suites().items()
            if "quick" in suite.profiles or suite.quick_part
            if suite.is_in_bare_run or settings.soak
        ]
    usual = [SuiteChoice(name) for name in usual_suites(settings)]
    shared = [choice for choice in settings.suite_choices if choice.allocator is None]
    requests = [_request(choice, settings, progress) for choice in shared or usual]
    for name, count in Counter(request.suite for request in requests).items():
        if count > 1:
            raise InputError(f"the suite {name} is given twice, with different folders")
    return requests


def _users(subjects: list[Subject]) -> list[Subject]:
    return [subject.model_copy(update={"is_users": True}) for subject in subjects]


def _subjects_of(request: Request) -> list[Subject]:
    if suite := known_suites().get(request.suite):
        return suite.subjects(request)
    readers = (suite for suite in all_suites() if suite.reads_own_folders)
    subjects = [subject for suite in readers for subject in suite.subjects(request)]
    if not request.offered:
        raise InputError(
            f"{request.folder}: holds no case or check (a source that opens with '/* heaptrial') "
            "and no workload (a .toml file); if it is another project's suite, name it as one of "
            + ", ".join(name for name, suite in known_suites().items() if suite.contents is None)
        )
    return _users(subjects)


def contents_of(choice: SuiteChoice) -> dict[str, str]:
    """Each id with its summary. Nothing is built."""
    request = _request(choice, Settings(), Progress())
    request.is_listing = True
    suite = known_suites().get(choice.name)
    if suite and suite.contents and request.folder is None:
        return suite.contents()
    _subjects_of(request)
    return request.offered


def _check_selection(requests: list[Request], only: list[str]) -> None:
    offered = [(request.suite, name) for request in requests for name in request.offered]
    for pattern in only:
        if not any(matches(pattern, suite, name) for suite, name in offered):
            parts = pattern.strip("/").count("/") + 1
            known = {"/".join(name.split("/")[:parts]) for _, name in offered}
            raise InputError(f"--only '{pattern}' matches nothing{suggestion(pattern, known)}")


def plan_subjects(settings: Settings, progress: Progress) -> tuple[list[Subject], list[Omission]]:
    if suite := _suite_of_verb(settings):
        request = Request(suite.name, None, settings, progress)
        subjects = suite.subjects(request)
        return _users(subjects) if settings.command else subjects, request.omissions
    requests = suite_requests(settings, progress)
    subjects = [subject for request in requests for subject in _subjects_of(request)]
    _check_selection(requests, settings.only)
    for name, count in Counter(subject.name for subject in subjects).items():
        if name.encode("utf-8", "replace").decode() != name:
            raise InputError(f"{name}: an id must be UTF-8 text, so rename its file")
        if count > 1:
            raise InputError(f"two declarations share the id {name}: rename one")
    omissions = [omission for request in requests for omission in request.omissions]
    if settings.target:
        subjects, unfit = emulable(subjects, settings.target)
        omissions += unfit
    if not subjects:
        reasons = "".join(f"; {o.subject}: {o.reason}" for o in omissions[:3])
        raise UnavailableError(f"nothing selected can run here{reasons}")
    if settings.soak and not any(subject.details.soak_s for subject in subjects):
        progress.warn("--soak has no effect: no soak, server or trace is selected")
    return subjects, omissions


def _build_arms(
    allocators: list[Allocator], are_named: bool, progress: Progress
) -> tuple[list[Arm], list[Omission]]:
    def built(allocator: Allocator) -> Arm | Omission:
        try:
            return build_allocator(allocator, progress)
        except (UnavailableError, BuildError) as error:
            if are_named or allocator is allocators[0]:
                raise error.about(allocator.name) from None
            progress.warn(f"{allocator.name} is unavailable: {error}")
            reason = error.cause if isinstance(error, BuildError) else error
            return Omission(subject=allocator.name, reason=f"unavailable: {reason}")

    # The default ones mostly wait for downloads. A user's own builds may share files, or prompt.
    are_ours = not are_named and all(is_shipped(allocator.spec) for allocator in allocators)
    made = side_by_side(built, allocators) if are_ours else list(map(built, allocators))
    return [a for a in made if isinstance(a, Arm)], [o for o in made if isinstance(o, Omission)]


def _check_size(subjects: list[Subject], allocators: int) -> None:
    trials = allocators * sum(sum(subject.repeats.values()) for subject in subjects)
    if trials > MAX_TRIALS:
        raise InputError(
            f"this run would have {trials:,} trials, and the limit is {MAX_TRIALS:,}: "
            "lower --trials, or narrow the run with --only"
        )


def make_plan(settings: Settings, progress: Progress) -> Plan:
    allocators = resolve_all(settings.allocators or default_names(), settings.baseline)
    variables = variables_by_arm(settings.assignments, [allocator.name for allocator in allocators])
    counters = {allocator.name: allocator.recipe.readings() for allocator in allocators}
    weights, unweighed = STANDARD_WEIGHTS, list[Omission]()
    if settings.weights:
        weights, unweighed = own_weights(Path(settings.weights), settings.accept_partial)
    choices = settings.suite_choices
    check_own_folders(choices, [allocator.name for allocator in allocators])
    with building_for(settings.target):
        subjects, left_out = plan_subjects(settings, progress)
        _check_size(subjects, len(allocators))
        arms, unavailable = _build_arms(allocators, bool(settings.allocators), progress)
    if suite := _suite_of_verb(settings):
        _check_preloaded(suite, arms)
    else:
        add_own_builds(subjects, arms, suite_requests(settings, progress), _subjects_of, choices)
    for arm in arms:
        arm.env |= variables[arm.name]
        arm.counters = counters[arm.name]
    keep_counters(arms, subjects)
    warn_of_dropped_tuning(arms, progress)
    seed = secrets.randbits(31) if settings.seed is None else settings.seed
    omissions = unavailable + left_out + unweighed
    return Plan(seed=seed, arms=arms, subjects=subjects, omissions=omissions, weights=weights)
