"""Checks a workload's output against the baseline's, so that a wrong answer is never a fast one."""

import re

from heaptrial.model import Facts, Problem
from heaptrial.model.causes import Untimed

METRIC_LINE = re.compile(r"(?m)^heaptrial-metric .*\n?")


def output_text(output: Facts) -> str:
    """As the user's patterns expect it. It is stored with one code point for each byte."""
    return output.stdout.encode("latin-1", "replace").decode("utf-8", "surrogateescape")


def answer_of(output: Facts, rule: bool | str) -> object:
    """What two runs must agree on: a pattern's matches, or all output but the metric lines."""
    if isinstance(rule, str):
        return re.findall(rule, output_text(output), re.MULTILINE)
    if output.is_cut_short:
        return output.stdout_bytes, output.stdout_hash
    return METRIC_LINE.sub("", output.stdout)


def why_no_answer(output: Facts, rule: bool | str) -> Problem | None:
    """A check that sees part of the output, or none of it, would pass anything."""
    if isinstance(rule, str) and output.is_cut_short:
        return Untimed.OUTPUT_CUT_SHORT(output.stdout_bytes)
    if isinstance(rule, str) and not answer_of(output, rule):
        return Untimed.NO_ANSWER()
    return None
