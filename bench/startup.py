"""How long the user waits from starting glim until it says that its probes are in place."""

import statistics
from pathlib import Path

from .lab import Lab
from .ours import Glim
from .process import Failure, observe, output_of
from .report import MB, Target, megabytes, milliseconds, print_table, under

LARGE = "a 100 MB Go binary"
LARGE_FUNCTION = "github.com/prometheus/prometheus/tsdb.(*headAppender).Append"


def run(lab: Lab) -> list[Target]:
    """Time until probes are in place, on the workloads and on a 100 MB Go binary."""
    cases = [
        (f"the {program.language} workload", program.function, program.command(1), 0.1)
        for program in (lab.go_program, lab.c_program)
    ]
    large = _large_binary(lab)
    if large:
        cases.append((LARGE, LARGE_FUNCTION, [str(large), "--version"], 1.0))

    rows, targets = [], []
    for name, function, command, limit in cases:
        waits = _waits(lab, name, function, command)
        median = statistics.median(waits) if waits else None
        size = Path(command[0]).stat().st_size
        rows.append([name, megabytes(size), milliseconds(median), milliseconds(max(waits, default=None))])
        targets.append(under(f"Start-up on {name}", median, limit, milliseconds))
    if not large:
        targets.append(under(f"Start-up on {LARGE}", None, 1.0, milliseconds))
    title = f"Start to probes in place, call and return, {lab.repeats} times"
    print_table(title, ["Program", "Size", "Median", "Slowest"], rows)
    return targets


def _large_binary(lab: Lab) -> Path | None:
    path = lab.prometheus
    if path is None or not path.is_file():
        lab.absent["prometheus"] = "not found; install micromamba or set GLIM_BENCH_PROMETHEUS"
    elif path.stat().st_size < 100 * MB or "debug_info" not in output_of(["readelf", "-SW", path]):
        lab.absent["prometheus"] = f"{path} is under 100 MB or has no DWARF"
    else:
        return lab.private_copy(path)
    return None


def _waits(lab: Lab, name: str, function: str, command: list[str]) -> list[float]:
    glim = Glim(lab.glim, entry=False)
    if not lab.has(glim):
        return []
    try:
        with lab.scratch() as directory:
            trace = glim.trace(function, directory / "trace", command)
            return [observe(trace, directory).last_line(Glim.READY).seconds for _ in range(lab.repeats)]
    except Failure as failure:
        lab.failed[f"glim on {name}"] = str(failure)
        return []
