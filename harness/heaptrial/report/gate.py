"""The verdict for a terminal, a job summary, a test report and GitHub's annotations."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from heaptrial.gate.model import Check, Verdict
from heaptrial.report.escaping import markdown_code, markdown_text
from heaptrial.report.junit import Status, Test, junit_xml
from heaptrial.report.markdown import headed, markdown_table
from heaptrial.report.tables.model import Cell, Row, Table
from heaptrial.statistics.decisions import Answer
from heaptrial.store.folder import write_whole
from heaptrial.text import counted, one_line, printable

SHOWN_OF_EACH_RULE = 10
# GitHub shows ten annotations of each level for a step, and drops the rest.
MAX_ANNOTATIONS = 10

_WORDS = {Answer.PASS: "passed", Answer.FAIL: "failed", Answer.UNDECIDED: "cannot decide"}
_STATES = {"pass": "passed", "fail": "failed", "undecided": "undecided", "excepted": "excepted"}
_LABELS = {Answer.FAIL: "FAIL", Answer.UNDECIDED: "UNDECIDED"}


def headline(verdict: Verdict) -> str:
    return f"Gate {_WORDS[verdict.answer]}: {verdict.candidate} against {verdict.baseline}"


def _totals(verdict: Verdict) -> str:
    total = sum(verdict.tallies().values(), Counter())
    counts = ", ".join(
        f"{total[state]:,} {word}" for state, word in _STATES.items() if total[state]
    )
    return (
        f"{counted(len(verdict.checks), 'check')} on {counted(verdict.trials, 'trial')}: {counts}"
    )


def _worth_listing(verdict: Verdict, answer: Answer) -> list[Check]:
    """A failed gate stops early, and the checks that it leaves in doubt would bury the causes."""
    checks = verdict.answered(answer)
    if answer is Answer.UNDECIDED and verdict.answer is Answer.FAIL:
        return [check for check in checks if not check.wants]
    return checks


def _ranked(checks: list[Check]) -> Iterator[tuple[int, Check]]:
    """Each with its place among those of its rule, so that no rule hides another."""
    seen: Counter[str] = Counter()
    for check in checks:
        seen[check.rule] += 1
        yield seen[check.rule], check


def _some(checks: list[Check]) -> tuple[list[Check], list[str]]:
    """The first few of each rule, and a line for the rest."""
    shown = [check for place, check in _ranked(checks) if place <= SHOWN_OF_EACH_RULE]
    rest = Counter(check.rule for check in checks) - Counter(check.rule for check in shown)
    return shown, [f"and {count:,} more under {rule}, in gate.json" for rule, count in rest.items()]


def _remarks(verdict: Verdict) -> Iterator[str]:
    for (rule, reason), count in Counter((c.rule, c.excepted) for c in verdict.excepted).items():
        yield f"excepted: {counted(count, 'check')} of {rule}: {reason}"
    yield from (f"note: {notice}" for notice in verdict.notices)
    yield from (f"warning: {warning.message}; {warning.remedy}" for warning in verdict.warnings)


def _passed_costs(verdict: Verdict) -> list[Check]:
    return [check for check in verdict.answered(Answer.PASS) if check.rule in ("time", "budget")]


def check_lines(check: Check) -> list[str]:
    """The rule, the evidence and the commands."""
    commands = {"repeat": check.repeat, "explain": check.explain}
    return [
        f"{_LABELS[check.answer]} {check.rule}: {one_line(check.name)}",
        f"  {one_line(check.evidence, 600)}",
        *(f"  {word}: {_flat(command)}" for word, command in commands.items() if command),
    ]


def _flat(command: str) -> str:
    return printable(command).replace("\n", "\\n")


def render_text(verdict: Verdict) -> str:
    """The answer comes last, where a log is read first."""
    lines = []
    for answer in (Answer.UNDECIDED, Answer.FAIL):
        shown, rest = _some(_worth_listing(verdict, answer))
        lines += [line for check in shown for line in (*check_lines(check), "")]
        lines += [*rest, ""] if rest else []
    lines += [
        one_line(f"pass {c.rule}: {c.name}: {c.evidence}", 600) for c in _passed_costs(verdict)
    ]
    lines += [one_line(remark, 600) for remark in _remarks(verdict)]
    return "\n".join([*lines, _totals(verdict), headline(verdict)]) + "\n"


def _markdown_item(check: Check) -> str:
    item = f"- **{check.rule}** {markdown_code(check.name)}: {markdown_text(check.evidence)}"
    return item + (f"\n  - repeat: {markdown_code(check.repeat)}" if check.repeat else "")


def _markdown_list(checks: list[Check]) -> str:
    shown, rest = _some(checks)
    return "\n".join([*map(_markdown_item, shown), *(f"- {line}" for line in rest)])


def render_markdown(verdict: Verdict) -> str:
    rows = [
        Row(rule, [Cell(str(tally[state] or "")) for state in _STATES])
        for rule, tally in verdict.tallies().items()
    ]
    sections = {
        "Failed": _markdown_list(verdict.answered(Answer.FAIL)),
        "Undecided": _markdown_list(_worth_listing(verdict, Answer.UNDECIDED)),
        "Costs within their limits": _markdown_list(_passed_costs(verdict)),
        "Checks": markdown_table(Table("Checks", "rule", list(_STATES.values()), rows)),
    }
    blocks = [headed(title, block, level=3) for title, block in sections.items()]
    remarks = map(markdown_text, _remarks(verdict))
    return headed(headline(verdict), f"{_totals(verdict)}.", *blocks, *remarks) + "\n"


def _test(check: Check) -> Test:
    names = ("heaptrial gate", f"gate.{check.rule}", check.name)
    if check.excepted:
        return Test(*names, "skipped", f"known exception: {check.excepted}")
    if check.answer is Answer.PASS:
        return Test(*names, "passed")
    # Not `skipped`: readers show that as green, and an undecided check is no pass.
    status: Status = "failure" if check.answer is Answer.FAIL else "error"
    return Test(*names, status, check.evidence, "\n".join(check_lines(check)), check.rule)


def render_junit(verdict: Verdict) -> str:
    return junit_xml(list(map(_test, verdict.checks)))


def _annotation(level: str, title: str, message: str) -> str:
    def data(text: str) -> str:
        return printable(text).replace("%", "%25").replace("\n", "%0A")

    return (
        f"::{level} title={data(title).replace(':', '%3A').replace(',', '%2C')}::{data(message)}\n"
    )


def render_annotations(verdict: Verdict) -> str:
    lines = []
    for level, answer in (("error", Answer.FAIL), ("warning", Answer.UNDECIDED)):
        ranked = _ranked(_worth_listing(verdict, answer))
        for _, check in sorted(ranked, key=lambda pair: pair[0])[:MAX_ANNOTATIONS]:
            title, *rest = check_lines(check)
            lines.append(_annotation(level, title, "\n".join(map(str.strip, rest))))
    lines += [_annotation("notice", "heaptrial", n) for n in verdict.notices[:MAX_ANNOTATIONS]]
    return "".join(lines)


def write_verdict(folder: Path, verdict: Verdict) -> None:
    write_whole(folder / "gate.json", verdict.as_json())
    write_whole(folder / "gate.md", render_markdown(verdict))
    write_whole(folder / "gate.xml", render_junit(verdict))
    write_whole(folder / "gate-annotations.txt", render_annotations(verdict))
