"""glim profile, against what the profiled programs measure of themselves."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from harness.cgroups import inside
from harness.glim import WITHOUT_PRIVILEGE, finished, refusal, totals
from harness.process import wait_until
from harness.programs import Program, c, cpp, programs, rust
from harness.toolchains import go_builds
from harness.trace import parse_records

MS = 1_000_000
BUSY = c("busy", "gcc-O2")  # which omits frame pointers


def names(record):
    return [frame["fn"] for frame in record["frames"]]


def has_in_order(found, wanted):
    rest = iter(found)
    return all(name in rest for name in wanted)


class Profile:
    """A `glim profile --json` that has begun to sample."""

    def __init__(self, glim, folder, *arguments, **options):
        self.path = folder / f"profile{len(list(folder.iterdir()))}.jsonl"
        self.process = glim.start("profile", "--json", "-o", self.path, *arguments, **options)
        self.process.wait_for(lambda: "glim: profiling" in self.process.stderr, "it was sampling")

    def wait_for_text(self, text):
        self.process.wait_for(lambda: text in self.path.read_text(), f"{text!r} in the profile")

    def finish(self, status=0, may_lose=False):
        assert finished(self.process).status == status, self.process.stderr
        self.records = parse_records(self.path.read_text())
        self.summary, self.stacks = self.records[-1], self.of_kind("stack")
        assert (self.records[0]["event"], self.summary["event"]) == ("start", "summary")
        lost = sum(record["count"] for record in self.of_kind("lost"))
        assert totals(self.process.stderr) == (len(self.stacks), lost)
        assert (self.summary["events"], self.summary["lost"]) == (len(self.stacks), lost)
        assert may_lose or not lost
        return self

    def stop(self, may_lose=False):
        self.process.signal(signal.SIGINT)
        return self.finish(may_lose=may_lose)

    def of_kind(self, kind):
        return [record for record in self.records if record["event"] == kind]

    def through(self, *functions, **keys):
        """The stacks with these functions, innermost first, whatever lies between."""
        chosen = (record for record in self.stacks if keys.items() <= record.items())
        return [record for record in chosen if has_in_order(names(record), functions)]

    def ms(self, *functions, **keys):
        chosen = self.through(*functions, **keys)
        return sum(record["weight"] * record.get("period", 1) for record in chosen) / MS


def about(milliseconds):
    """The clock of samples runs on while a hypervisor has the CPU, and the program's does not."""
    return pytest.approx(milliseconds * 1.2, rel=0.45)


@pytest.fixture
def profile(glim, tmp_path):
    return lambda *arguments, **options: Profile(glim, tmp_path, *arguments, **options)


def order(busy, job):
    """Returns what a running fixtures/c/busy.c measured of the job."""
    before = busy.stdout.count("\n")
    busy.send(job)
    busy.wait_for(lambda: busy.stdout.count("\n") > before, f"it had done {job}")
    return [int(word) for word in busy.stdout.splitlines()[-1].split()[1:]]


def wait_for_sleep(busy):
    def states():
        tasks = Path(f"/proc/{busy.pid}/task").iterdir()
        return {(task / "stat").read_text().rpartition(") ")[2][0] for task in tasks}

    wait_until(lambda: states() == {"S"}, "every thread to block")


