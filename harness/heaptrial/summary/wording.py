"""Turns a Problem into the sentence that the summary, the gate and the reports show."""

from string import Formatter
from typing import Any

from heaptrial.model import Printed, Problem
from heaptrial.text import counted, one_line, program_output, signal_name


class _Wording(Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, Problem):
            return sentence(value)
        if isinstance(value, Printed):
            return one_line(program_output(value))
        if format_spec == "signal":
            return signal_name(value)
        if format_spec.isalpha() and format_spec.endswith("s"):
            return counted(value, format_spec[:-1])
        return format(value, format_spec)


def sentence(problem: Problem | None) -> str:
    return _Wording().format(problem.cause.value, *problem.details) if problem else ""
