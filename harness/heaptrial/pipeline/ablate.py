"""One run of a recipe's full build beside a build without each of its switches."""

from heaptrial.catalogue.settings import Settings
from heaptrial.catalogue.specs import ablation_specs, resolve
from heaptrial.pipeline.run import Finished, run_at
from heaptrial.pipeline.site import Site
from heaptrial.summary.ablation import Ablation, ablation_of

USUAL_SUITES = ["probes", "techniques", "cve", "stress"]
# With a quick run's five, only a fall from always to never could be shown.
QUICK_TRIALS = 10


def ablate(spec: str, given: Settings, site: Site, resume: bool) -> tuple[Finished, Ablation]:
    full = resolve(spec)
    arms = {"allocators": [full.spec, *ablation_specs(full).values()], "baseline": full.name}
    usual = Settings(suites=USUAL_SUITES, trials=QUICK_TRIALS if given.profile == "quick" else None)
    settings = (Settings() if resume else usual).overridden(
        **given.model_dump(exclude_defaults=True), **arms
    )
    finished = run_at(site, settings, resume)
    return finished, ablation_of(finished.summary, full.recipe)
