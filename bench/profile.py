"""What a profile costs its target, beside perf.

A run's length varies by far more than 1% on a shared machine. So the workload adds up the short gaps in its
own reading of the clock, which is where interrupts go. One copy of it runs under each profiler and one under
none. They take turns on one CPU, 50 ms each, and are compared turn by turn. That resolves a tenth or two of
a percent, but does not see the caches that an interrupt leaves colder.
"""

import shutil
import statistics
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from .lab import Lab
from .process import Failure, observe, output_of
from .programs import SOURCES
from .report import Target, number, print_table, under, unit

BARE, GLIM, PERF = "nothing", "glim profile", "perf record --call-graph dwarf"
USUAL_KB, DEEP_KB = 4, 64
TURNS_PER_REPEAT = 40
WARM_UP_TURNS = 10
ROUND_TRIPS = 10_000

share = unit("{:.3%}")


@dataclass(frozen=True)
class Difference:
    median: float
    margin: float  # half the width of the median's 99% confidence interval


def _difference(these: list[float], those: list[float]) -> Difference:
    each = sorted(this - that for this, that in zip(these, those))
    low = max(int(len(each) / 2 - 1.29 * len(each) ** 0.5), 0)
    return Difference(statistics.median(each), (each[-1 - low] - each[low]) / 2)


def _take_turn(name: str, process: "subprocess.Popen[bytes]") -> float:
    assert process.stdin and process.stdout
    try:
        process.stdin.write(b"\n")
        return float(process.stdout.readline())
    except (BrokenPipeError, ValueError) as error:
        raise Failure(f"the workload ended early under {name}") from error


def _take_turns(lab: Lab, tools: dict[str, list[str]], workload: list[str]) -> dict[str, list[float]]:
    shares: dict[str, list[float]] = {name: [] for name in tools}
    with lab.scratch() as directory:
        with ExitStack() as stack:
            pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
            running = {
                name: stack.enter_context(
                    subprocess.Popen(
                        [*tool, *workload], 0, stdin=pipe, stdout=pipe, stderr=quiet, cwd=directory
                    )
                )
                for name, tool in tools.items()
            }
            for _ in range(WARM_UP_TURNS + lab.repeats * TURNS_PER_REPEAT):
                for name, process in running.items():
                    shares[name].append(_take_turn(name, process))
        if b'"fn":"spin"' not in (directory / "glim.jsonl").read_bytes():
            raise Failure("glim profile recorded nothing")
    return {name: turns[WARM_UP_TURNS:] for name, turns in shares.items()}


def _sampling(lab: Lab, program: Path, tools: dict[str, list[str]], kilobytes: int) -> list[Target]:
    shares = _take_turns(lab, tools, [str(program), "spin", str(kilobytes)])
    added = {name: _difference(turns, shares[BARE]) for name, turns in shares.items()}
    rows = [
        [name, share(statistics.median(turns)), share(added[name].median), share(added[name].margin)]
        for name, turns in shares.items()
    ]
    title = f"Time taken from a thread at 99 Hz, with {kilobytes} KB of stack, median of {len(shares[BARE])}"
    print_table(title, ["Profiler", "Taken", "Added", "Give or take"], rows)
    targets = [under(f"Profile at 99 Hz, {kilobytes} KB of stack", added[GLIM].median, 0.01, share)]
    if kilobytes == USUAL_KB and PERF in shares:  # perf copies only 8 KB, so beyond that it does less
        more = _difference(shares[GLIM], shares[PERF])
        goal = f"0, give or take {share(more.margin)}"
        targets.append(
            Target("Profile, more than perf", goal, share(more.median), more.median <= more.margin)
        )
    return targets


def _show_switches(lab: Lab, program: Path) -> None:
    tools: dict[str, list[str]] = {
        BARE: [],
        "glim profile --off-cpu": [str(lab.glim), "profile", "--off-cpu", "--"],
    }
    costs: dict[str, list[float]] = {name: [] for name in tools}
    for _ in range(lab.repeats):
        for name, tool in tools.items():
            with lab.scratch() as directory:
                done = observe([*tool, str(program), "switch", str(ROUND_TRIPS)], directory)
                costs[name].append(float(done.last_line("ns/switch ").text.split()[1]))
    rows = [[name, number(min(runs)), number(min(runs) - min(costs[BARE]))] for name, runs in costs.items()]
    print_table(f"CPU time of a context switch, least of {lab.repeats}", ["Profiler", "ns", "Added"], rows)


def run(lab: Lab) -> list[Target]:
    """Cost of a profile to its target, beside perf: at 99 Hz, and per context switch."""
    program = lab.directory / "stolen"
    output_of(["gcc", "-O2", "-g", "-pthread", "-o", program, SOURCES / "stolen.c"])
    tools: dict[str, list[str]] = {
        BARE: [],
        GLIM: [str(lab.glim), "profile", "-F", "99", "--json", "-o", "glim.jsonl", "--"],
    }
    if shutil.which("perf"):
        tools[PERF] = [*PERF.split(), "-F", "99", "-N", "--no-bpf-event", "-o", "perf.data", "--"]
    else:
        lab.absent["perf"] = "not found"
    targets = _sampling(lab, program, tools, USUAL_KB) + _sampling(lab, program, tools, DEEP_KB)
    _show_switches(lab, program)
    return targets
