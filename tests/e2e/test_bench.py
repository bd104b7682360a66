"""`glim bench`."""

import os
import pty
import re
import signal
import statistics
import subprocess
from pathlib import Path

import pytest
from harness import settings
from harness.glim import WITHOUT_PRIVILEGE, finished, refusal
from harness.process import wait_until
from harness.programs import c, programs
from harness.trace import parse_records

COSTLY = c("costly", "gcc-O2-static")
MIB, MS = 1 << 20, 1_000_000
PRINTED = len("000000000000\n")
HARDWARE = ("cycles", "instructions", "branches", "branch_misses", "cache_references", "cache_misses")


class Bench:
    def __init__(self, process, status=0):
        assert process.status == status, process.stderr
        self.stderr = process.stderr
        self.start, *self.records, summary = parse_records(process.stdout)
        assert (self.start["event"], summary["event"]) == ("start", "summary")
        assert summary["events"] == len(self.records)
        self.runs = [record["values"] for record in self.records if record["event"] == "counters"]
        numbers = [record["run"] for record in self.records if record["event"] == "counters"]
        assert numbers == list(range(1, len(numbers) + 1))

    def timeline(self, run):
        return [record for record in self.records if record["event"] == "sample" and record["run"] == run]


def bench(glim, *arguments, status=0, **options):
    return Bench(glim.run("bench", "--json", *arguments, **options), status)


def is_running(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


@programs(COSTLY, guest=True)
def test_the_costs_are_the_programs_own(glim, program):
    work = "hold 40 spin 60 write 500000 sleep 500".split()
    found = bench(glim, "--runs", 2, "--warmup", 1, "--every", "20ms", "--show-output", "--", program, *work)
    _, *own = map(int, re.findall(r"^\d+$", found.stderr, re.M))
    assert re.findall(r"glim: (\S+ \d of \d): ", found.stderr) == [
        "warm-up 1 of 1",
        "run 1 of 2",
        "run 2 of 2",
    ]
    assert len(found.runs) == len(own) == 2
    for number, (run, cpu) in enumerate(zip(found.runs, own), 1):
        assert run["wall_ns"] >= 560 * MS
        assert run["cpu_ns"] == run["user_ns"] + run["system_ns"] == pytest.approx(cpu, rel=0.5)
        assert run["task_clock_ns"] > cpu / 2
        assert 39 * MIB < run["peak_memory_bytes"] <= run["peak_total_memory_bytes"] < 46 * MIB
        assert run["written_bytes"] == 500000 + PRINTED
        assert run["page_faults"] >= 20 and run["context_switches"] >= 1 and run["exit_status"] == 0
        assert all(run[name] != 0 for name in HARDWARE)

        timeline = found.timeline(number)
        ends = [sample["ts"] for sample in timeline]
        lengths = [(end - start) / 1e9 for start, end in zip([ends[-1] - run["wall_ns"], *ends], ends)]

        def total(name):
            return sum(sample["values"][name] * length for sample, length in zip(timeline, lengths))

        assert total("written_bytes_per_second") == pytest.approx(run["written_bytes"], rel=0.001)
        assert total("cpu") == pytest.approx(run["task_clock_ns"] / 1e9, rel=0.01)
        assert 39 * MIB < max(sample["values"]["memory_bytes"] for sample in timeline) < 46 * MIB


def test_hardware_counters_are_absent_only_without_hardware(glim):
    (run,) = bench(glim, "--runs", 1, "--", "true").runs
    if list(Path("/sys/bus/event_source/devices").glob("cpu*/events/instructions")):
        assert run["instructions"] > 1000
    else:
        assert [run[name] for name in HARDWARE] == [{"$unavailable": "not supported"}] * len(HARDWARE)


@programs(COSTLY)
def test_a_small_short_command_is_not_charged_for_glim(glim, program):
    found = bench(glim, "--runs", 3, "-q", "--", program)
    assert found.stderr == ""
    for number, run in enumerate(found.runs, 1):
        assert 0 < run["peak_memory_bytes"] < 1.25 * MIB
        assert run["written_bytes"] == PRINTED
        assert found.timeline(number)


@programs(COSTLY)
def test_descendants_count_even_as_orphans(glim, program):
    script = '"$0" hold 20 sleep 900 & "$0" orphan hold 30 spin 50 write 7000 sleep 600; wait'
    (run,) = bench(glim, "--runs", 1, "--every", "10ms", "--", "sh", "-c", script, program).runs
    assert min(run["cpu_ns"], run["task_clock_ns"]) > 45 * MS
    assert run["written_bytes"] == 7000 + 2 * PRINTED
    assert 29 * MIB < run["peak_memory_bytes"] < 36 * MIB
    assert run["peak_total_memory_bytes"] > 49 * MIB


def test_what_a_run_leaves_behind_is_named_and_counts_for_no_other(glim, tmp_path):
    script = """
        if [ -p go ]; then echo > go; until [ -e done ]; do sleep 0.01; done; exit; fi
        mkfifo go; (read _ < go; head -c 1000000 /dev/zero > done) &
    """
    found = bench(glim, "--runs", 2, "--", "sh", "-c", script)
    assert "left 1 process running" in found.stderr
    assert found.runs[1]["written_bytes"] == 1


@programs(COSTLY)
def test_it_needs_no_privilege(glim, program):
    (run,) = bench(glim, "--runs", 1, "--", program, "write", 900, "sleep", 1, wrapper=WITHOUT_PRIVILEGE).runs
    assert run["context_switches"] >= 1 and run["page_faults"] > 0 and run["cpu_ns"] > 0
    assert run["written_bytes"] == 900 + PRINTED
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) >= 2:
        assert run["cpu_migrations"] == {"$unavailable": "not permitted"}


