"""glim report on a large saved run."""

import time
from pathlib import Path

from .lab import Lab
from .process import observe
from .report import MB, Target, megabytes, print_table, under, unit

SIZE = 1000 * MB
FORMATS = ("text", "json", "html", "folded", "pprof", "perfetto")
SECONDS = unit("{:,.1f} s")


def record_large_run(lab: Lab, directory: Path) -> Path:
    """Calls with their values and stacks. A first, small run tells how many it takes."""
    path, program, calls = directory / "run.jsonl", lab.go_program, 10_000
    while not path.exists() or path.stat().st_size < SIZE:
        calls = int(calls * 1.02 * SIZE / path.stat().st_size) if path.exists() else calls
        trace = [str(lab.glim), "trace", "--json", "--stack", "-o", str(path), program.function]
        observe([*trace, "--", *program.command(calls)], directory)
    return path


def run(lab: Lab) -> list[Target]:
    """Time and memory of glim report on a run of 1 GB."""
    rows, peak = [], 0
    with lab.scratch() as directory:
        path = record_large_run(lab, directory)
        size = path.stat().st_size
        for options in [*(["--format", name] for name in FORMATS), ["--compare", str(path)]]:
            start = time.monotonic()
            done = observe([str(lab.glim), "report", "-o", "/dev/null", *options, str(path)], directory)
            label = "--compare with itself" if options[0] == "--compare" else " ".join(options)
            rows.append([label, SECONDS(time.monotonic() - start), megabytes(done.peak_bytes)])
            peak = max(peak, done.peak_bytes)
    print_table(f"glim report on a run of {megabytes(size)}", ["Options", "Time", "Peak memory"], rows)
    return [under("report on 1 GB, resident memory", peak, 200 * MB, megabytes)]
