"""Seeded damage to ELF and DWARF: glim makes do with the rest or refuses the file, and never crashes."""

import random
import re

import pytest
from harness import elf, settings
from harness.programs import c, go, programs

ATTEMPTS = 6


def regions(path, content):
    """Ranges of offsets by kind. Compressed sections go by their plain names."""
    found = {name.replace(".zdebug", ".debug"): span for name, span in elf.sections(path).items() if span}
    section_table = int.from_bytes(content[40:48], "little")
    section_count = int.from_bytes(content[60:62], "little")
    described_elsewhere = (".debug_info", ".debug_abbrev")
    return {
        "headers": [range(16, 400), range(section_table, section_table + 64 * section_count)],
        "symbols": [
            found[name] for name in (".symtab", ".strtab", ".eh_frame", ".gopclntab") if name in found
        ],
        "info": [found[".debug_info"]],
        "abbreviations": [found[".debug_abbrev"]],
        "other-dwarf": [
            span
            for name, span in found.items()
            if name.startswith(".debug") and name not in described_elsewhere
        ],
    }


def damaged(content, spans, rng):
    content = bytearray(content)
    for span in spans:
        for _ in range(rng.choice([1, 4, max(1, min(len(span) // 50, 2000))])):
            content[rng.choice(span)] = rng.choice([0, 0x7F, 0x80, 0xFF, rng.randrange(256)])
    return content


def check_survived(process):
    assert process.status in (0, 1), process.stderr
    assert re.fullmatch(r"(glim: .*\n)*", process.stderr), process.stderr
    assert process.status == 0 or process.stderr, "it failed without saying why"


@programs(c("values", "gcc-O2-pie", "clang-O2-nopie"), go("shop")[:1], go("shop", "plaindwarf")[:1])
@pytest.mark.parametrize("region", ["headers", "symbols", "info", "abbreviations", "other-dwarf"])
def test_damage(glim, program, tmp_path, region):
    """The damaged file is read and planned for, but never run."""
    content = program.path.read_bytes()
    spans = regions(program, content)[region]
    rng = random.Random(f"{settings.SEED}/{region}")
    path = tmp_path / "damaged"
    for _ in range(ATTEMPTS):
        path.write_bytes(damaged(content, spans, rng))
        path.chmod(0o700)
        check_survived(glim.run("list", "--json", "--exe", path))
        check_survived(glim.run("trace", "--explain", program.fn("*"), "--", path))


@programs(c("shop", "gcc-O2-pie"))
def test_ruined_dwarf_is_not_passed_over_in_silence(glim, program, tmp_path):
    content = bytearray(program.path.read_bytes())
    span = elf.sections(program)[".debug_info"]
    content[span.start : span.stop] = b"\xff" * len(span)
    path = tmp_path / "ruined"
    path.write_bytes(content)
    process = glim.run("list", "price", "--exe", path)
    check_survived(process)
    assert re.search("DWARF|debug", process.stderr + process.stdout)
