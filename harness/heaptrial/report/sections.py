"""The one ordered list of a report's sections, which every format walks."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice, zip_longest

from heaptrial.judge.outcomes import NO_VERDICT
from heaptrial.kinds.registry import all_kinds
from heaptrial.protocol.sections import (
    Block,
    Charts,
    Depth,
    Entry,
    Interactive,
    Listing,
    Loss,
    Section,
    brief,
    in_full,
)
from heaptrial.report import notes
from heaptrial.report.ablation_table import ablation_charts, ablation_table, ablation_title
from heaptrial.report.leaders import leaders, prediction, ranking, real_bugs_stopped, shortlist
from heaptrial.report.scorecard import scorecard, with_versions
from heaptrial.report.tradeoff import MOST_WITH_BARS, tradeoff_charts
from heaptrial.summary.ablation import Ablation
from heaptrial.summary.model import Summary
from heaptrial.text import listed

_SIDE_BY_SIDE = 6
_NAMED_SUBJECTS = 8
_LOSS_RULE = (
    "Each is set against the best peer: a preloaded allocator, or one of its own sort, that the "
    "authors of the cases did not write. A share is listed where a paired comparison over the "
    "cases shows the gap, and a cost where the 95% intervals do not overlap and the gap is 5% or "
    "more. The widest gaps lead."
)


def _single_cases(summary: Summary, name: str) -> Iterator[Loss]:
    """An average can hide a hole, in the strongest allocator too."""
    never = {
        (row.suite, row.case)
        for row in summary.security
        if row.allocator == name and row.verdict not in NO_VERDICT and not row.stopped
    }
    always: dict[str, list[str]] = {}
    for row in summary.security:
        if (row.suite, row.case) in never and row.trials and row.stopped == row.trials:
            always.setdefault(row.allocator, []).append(row.case)
    if always:
        rival, cases = max(always.items(), key=lambda pair: len(pair[1]))
        text = f"never stopped {len(cases):,} that {rival} always did, such as {cases[0]}"
        yield Loss("single cases", text, len(cases))


def losses(summary: Summary) -> dict[str, list[Loss]]:
    """For each allocator that ran, with the groups taking turns so that the first few vary."""
    names = [allocator.name for allocator in summary.allocators if allocator.usable]
    found = {}
    for name in filter(summary.rivals_of, names):
        field = summary.among({name, *summary.rivals_of(name)})
        groups = [group for kind in all_kinds() for group in kind.losses(field, name)]
        groups[1:1] = [_single_cases(field, name)] if field.security else []
        # Where nothing was compared, "no loss" would praise them all.
        if widest_first := [sorted(group, key=lambda loss: -loss.gap) for group in groups]:
            found[name] = [loss for turn in zip_longest(*widest_first) for loss in turn if loss]
    return found


def _losses(summary: Summary) -> Section:
    entries = [
        Entry(name, [f"{loss.subject}: {loss.text}." for loss in own] or ["No loss was shown."])
        for name, own in losses(summary).items()
    ]
    title = "Where each allocator loses"
    return Section("losses", title, [Block(Listing(title, entries, "columns"))], _LOSS_RULE)


def not_measured(summary: Summary) -> Listing:
    alike: dict[tuple[str, str], list[str]] = {}
    for row in summary.failures:
        alike.setdefault((row.allocator, row.reason), []).append(row.subject)
    entries = [
        Entry(name, [f"{listed(subjects, _NAMED_SUBJECTS)}: {reason}"])
        for (name, reason), subjects in alike.items()
    ]
    entries += [Entry(row.subject, [row.reason]) for row in summary.omissions]
    return Listing("Not measured", entries)


def is_wide(summary: Summary) -> bool:
    """Its tables are too many, or in too many parts, to compare allocators without a scorecard."""
    scoring = sum(any(True for _ in kind.columns(summary)) for kind in all_kinds())
    return scoring > 1 or (scoring > 0 and len(summary.allocators) > _SIDE_BY_SIDE)


def _leading(summary: Summary) -> list[Block]:
    caveats = {allocator.name: allocator.caveat for allocator in summary.allocators}
    entries = [
        Entry(
            leader.title,
            [leader.text],
            leader.headline,
            " ".join(f"{name}: {caveats[name]}" for name in leader.named if caveats[name]),
        )
        for leader in leaders(summary)
    ]
    # Only real programs can bear a verdict on a screen that has no room for its conditions.
    since = Depth.TERMINAL if (ranked := ranking(summary)) or is_wide(summary) else Depth.COMMENT
    return [
        brief(real_bugs_stopped(summary)),
        Block(Listing("Verdict", entries, "headlines"), since),
        brief(prediction(summary)),
        Block(ranked),
        Block(shortlist(summary)),
    ]


def _answer(summary: Summary, has_verdict: bool) -> Section:
    """A gate has an answer and warnings of its own, which a ranking could seem to contradict."""
    warnings = Listing(
        "Warnings", [Entry("", [text]) for text in notes.warnings(summary)], "warnings"
    )
    caveats = Listing("Caveats", [Entry("", [text]) for text in notes.caveats(summary)], "caveats")
    how = (
        f"Up to {MOST_WITH_BARS} allocators have bars, which are 95% intervals. A filled point is "
        "worth weighing: no peer was shown to beat it."
    )
    blocks = [] if has_verdict else [brief(warnings), *_leading(summary)]
    if is_wide(summary):
        blocks += [Block(scorecard(summary, depth=Depth.TERMINAL), Depth.TERMINAL, Depth.TERMINAL)]
    blocks += [Block(scorecard(summary)), brief(caveats)]
    blocks.append(in_full(Charts(partial(tradeoff_charts, summary), how)))
    return Section("answer", "Scorecard", blocks, is_answer=True)


def sections_of(
    summary: Summary, ablation: Ablation | None = None, has_verdict: bool = False
) -> list[Section]:
    sections = []
    if ablation:
        blocks = [
            Block(ablation_table(ablation)),
            in_full(Charts(partial(ablation_charts, ablation))),
        ]
        sections.append(Section("ablation", ablation_title(ablation), blocks, is_answer=True))
    if not (ablation or has_verdict):
        kinds = [kind for kind in all_kinds() if kind.outcomes]
        stopped = [column for kind in kinds for column in islice(kind.columns(summary), 1)]
        sections += [s for kind in all_kinds() for s in kind.advice(summary, stopped)]
    gaps = "A workload that failed has no time, and a case whose control failed earns nothing."
    matrix = [Block(Interactive("matrix.html"), Depth.PAGE)] if summary.cases else []
    sections += [
        _answer(summary, has_verdict),
        Section("failures", "Not measured", [brief(not_measured(summary))], gaps, is_answer=True),
        *([] if has_verdict else [_losses(summary)]),
        Section("outcomes", "Outcomes, by family", matrix),
        *(section for kind in all_kinds() for section in kind.sections(summary)),
    ]
    return [
        replace(section, blocks=[with_versions(block, summary) for block in section.blocks])
        for section in sections
    ]
