"""Whether the reader keeps up for far longer than the ring buffer can hide."""

from .lab import Lab
from .ours import Glim
from .report import Target, at_most, number, print_table, ratio

ENTRIES = 1_000_000


def run(lab: Lab) -> list[Target]:
    """Events lost out of a million entries at full rate."""
    rows, targets = [], []
    for program in (lab.go_program, lab.c_program):
        series = lab.measure(Glim(lab.glim, entry=True), program, ENTRIES)
        rows.append([program.language, number(ratio(1e9, series.ns_per_call)), number(series.lost)])
        targets.append(at_most(f"{program.language}, {ENTRIES:,} entries, lost", series.lost, 0, number))
    title = f"Sustained: {ENTRIES:,} entries, {lab.repeats} times"
    print_table(title, ["Workload", "Entries per second", "Lost in all"], rows)
    return targets
