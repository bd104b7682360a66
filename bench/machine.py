"""The configuration that a set of figures belongs to."""

import os
import platform
import re
from pathlib import Path

from .lab import Lab
from .process import Failure, output_of
from .report import print_table


def _cpu(key: str) -> str:
    match = re.search(rf"^{key}\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return match[1] if match else "unknown"


def in_vm() -> bool:
    return "hypervisor" in _cpu("flags").split()


def _version(command: list[str]) -> str:
    try:
        version = re.search(r"\d+(\.\d+)+", output_of(command))
    except Failure:
        return "absent"
    return version[0] if version else "unknown"


def describe(lab: Lab) -> None:
    cpus = len(os.sched_getaffinity(0))
    rows = [
        ["CPU", f"{cpus} x {_cpu('model name')}, {'virtual' if in_vm() else 'bare metal'}"],
        ["Linux", platform.release()],
        ["Load at the start", f"{os.getloadavg()[0]:.2f}"],
        ["glim", _version([str(lab.glim), "--version"])],
        ["Go", _version([lab.go, "version"])],
        ["gcc", _version(["gcc", "-dumpfullversion"])],
        ["bpftrace", _version(["bpftrace", "--version"])],
        ["Delve", _version(["dlv", "version"])],
        ["gdb", _version(["gdb", "--version"])],
        ["uftrace", _version(["uftrace", "--version"])],
    ]
    print_table("Machine", ["Part", "Value"], rows, labels=2)
