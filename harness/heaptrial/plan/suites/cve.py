"""Models of public, long-fixed heap bugs, and an opt-in suite that runs the real releases."""

from heaptrial.builder.compiler import compile_cases
from heaptrial.builder.conda import fetch_conda_package
from heaptrial.builder.targets import building_for
from heaptrial.catalogue.cases import Case, ReleaseHeader, declarations
from heaptrial.errors import UnavailableError
from heaptrial.model import Subject
from heaptrial.plan.suite import Request, Suite
from heaptrial.plan.suites.own import case_subject, shipped_cases

RELEASES = "cve-releases"


def _release_cases() -> list[tuple[Case, ReleaseHeader]]:
    return [
        (Case(source, header, RELEASES, source.stem, size=None, amount=0), header)
        for source, header in declarations(ReleaseHeader, RELEASES).items()
    ]


def _libraries(header: ReleaseHeader) -> dict[str, str]:
    pins = {"HEAPTRIAL_AFFECTED": header.affected, "HEAPTRIAL_FIXED": header.fixed}
    return {name: str(fetch_conda_package(pin) / header.library) for name, pin in pins.items()}


def _release_subjects(request: Request) -> list[Subject]:
    subjects = []
    for case, header in (pair for pair in _release_cases() if request.wants(pair[0].id)):
        try:
            libraries = _libraries(header)
        except UnavailableError as error:
            raise error.about(f"the suite {RELEASES}") from None
        # The bug is in the release, which no arm's compiler built.
        with building_for(request.settings.target):
            subject = case_subject(request, case, compile_cases([case.source])[case.source])
        for command in subject.commands.values():
            command.env |= libraries
            command.files += libraries.values()
        pins = header.model_dump(include={"affected", "fixed"})
        subject.details = subject.details.model_copy(update=pins)
        subjects.append(subject)
    return subjects


SUITES = [
    shipped_cases("cve", "Models of public, long-fixed heap bugs.", order=30),
    Suite(
        RELEASES,
        "Such bugs in the real releases, fetched from conda-forge. Runs only when named.",
        _release_subjects,
        lambda: {case.id: header.summary for case, header in _release_cases()},
        order=31,
    ),
]
