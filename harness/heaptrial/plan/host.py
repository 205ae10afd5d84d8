"""Describes the machine, without naming it."""

import os
import platform
import re
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from heaptrial import __version__
from heaptrial.builder import compiler, debian
from heaptrial.builder.commands import tool_banner
from heaptrial.builder.system import glibc_version


class Machine(BaseModel):
    """One of several that share a run."""

    label: str
    kernel: str
    cpu: str
    cores: int
    memory_mib: int


class Image(BaseModel):
    name: str
    """Without the registry that it came from."""
    id: str
    packages: dict[str, str]


class Host(BaseModel):
    model_config = ConfigDict(extra="allow")

    glibc: str
    system: str
    kernel: str
    architecture: str
    cpu: str
    cores: int
    memory_mib: int
    compiler: str
    case_flags: str
    workload_flags: str
    heaptrial: str
    image: Image | None = None
    """Set for a run in a container."""
    machines: list[Machine] = Field(default_factory=list)
    """Set for merged shards and for a cluster."""

    def as_machine(self, label: str) -> Machine:
        return Machine(label=label, **self.model_dump(include=set(Machine.model_fields)))

    def spread_over(self, machines: list[Machine]) -> "Host":
        """Claims no more cores or memory than the smallest machine has."""
        hardware = {
            "kernel": ", ".join(sorted({machine.kernel for machine in machines})),
            "cpu": ", ".join(sorted({machine.cpu for machine in machines})),
            "cores": min(machine.cores for machine in machines),
            "memory_mib": min(machine.memory_mib for machine in machines),
        }
        return self.model_copy(update=hardware | {"machines": machines})


def _cpu_model() -> str:
    match = re.search(r"(?m)^model name\s*: (.*)$", Path("/proc/cpuinfo").read_text("utf-8"))
    return match[1] if match else platform.machine()


def describe_machine(label: str) -> Machine:
    return Machine(
        label=label,
        kernel=".".join(re.findall(r"\d+", platform.release())[:2]),
        cpu=_cpu_model(),
        cores=compiler.usable_cores(),
        memory_mib=os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20,
    )


def describe_host() -> Host:
    return Host(
        glibc=glibc_version(),
        system=debian.release().rpartition(" ")[0].strip(),
        architecture=platform.machine(),
        **describe_machine("").model_dump(exclude={"label"}),
        compiler=tool_banner(*compiler.compiler()),
        case_flags=" ".join(compiler.CASE_FLAGS),
        workload_flags=" ".join(compiler.WORKLOAD_FLAGS),
        heaptrial=__version__,
    )
