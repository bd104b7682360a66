"""Each script in scripts/ prints the same under glim as under Debian's bpftrace 0.17.

alone/    needs no target, and gets the parameters 41 and "word"
user/     probes fixtures/c/subject.c
symbols/  likewise, but ends while that still runs: bpftrace cannot name an address once its process has gone
kernel/   probes the kernel while that runs. bpftrace does so machine-wide, so these run only in the guest.

No two entries of a map may have the same value, since their order would be open.
"""

import pytest
from harness import settings
from harness.ask import bpftrace, json_values, lines, private_copy
from harness.programs import c, programs

SCRIPTS = settings.E2E / "scripts"
SUBJECT = c("subject", "gcc-O2-nopie-fp")
ALSO_AS_JSON = """printf print_values tuples time map_keys map_of_strings count_and_sum avg_and_stats hist
    hist_by_key lhist join string_keys vfs_read_histogram""".split()
ALSO_IN_THE_GUEST = ["string_keys"]


def scripts(directory):
    cases = [
        pytest.param(
            path,
            form,
            id=f"{path.stem}-{form}",
            marks=[pytest.mark.guest] if path.stem in ALSO_IN_THE_GUEST and form == "text" else [],
        )
        for path in sorted((SCRIPTS / directory).glob("*.bt"))
        for form in ["text"] + ["json"] * (path.stem in ALSO_AS_JSON)
    ]
    return pytest.mark.parametrize("script, form", cases)


def compare(glim, processes, form, *arguments):
    expected = bpftrace(processes, "-f", form, *arguments)
    assert len(lines(expected)) > 1, "the script printed nothing"
    actual = glim.output("ask", "-f", form, *arguments)
    if form == "json":
        assert json_values(actual) == json_values(expected)
    else:
        assert actual == expected


@scripts("alone")
def test_without_a_target(glim, processes, script, form):
    compare(glim, processes, form, script, 41, "word")


@programs(SUBJECT)
@scripts("user")
def test_user_probes(glim, processes, program, script, form):
    compare(glim, processes, form, "-c", private_copy(program, processes), script)


@programs(SUBJECT)
@scripts("symbols")
def test_user_symbols(glim, processes, program, script, form):
    compare(glim, processes, form, "-c", f"{private_copy(program, processes)} linger", script)


@pytest.mark.guest_only
@programs(SUBJECT)
@scripts("kernel")
def test_kernel_probes(glim, processes, program, script, form):
    compare(glim, processes, form, "-c", f"{private_copy(program, processes)} kernel", script)


def test_quiet_output_to_a_file(glim, processes, tmp_path):
    script = SCRIPTS / "alone" / "begin_and_end.bt"
    assert glim.output("ask", "-q", "-o", "ours", script).strip() == ""
    bpftrace(processes, "-q", "-o", "theirs", script)
    assert lines((tmp_path / "ours").read_text()) == lines((tmp_path / "theirs").read_text()) != []


@programs(SUBJECT)
def test_listing_probes(glim, processes, program):
    pattern = f"uprobe:{private_copy(program, processes)}:scale_*"
    expected = lines(bpftrace(processes, "-l", pattern))
    assert lines(glim.output("ask", "-l", pattern)) == expected and len(expected) == 2
