"""Runs the chosen sections and holds their figures against the targets."""

import argparse
import os
import signal
import sys
import tempfile
from pathlib import Path
from typing import Callable

from . import (
    calls,
    cluster,
    footprint,
    machine,
    page,
    profile,
    questions,
    saved_runs,
    startup,
    sustained,
    syscalls,
)
from .lab import Lab
from .process import Failure
from .report import Target, print_table

# A section prints its own table and returns its targets. Its docstring is its line in --help.
SECTIONS: dict[str, Callable[[Lab], list[Target]]] = {
    "go": calls.go,
    "c": calls.c,
    "ptrace": calls.ptrace,
    "syscalls": syscalls.run,
    "profile": profile.run,
    "count": questions.count,
    "ready": questions.ready,
    "slowdown": questions.slowdown,
    "sustained": sustained.run,
    "page": page.run,
    "startup": startup.run,
    "report": saved_runs.run,
    "cluster": cluster.run,
    "memory": footprint.memory,
    "size": footprint.size,
}


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="sections:\n" + "".join(f"  {name:11}{run.__doc__}\n" for name, run in SECTIONS.items()),
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help="what to measure (default: all)")
    parser.add_argument("--repeats", type=positive, default=5, metavar="N", help="of each run (default: 5)")
    parser.add_argument(
        "--calls",
        type=positive,
        default=200_000,
        metavar="N",
        help="per run of go, c and count; it also scales others (default: 200000)",
    )
    parser.add_argument("--go", default="go", help="the Go that builds the workload (default: from PATH)")
    parser.add_argument("--print-sections", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_intermixed_args()
    for name in arguments.sections:
        if name not in SECTIONS:
            parser.error(f"no section {name!r}; choose from {', '.join(SECTIONS)}")
    arguments.sections = [name for name in SECTIONS if name in (arguments.sections or SECTIONS)]
    return arguments


def conclude(lab: Lab, targets: list[Target]) -> bool:
    """Prints the verdicts. Returns whether no run failed and no target was missed."""
    in_vm = machine.in_vm()
    rows = [[target.work, target.goal, target.measured, target.verdict(in_vm)] for target in targets]
    print_table("Targets", ["Work", "Target", "Measured", "Verdict"], rows, labels=2)
    notes = [f"Absent: {name}: {reason}" for name, reason in lab.absent.items()]
    notes += [f"Failed: {name}: {reason}" for name, reason in lab.failed.items()]
    if notes:
        print("", *notes, sep="\n")
    return not lab.failed and not any(target.missed(in_vm) for target in targets)


def main() -> int:
    arguments = parse_arguments()
    if arguments.print_sections:
        print(*arguments.sections)
        return 0
    # Unwinding ends the running tool and removes the traces.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    large = os.environ.get("GLIM_BENCH_LARGE")
    with tempfile.TemporaryDirectory(prefix="glim-bench.") as directory:
        lab = Lab(
            directory=Path(directory),
            glim=Path(os.environ.get("GLIM", "build/glim")).absolute(),
            go=os.path.abspath(arguments.go) if "/" in arguments.go else arguments.go,
            large=Path(large) if large else None,
            calls=arguments.calls,
            repeats=arguments.repeats,
        )
        machine.describe(lab)
        targets = []
        for name in arguments.sections:
            try:
                targets += SECTIONS[name](lab)
            except Failure as failure:
                lab.failed[f"section {name}"] = str(failure)
    return 0 if conclude(lab, targets) else 1


if __name__ == "__main__":
    sys.exit(main())
