"""What a question costs: counting beside bpftrace, sampling with peek, and staying within a budget."""

import statistics

from .lab import Lab
from .ours import GlimCount, Untraced
from .peers import BpftraceCount
from .process import Failure, observe
from .programs import outcome
from .report import (
    Target,
    at_most,
    megabytes,
    milliseconds,
    number,
    percent,
    print_table,
    ratio,
    times,
    under,
)
from .tool import Tool

# With the default --calls, a loop that is hardly probed then runs for several seconds.
LONG_RUN = 10_000


def count(lab: Lab) -> list[Target]:
    """Cost per call of @ = count(), beside bpftrace."""
    ours, theirs = GlimCount(lab.glim), BpftraceCount()
    rows, targets = [], []
    for program, limit, only_in_vm in ((lab.go_program, 0.1, True), (lab.c_program, 1.1, False)):
        results = lab.compare([Untraced(), ours, theirs], program, lab.calls)
        rows.append([program.language, *(number(series.ns_per_call) for series in results.values())])
        share = ratio(results[ours].ns_per_call, results[theirs].ns_per_call)
        targets.append(at_most(f"{program.language}, count() / bpftrace's", share, limit, times, only_in_vm))
    title = f"@ = count(): ns per call, {lab.calls:,} calls, median of {lab.repeats}"
    print_table(title, ["Workload", "Untraced", "glim", "bpftrace"], rows)
    return targets


def ready(lab: Lab) -> list[Target]:
    """Time and memory until a script's probes are in place, beside bpftrace."""
    tools: list[Tool] = [GlimCount(lab.glim), BpftraceCount()]
    rows, targets = [], []
    for program in (lab.go_program, lab.c_program):
        results = lab.compare(tools, program, 1).values()
        waits = [series.median(lambda sample: sample.startup_seconds) for series in results]
        peaks = [series.peak_bytes for series in results]
        rows.append([program.language, *map(milliseconds, waits), *map(megabytes, peaks)])
        targets += [
            under(f"{program.language}, ask's start-up / bpftrace's", ratio(*waits), 1, times),
            under(f"{program.language}, ask's memory / bpftrace's", ratio(*peaks), 0.5, times),
        ]
    header = ["Workload", "glim", "bpftrace", "glim's memory", "bpftrace's memory"]
    print_table(f"From the command to the first probed call, median of {lab.repeats}", header, rows)
    return targets


def slowdown(lab: Lab) -> list[Target]:
    """How much peek --at and --budget 5% slow the hot Go loop."""
    program, counter = lab.go_program, GlimCount(lab.glim)
    peek, budget = "peek --at, once a second", "count() with --budget 5%"
    glim = counter.executable
    prefixes: dict[str, list[str]] = {
        "untraced": [],
        peek: [glim, "peek", "--at", program.function, "--every", "1s", "qty", "--"],
        budget: [glim, "ask", "--budget", "5%", "-e", counter.script(program), "--"],
    }
    seconds: dict[str, list[float]] = {name: [] for name in prefixes}
    totals = set()
    for _ in range(lab.repeats if lab.has(counter) else 0):
        for name, prefix in prefixes.items():
            with lab.scratch() as directory:
                run = observe([*prefix, *program.command(lab.calls * LONG_RUN)], directory)
                if prefix and not run.stdout.read_text().strip():
                    raise Failure(f"{name} printed nothing")
            seconds[name].append(outcome(run).end_seconds)
            totals.add(outcome(run).total)
    if len(totals) > 1:
        raise Failure("the workload's result changed under glim")

    medians = {name: statistics.median(runs) if runs else None for name, runs in seconds.items()}
    shares = {name: ratio(median, medians["untraced"]) for name, median in medians.items()}
    extra = {name: None if share is None else share - 1 for name, share in shares.items()}
    rows = [[name, milliseconds(medians[name]), percent(extra[name])] for name in prefixes]
    title = f"Go: {lab.calls * LONG_RUN:,} calls, with glim's start-up, median of {lab.repeats}"
    print_table(title, ["Question", "Time", "Slower by"], rows)
    return [
        under(f"Go, {peek}", extra[peek], 0.02, percent),
        at_most(f"Go, {budget}", extra[budget], 0.1, percent),
    ]
