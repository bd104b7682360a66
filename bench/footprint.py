"""What glim takes of memory and of disk."""

import gzip
import json
import tarfile
from pathlib import Path

from .lab import Lab
from .ours import Glim
from .process import output_of
from .report import MB, Target, at_most, megabytes, print_table, ratio, times, under

FEW_EVENTS = 100_000
MANY_EVENTS = 10 * FEW_EVENTS
# Growth that still counts as flat: the peak varies a little from run to run.
FLAT = 1.05


def memory(lab: Lab) -> list[Target]:
    """Peak resident memory, and its growth over ten times the events."""
    glim = Glim(lab.glim, entry=False)
    rows, targets = [], []
    for program in (lab.go_program, lab.c_program):
        few, many = (
            lab.measure(glim, program, events // glim.events_per_call).peak_bytes
            for events in (FEW_EVENTS, MANY_EVENTS)
        )
        rows.append([program.language, megabytes(few), megabytes(many)])
        targets += [
            under(f"{program.language}, resident memory", many, 45 * MB, megabytes),
            at_most(f"{program.language}, memory over 10x the events", ratio(many, few), FLAT, times),
        ]
    header = ["Workload", f"{FEW_EVENTS:,} events", f"{MANY_EVENTS:,} events"]
    print_table(f"Peak resident memory, call and return, largest of {lab.repeats}", header, rows)
    return targets


def _image_sizes(lab: Lab) -> tuple[int, int]:
    """Of the archive, and of its layers without compression."""
    image = lab.directory / "image.tar"
    output_of(["env", f"GLIM={lab.glim}", Path(__file__).parents[1] / "scripts" / "image", "-o", image])
    with tarfile.open(image) as archive:
        files = {member.name: file.read() for member in archive if (file := archive.extractfile(member))}
    layers = json.loads(files["manifest.json"])[0]["Layers"]
    return image.stat().st_size, sum(len(gzip.decompress(files[layer])) for layer in layers)


def size(lab: Lab) -> list[Target]:
    """Size of the stripped binary, and of the container image."""
    stripped = packed = unpacked = None
    if lab.has(Glim(lab.glim, entry=False)):
        copy = lab.directory / "glim.stripped"
        output_of(["strip", "-o", copy, lab.glim])
        stripped = copy.stat().st_size
        packed, unpacked = _image_sizes(lab)
    return [
        under("Stripped binary", stripped, 2 * MB, megabytes),
        under("Image, as an archive", packed, 30 * MB, megabytes),
        under("Image, unpacked", unpacked, 30 * MB, megabytes),
    ]