def test_the_table_is_that_of_the_runs(glim, tmp_path):
    script = "echo x >> log; cat log log log log log log log"
    glim.output("bench", "--json", "-o", "run.jsonl", "--runs", 4, "--", "sh", "-c", script)
    records = parse_records((tmp_path / "run.jsonl").read_text())
    written = [record["values"]["written_bytes"] for record in records if record["event"] == "counters"]
    assert written == [16, 30, 44, 58]
    (tmp_path / "log").unlink()
    for text in glim.output("report", "run.jsonl"), glim.output(
        "bench", "--runs", 4, "--", "sh", "-c", script
    ):
        assert text.startswith(f"sh -c '{script}'\non {os.uname().nodename}: Linux {os.uname().release}")
        assert re.search(rf"^written_bytes +37B +{statistics.stdev(written):.1f}B +16B +58B$", text, re.M)
        assert re.search(r"^timeline of run 4\ncpu +[▁-█]+  up to .* cores\nmemory +[▁-█]", text, re.M)
    assert glim.output("report", "run.jsonl", "run.jsonl").count("\n4 runs ") == 2


def test_the_commands_output(glim, tmp_path):
    command = ("--runs", 1, "-q", "--", "sh", "-c", "cat; echo out; echo err >&2")
    assert bench(glim, *command).stderr == ""
    assert bench(glim, "--show-output", *command).stderr == "out\nerr\n"
    process = glim.run("bench", "--json", "-o", "run.jsonl", "--show-output", *command)
    assert (process.stdout, process.stderr) == ("out\n", "err\n")


@pytest.mark.parametrize(
    "ending, status, words",
    [("exit 3", 3, "exited with status 3"), ("kill -9 $$", 137, "killed by signal 9")],
)
def test_a_failure_stops_it(glim, ending, status, words):
    found = bench(glim, "--", "sh", "-c", f"mkdir once || {ending}", status=status)
    assert [run["exit_status"] for run in found.runs] == [0, status]
    assert re.search(f"run 2 of 5 failed: sh .*{words}", found.stderr)


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        ([], 2, "name a command"),
        (["true"], 2, "after --"),
        (["--runs", "0", "--", "true"], 2, "--runs takes"),
        (["--every", "1us", "--", "true"], 2, "1ms or more"),
        (["--", "no-such-program"], 1, "command not found: no-such-program"),
        (["--", "/etc/passwd"], 1, "cannot run /etc/passwd: Permission denied"),
        (["-o", "no/folder", "--", "true"], 1, "cannot write to no/folder"),
    ],
)
def test_bad_input(glim, arguments, status, words):
    assert words in refusal(glim.run("bench", *arguments), status)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_leaves_no_child(glim, tmp_path, number):
    script = """
        mkdir once && exit
        [ "$0" = SIGTERM ] && trap '' TERM
        (setsid sleep 600 & echo $! > part); sleep 600 & echo $! $$ >> part; mv part pids; wait
    """
    process = glim.start("bench", "--json", "--", "sh", "-c", script, number.name)
    process.wait_for((tmp_path / "pids").exists, "the second run was under way")
    pids = (tmp_path / "pids").read_text().split()
    assert len(pids) == 3 and all(map(is_running, pids))
    if number == signal.SIGINT:
        os.killpg(process.pid, number)
    else:
        process.signal(number)
    if number == signal.SIGKILL:
        wait_until(lambda: not any(map(is_running, pids)), "the command to end")
        return
    found = Bench(finished(process))
    assert len(found.runs) == 1 and "stopped after 1 of 5 runs" in found.stderr
    assert not any(map(is_running, pids))


def test_progress_is_redrawn_on_a_terminal():
    ours, theirs = pty.openpty()
    command = [settings.GLIM, "bench", "--runs", "2", "--", "sleep", "0.25"]
    subprocess.run(
        command, stdout=subprocess.DEVNULL, stderr=theirs, env={**os.environ, "TERM": "xterm"}, check=True
    )
    shown = b""
    while not shown.endswith(b"\n"):
        shown += os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)
    *drawn, last = shown.decode().split("\r\x1b[K")
    assert re.fullmatch(r"\[#+ *\] run 2 of 2, [\d.]+s; about \d+s left", drawn[-1])
    assert re.fullmatch(r"glim: 2 runs in \S+\r\n", last)
