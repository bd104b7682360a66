"""What a system call costs under glim and strace, and what other processes pay."""

import os
import re
import signal
import subprocess
import time
import uuid
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Iterator

from .lab import Lab
from .ours import Untraced
from .process import Failure, Run, observe
from .programs import Program, outcome
from .report import Target, at_most, excess, megabytes, number, over, print_table, ratio, times
from .tool import Job, Tool, count_lines

# With the default --calls, an untraced run then lasts long enough to time.
MORE_CALLS = 5
# The differences are smaller than a shared machine's drift, so the least of many runs counts.
MORE_REPEATS = 5
LEAST_RATE = 500_000
PODS = 16
WRITE = b', "x", 1)'


class GlimSyscalls(Tool):
    name = "glim syscalls"
    records = "strace's lines"

    def __init__(self, glim: Path) -> None:
        self.executable = str(glim)

    def command(self, job: Job) -> list[str]:
        return [self.executable, "syscalls", "-o", str(job.output), "--", *job.program.command(job.calls)]

    def recorded(self, job: Job, run: Run) -> int:
        return count_lines(job.output, WRITE) + count_lines(job.output, b"getppid()")


class Strace(GlimSyscalls):
    name = "strace"
    slowness = 50

    def __init__(self) -> None:
        self.executable = "strace"

    def command(self, job: Job) -> list[str]:
        return [self.executable, "-o", str(job.output), *job.program.command(job.calls)]


class GlimFlight(Tool):
    name = "glim flight"
    records = "the latest calls"

    def __init__(self, glim: Path) -> None:
        self.executable = str(glim)

    def command(self, job: Job) -> list[str]:
        registry = f"GLIM_RUN_DIR={job.output}"
        return ["env", registry, self.executable, "flight", "run", "--", *job.program.command(job.calls)]


def run(lab: Lab) -> list[Target]:
    """Cost per system call, beside strace: in the target, and in other processes."""
    program, calls = replace(lab.c_program, arguments=("syscall",)), lab.calls * MORE_CALLS
    bare, ours, flight, strace = Untraced(), GlimSyscalls(lab.glim), GlimFlight(lab.glim), Strace()
    lab = replace(lab, repeats=lab.repeats * MORE_REPEATS)
    results = lab.compare([bare, flight, ours, strace], program, calls)
    costs = {
        tool: min((each.ns_per_call for each in series.samples), default=None)
        for tool, series in results.items()
    }
    added = {tool: excess(cost, costs[bare]) for tool, cost in costs.items()}
    rows = [
        [tool.name, tool.records, number(costs[tool]), number(added[tool]), number(series.lost)]
        for tool, series in results.items()
    ]
    title = f"getppid and write: {calls:,} calls, least of {lab.repeats}"
    print_table(title, ["Tool", "Records", "ns per call", "Added", "Lost"], rows, labels=2)
    _show_outsiders(lab, program, calls)
    return [
        over("Added cost, strace / glim syscalls", ratio(added[strace], added[ours]), 40, times),
        over("glim syscalls, calls a second", ratio(1e9, costs[ours]), LEAST_RATE, number),
        at_most("glim syscalls, calls lost", results[ours].lost, 0, number),
        at_most("glim flight / the bare call", ratio(costs[flight], costs[bare]), 3, times),
        _flat_memory(lab, program, calls),
    ]


@contextmanager
def _recording(lab: Lab, directory: Path, *target: str) -> Iterator[int]:
    """Yields the pid of a flight recorder."""
    log = directory / "recorder"
    with log.open("w") as messages, subprocess.Popen(
        [str(lab.glim), "flight", "run", "--dump-dir", str(directory), *target],
        stdin=subprocess.DEVNULL,
        stderr=messages,
        env={**os.environ, "GLIM_RUN_DIR": str(directory / "registry")},
    ) as recorder:
        try:
            while "glim: recording" not in log.read_text():
                if recorder.poll() is not None:
                    raise Failure(log.read_text().strip())
                time.sleep(0.01)
            yield recorder.pid
        finally:
            recorder.send_signal(signal.SIGTERM)


def _memory_of(pid: int) -> int:
    """Resident, and that of its BPF maps in the kernel."""
    resident = re.findall(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    maps = [re.findall(r"memlock:\s+(\d+)", fd.read_text()) for fd in Path(f"/proc/{pid}/fdinfo").iterdir()]
    return int(resident[0]) * 1024 + sum(int(size) for found in maps for size in found)


def _flat_memory(lab: Lab, program: Program, calls: int) -> Target:
    sizes = []
    with lab.scratch() as directory, _recording(lab, directory, "--exe", str(program.path)) as recorder:
        for more in (calls, 9 * calls):
            observe(program.command(more), directory)
            sizes.append(_memory_of(recorder))
    header = [f"After {calls:,} calls", f"After {10 * calls:,}"]
    print_table(
        "The flight recorder's memory, with its maps", header, [list(map(megabytes, sizes))], labels=0
    )
    return at_most("glim flight, memory over 10x the calls", sizes[1] / sizes[0], 1.05, times)


@contextmanager
def _empty_cgroup() -> Iterator[Path]:
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    top = next((Path(words[1]) for words in mounts if words[2] == "cgroup2"), None)
    if not top:
        raise Failure("no version 2 cgroups are mounted")
    (top / f"glim-bench-{os.getpid()}").mkdir()
    try:
        yield top / f"glim-bench-{os.getpid()}"
    finally:
        (top / f"glim-bench-{os.getpid()}").rmdir()


@contextmanager
def _empty_pod(parent: Path) -> Iterator[list[str]]:
    """Yields its target."""
    uid = uuid.uuid4()
    (parent / f"pod{uid}").mkdir()
    try:
        yield ["--pod", str(uid)]
    finally:
        (parent / f"pod{uid}").rmdir()


def _show_outsiders(lab: Lab, program: Program, calls: int) -> None:
    """The workload runs outside a target that is idle."""
    with lab.scratch() as directory, _empty_cgroup() as cgroup, ExitStack() as folders:
        pods = [folders.enter_context(_empty_pod(cgroup)) for _ in range(PODS)]
        targets: dict[str, list[list[str]]] = {
            "none": [],
            "a process": [["-p", str(os.getpid())]],
            "a cgroup": [["--cgroup", str(cgroup)]],
            "a pod": pods[:1],
            f"{PODS} pods, a recorder each": pods,
        }
        costs: dict[str, list[float]] = {name: [] for name in targets}
        for _ in range(lab.repeats):
            for name, recorded in targets.items():
                with ExitStack() as recorders:
                    for target in recorded:
                        recorders.enter_context(_recording(lab, directory, *target))
                    costs[name].append(outcome(observe(program.command(calls), directory)).ns_per_call)
    least = {name: min(runs) for name, runs in costs.items()}
    rows = [[name, number(cost), number(cost - least["none"])] for name, cost in least.items()]
    title = f"A process outside the target, least of {lab.repeats}"
    print_table(title, ["The recorder's target", "ns per call", "More by"], rows)