@programs(BUSY)
def test_shares_match_the_programs_own_clock_without_frame_pointers(program, profile):
    run = profile("--", program, "split=2000").finish()
    heavy, light = map(int, run.process.stdout.split()[-2:])
    assert heavy / (heavy + light) == pytest.approx(0.75, abs=0.01)
    for name, share in (("heavy", 0.75), ("light", 0.25)):
        assert run.ms(name, "split", "perform", "main") / run.ms() == pytest.approx(share, abs=0.05)
    assert run.ms() == about(2000)
    assert not [record for record in run.through("heavy") if "main" not in names(record)]
    hottest = max(run.stacks, key=lambda record: record["weight"])
    assert (hottest["unit"], hottest["period"], hottest["comm"]) == ("samples", 10**9 // 99, "busy")
    inner, outer = hottest["frames"][:2]
    assert (inner["fn"], inner["inlined"], outer["fn"]) == ("churn", True, "heavy")
    source = (program.path.parent / "busy.c").read_text().splitlines()
    assert outer["file"].endswith("busy.c") and "churn()" in source[outer["line"] - 1]
    assert len(run.stacks) < run.summary["probes"][0]["hits"] / 2


@programs(c("busy", "gcc-O2", "clang-O2-nopie"))
def test_stacks_reach_main_from_awkward_places(program, profile):
    jobs = ["deep", "interrupted", "edges", "kernel", "loaded", "vast"]
    run = profile("-F", 250, "--", program, *(f"{job}=120" for job in jobs)).finish()
    assert {names(record).count("descend") for record in run.through("burn", "deep", "main")} == {301}
    assert run.through("handler", "[signal]", "interrupted", "main")
    assert run.ms("edges", "perform", "main") == about(120)
    assert run.ms("loaded", "main") == about(120)
    assert any(re.search("jn|libm", names(record)[0]) for record in run.through("loaded"))
    reads = run.through("vfs_read", "kernel", "main")
    assert reads and all(record["frames"][0]["kernel"] for record in reads)
    assert "kernel" not in reads[0]["frames"][-1]
    beyond_the_copy = run.through("heavy", "burn", "vast")
    assert beyond_the_copy
    assert all(record["stack_cut"] and names(record)[-1] == "vast" for record in beyond_the_copy)


@programs(c("busy", "gcc-O2-fp"))
def test_frame_pointers_lead_on_where_the_copy_ends(program, profile):
    run = profile("-F", 999, "--", program, "vast=60").finish()
    assert run.ms("heavy", "burn", "vast", "perform", "main") == about(60)


@programs(BUSY)
def test_stripped_code_adds_up_by_function_and_takes_a_debug_file(program, profile, processes, tmp_path):
    stripped, debug = tmp_path / "bare", tmp_path / "elsewhere.debug"
    processes.output("objcopy", "--only-keep-debug", program, debug)
    processes.output("strip", "-o", stripped, program)
    address = int(re.search(r"(\w+) t heavy\n", processes.output("nm", program))[1], 16)
    assert profile("-F", 999, "--", stripped, "burn=60").finish().ms(f"bare+{address:#x}") == about(60)
    run = profile("-F", 999, "--debug-file", debug, "--", stripped, "burn=60").finish()
    assert run.ms("churn", "heavy", "main") == about(60)


@programs([Program("busy", build) for build in go_builds("stripped", since=16)[:2]])
def test_stripped_go_is_followed_through_the_system_stack(program, profile):
    run = profile("-F", 999, "--", program)
    run.process.wait_for(lambda: "done" in run.process.stdout, "the program was done")
    run.process.popen.stdin.close()
    run.finish()
    assert run.ms("main.compute", "main.repeat", "main.main", "runtime.goexit") == about(150)
    assert run.through("main.mix", "main.compute")[0]["frames"][-1]["line"] > 0
    assert run.ms("main.tellTime", "main.main") == about(150)
    assert run.through("runtime.systemstack", "main.main")


@programs(cpp("busy", "gcc-O2"), rust("busy")[:1])
def test_cpp_and_rust_have_source_names(program, profile):
    hottest = max(profile("-F", 499, "--", program).finish().stacks, key=lambda record: record["weight"])
    assert {"shop::Till::count", "busy::shop::Till::count"} & set(names(hottest))
    assert "main" in names(hottest)


@programs(BUSY)
def test_brief_descendants_are_named_and_counted_and_the_status_is_passed_on(program, profile):
    script = 'for i in $(seq 100); do "$0" burn=7; done; exit 3'
    run = profile("--", "sh", "-c", script, program).finish(status=3)
    assert run.ms("heavy", "burn", "main", comm="busy") == pytest.approx(700, rel=0.5)


@programs(BUSY)
def test_a_pid_has_its_new_threads_but_children_only_on_request(program, profile, processes):
    busy = processes.start_ready(program)
    alone, family = (profile("-F", 499, "-p", busy.pid, *more) for more in ([], ["--children"]))
    order(busy, "thread=100")
    (child,) = order(busy, "child=100")
    busy.popen.stdin.close()
    for run in (alone.finish(), family.finish()):
        assert run.ms("light", "worker", comm="worker", pid=busy.pid) == about(100)
    assert not alone.through(pid=child)
    assert family.ms("burn", "child", "main", pid=child) == about(100)


@programs(BUSY)
@pytest.mark.parametrize("kind", ["--exe", "--cgroup"])
def test_present_and_later_members_and_no_others(kind, program, profile, processes, cgroups, tmp_path):
    copy, folder = shutil.copy(program, tmp_path), cgroups.make("service")
    early = processes.start_ready(*inside(folder), copy)
    wait_for_sleep(early)
    target = [kind, copy if kind == "--exe" else folder]
    on, off = profile("-F", 499, *target), profile("--off-cpu", *target)
    late, stranger = processes.start_ready(*inside(folder), copy), processes.start_ready(program)
    off.wait_for_text(f'"pid":{late.pid},')
    for busy in (early, late, stranger):
        order(busy, "burn=80")
    on.stop(), off.stop()
    for busy in (early, late):
        assert on.ms("heavy", "main", pid=busy.pid) == about(80)
        assert off.through("await_order", "main", pid=busy.pid)
    assert not on.through(pid=stranger.pid) and not off.through(pid=stranger.pid)


@programs(c("busy", "gcc-O2", "gcc-O0-nopie"))
def test_off_cpu_shows_threads_that_were_stuck_all_along_while_they_still_are(program, profile, processes):
    busy = processes.start_ready(program)
    order(busy, "stick=3")
    wait_for_sleep(busy)
    run = profile("--off-cpu", "-p", busy.pid)
    run.wait_for_text('"stuck"')
    (napped,) = order(busy, "nap=200")
    order(busy, "contend=100")
    run.stop()
    stuck = run.through("block", "prepare", "stuck", comm="stuck")
    assert len({record["tid"] for record in stuck}) == 3
    assert all(record["unit"] == "ns" and "futex" in names(record)[0] for record in stuck)
    assert run.ms("block") / 3 == pytest.approx(stuck[-1]["ts"] / MS, rel=0.1)
    assert run.ms("await_order", "main") > 900
    assert run.ms("nap", "perform", "main") == pytest.approx(napped / MS, rel=0.05)
    assert run.ms("[preempted]", "heavy", "contend") == run.ms("heavy", "contend") > 20
    assert not run.through("[preempted]", "block")


@programs(BUSY)
def test_off_cpu_keeps_its_budget_and_counts_only_the_time_that_it_watched(program, profile, processes):
    busy = processes.start_ready(program)
    order(busy, "stick=1")
    order(busy, "rally=1")
    run = profile("--off-cpu", "--budget", "0.5%", "-p", busy.pid)
    run.wait_for_text('"armed":true')
    run.stop(may_lose=True)
    busy.signal(signal.SIGKILL)
    turns, watched = run.of_kind("throttle"), run.summary["probes"][0]["watched"]
    assert [turn["armed"] for turn in turns[:2]] == [False, True]
    assert "over the budget of 0.5%" in run.process.stderr and 0 < watched < 1
    length = max(record.get("ts", 0) for record in run.records) / MS
    assert 0 < run.ms(comm="stuck") < length - (turns[1]["ts"] - turns[0]["ts"]) / MS
    assert run.through("pass")


@programs(BUSY)
def test_samples_that_a_stopped_glim_misses_are_counted(program, profile, processes):
    busy = processes.start_ready(program)
    run = profile("-F", 5000, "--budget", "off", "-p", busy.pid)
    run.process.signal(signal.SIGSTOP)
    order(busy, "burn=300")
    run.process.signal(signal.SIGCONT)
    run.stop(may_lose=True)
    assert run.summary["lost"] > 0
    assert run.ms() + run.summary["lost"] / 5 == about(300)


@programs(BUSY)
def test_a_terminal_gets_the_top_functions_live_and_at_the_end(program, glim, processes):
    busy = processes.start_ready(program)
    reader, terminal = os.openpty()
    process = glim.start(
        "profile", "-p", busy.pid, "--top", 12, stdout=terminal, env={**os.environ, "TERM": "xterm"}
    )
    os.close(terminal)
    process.wait_for(lambda: "glim: profiling" in process.stderr, "it was sampling")
    order(busy, "burn=200")
    with open(reader, "rb", 0) as screen:
        seen = b""
        while b"churn" not in seen:
            seen += screen.read(65536)
        process.signal(signal.SIGTERM)
        assert finished(process).status == 0
        with pytest.raises(OSError):  # which is how a terminal ends
            while True:
                seen += screen.read(65536)
    lines = seen.decode().rpartition("\033[J")[2].splitlines()
    assert re.fullmatch(r"\d+ samples, about \S+ on the CPU", lines[0]) and len(lines) <= 15
    assert lines[1].split() == ["own", "total", "samples", "function"]
    assert re.fullmatch(r" *[\d.]+% +[\d.]+% +\d+  churn  busy\.c", lines[2])


@programs(BUSY)
def test_limits_and_the_text_of_waits(program, glim, profile, processes):
    busy = processes.start_ready(program)
    order(busy, "stick=100")
    wait_for_sleep(busy)
    quiet = glim.run("profile", "--off-cpu", "-q", "-d", "100ms", "-p", busy.pid)
    assert (quiet.status, quiet.stderr) == (0, "")
    assert quiet.stdout.startswith("10.1s off the CPU")
    assert re.search(r"\n +block  busy\.c:\d+\n +prepare  busy\.c:\d+\n", quiet.stdout)
    assert len(profile("--off-cpu", "-n", 7, "-p", busy.pid).finish().stacks) == 7
    assert "at 99 Hz" in glim.output("profile", "--explain", "-p", busy.pid)
    scarce = glim.run("profile", "-p", busy.pid, wrapper=["prlimit", "--nofile=100"])
    assert "ulimit -Hn" in refusal(scarce)


@programs(BUSY)
def test_without_privilege_user_space_is_profiled_where_the_kernel_allows(program, glim):
    paranoia = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    if paranoia > 1:
        waits = glim.run("profile", "--off-cpu", "--", program, "nap=1", wrapper=WITHOUT_PRIVILEGE)
        assert "perf_event_paranoid" in refusal(waits)
    run = glim.run("profile", "-F", 499, "--", program, "burn=60", wrapper=WITHOUT_PRIVILEGE)
    if paranoia > 2 and run.status:  # only some distributions give this level a meaning
        assert "perf_event_paranoid" in refusal(run)
    else:
        assert "churn" in run.stdout
        assert ("time in the kernel is left out" in run.stderr) == (paranoia > 1)


@pytest.mark.parametrize(
    "arguments, advice",
    [
        ([], "name a target"),
        (["1234"], "-p before a pid"),
        (["-F", "0", "--", "true"], "from 1 to 10000"),
        (["-F", "9", "--off-cpu", "--", "true"], "takes no -F"),
    ],
)
def test_wrong_usage(glim, arguments, advice):
    assert advice in refusal(glim.run("profile", *arguments), status=2)


@pytest.mark.guest_only
@programs(BUSY)
def test_the_whole_machine(program, profile, processes):
    busy = processes.start_ready(program)
    on, off = profile("--all", "-F", 49), profile("--all", "--off-cpu", "--budget", "off")
    order(busy, "kernel=500")
    order(busy, "nap=100")
    on.stop(), off.stop(may_lose=True)
    assert on.through("vfs_read", "kernel", "main", pid=busy.pid)
    assert off.through("await_order", "main", pid=busy.pid) and off.through("nap", "main", pid=busy.pid)
    assert not on.through(pid=on.process.pid) and not on.through(pid=0)
