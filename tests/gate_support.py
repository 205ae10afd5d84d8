"""Helpers for tests of the gate and the statistics."""

import importlib.util
import textwrap
from pathlib import Path
from unittest import mock

from heaptrial import api
from support import REPOSITORY, small_allocator
from workload_support import FOLDER, declare, shell

DOUBLE_FREE = "double-free/immediate/64"
MINE = f"mine={FOLDER}"


def load_script(name):
    spec = importlib.util.spec_from_file_location(name, REPOSITORY / f"scripts/{name}.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def tunable():
    return small_allocator("tunable")


def policy_file(text):
    Path("policy.toml").write_text("format = 1\n" + textwrap.dedent(text))
    return "policy.toml"


def gate(baseline, candidate=None, policy=None, **settings):
    """A real gate, without the time that charts take."""
    with mock.patch("heaptrial.pipeline.run.write_reports"):
        policy = policy_file(policy) if isinstance(policy, str) else policy
        return api.gate(baseline, candidate or baseline, policy=policy, **settings)


def unmet(gated):
    """The answer of each check that counts and did not pass, by its rule and subject."""
    return {
        (check.rule, check.subject): check.answer
        for check in gated.verdict.checks
        if check.answer != "pass" and not check.excepted
    }


def check_for(gated, rule):
    (check,) = (check for check in gated.verdict.checks if check.rule == rule)
    return check


def declare_cost(name="job", figure="${COST:-100}", before="", metric="latency_ns"):
    """A workload that reports whatever the shell makes of `figure`, so that no clock is read."""
    script = f"{before or ':'}; echo heaptrial-metric {metric} {figure}"
    declare(f'command = {shell(script)}\nmetric = "{metric}"', name)


def declare_noisy_cost(name, spread):
    """Each run reports the next of a fixed series, between 1000 and 1000 + spread."""
    counter = Path(f"{name}.count").absolute()
    counter.write_text("1")
    step = f'read n <"{counter}"; n=$((n * 75 % 65537)); echo $n >"{counter}"'
    declare_cost(name, f"$((1000 + n % {spread}))", step)
