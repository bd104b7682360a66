"""`glim syscalls` and `trace --syscalls`: which calls are shown, and when."""

import os
import re
import signal
import subprocess

import pytest
from harness.caller import CALLER, Calls
from harness.cgroups import inside
from harness.glim import finished, refusal
from harness.herd import Herd
from harness.programs import go, programs

with_caller = programs(CALLER)
also_in_guest = programs(CALLER, guest=True)


class Watch:
    def __init__(self, glim, path, *arguments):
        self.path = path
        self.process = glim.start_tracing("--json", "-o", path, *arguments, command="syscalls")

    def wait_for(self, text):
        self.process.wait_for(lambda: text in self.path.read_text(), text)

    def finish(self, status=0):
        assert finished(self.process).status == status, self.process.stderr
        return Calls(self.path.read_text())

    def stop(self):
        self.process.signal(signal.SIGINT)
        return self.finish()


@pytest.fixture
def watch(glim, processes):
    return lambda *arguments: Watch(glim, processes.new_path(".jsonl"), *arguments)


@pytest.fixture
def caller(program, processes):
    return Herd(processes.start(program))


def lines(glim, tmp_path, *arguments):
    glim.output("syscalls", "-o", tmp_path / "lines", *arguments)
    return (tmp_path / "lines").read_text().splitlines()


@also_in_guest
def test_a_command_from_its_execve_to_its_death(watch, program):
    run = watch("--", program, "count 1000", "crash").finish(128 + signal.SIGSEGV)
    first, *_, delivered, death = run.records
    assert (first["name"], first["args"][:2]) == ("execve", [str(program.path), first["args"][1]])
    assert first["args"][1][1:] == ["count 1000", "crash"] and (first["ret"], first["errno"]) == (0, None)
    assert run.counted() == list(range(1000))
    assert (delivered["signal"], death["signal"]) == ("SIGSEGV", "SIGSEGV") and "0x8" in delivered["text"]


@also_in_guest
def test_a_call_is_shown_while_it_blocks_even_if_it_began_earlier(watch, caller):
    watching = watch("-p", caller.pid)
    watching.wait_for("syscall_pending")
    caller.ask("nap", 300)
    os.kill(caller.pid, signal.SIGTERM)
    run = watching.finish()
    assert [call["name"] for call in run.of_kind("syscall_pending")][:2] == ["read", "clock_nanosleep"]
    read = run.named("read")[0]
    assert (read["args"][:2], read["ns"]) == ([0, "nap 300\n"], None)
    assert run.named("clock_nanosleep")[0]["ns"] >= 300_000_000
    assert [record["signal"] for record in run.of_kind("signal", "exit")] == ["SIGTERM"] * 2


@also_in_guest
def test_memory_that_was_untouched_at_the_entry(watch, program):
    run = watch("--", program, "untouched /dev/null", "thread-exec").finish()
    assert run.named("openat")[0]["args"][1] == "/dev/null"
    assert (run.named("execve")[1]["args"][:2], run.named("execve")[1]["ret"]) == (
        ["/bin/true", ["true", "an argument"]],
        0,
    )
    assert [death["status"] for death in run.of_kind("exit")] == [0] and not run.lost


@also_in_guest
def test_a_call_that_seccomp_refuses(watch, program):
    (call,) = watch("--", program, "forbid", "quit").finish().named("mkdir")
    assert (call["args"][0], call["ret"], call["errno"]) == ("forbidden", -1, "EPERM")


@also_in_guest
@pytest.mark.parametrize("kind", ["pid", "children", "exe", "cgroup"])
def test_only_the_target_is_shown(watch, program, processes, cgroups, tmp_path, kind):
    folder, other = cgroups.make("top/below"), tmp_path / "other"
    other.write_bytes(program.path.read_bytes())
    other.chmod(0o700)
    ours, outsider = Herd(processes.start(*inside(folder), program)), Herd(processes.start(other))
    target = {"exe": ["--exe", program], "cgroup": ["--cgroup", folder.parent], "children": ["-fp", ours.pid]}
    watching = watch("--budget", "off", *target.get(kind, ["-p", ours.pid]))
    outsider.ask("count", 9)
    ours.ask("count", 3)
    ours.ask("fail", 20)
    run = watching.stop()
    assert run.counted() == [0, 1, 2]
    assert [death["status"] for death in run.of_kind("exit")] == ([] if kind == "pid" else [7] * 20)
    assert [record["signal"] for record in run.of_kind("signal")] == ["SIGCHLD"] * 20


@with_caller
@pytest.mark.guest_only
def test_all(watch, caller):
    watching = watch("--all", "--budget", "off", "-e", "trace=pwrite64")
    caller.ask("count", 5)
    assert watching.stop().counted(caller.pid) == list(range(5))


@with_caller
def test_in_a_pid_namespace(glim, program, tmp_path):
    wrapper = ["unshare", "--pid", "--fork", "--mount-proc"]
    process = glim.run(
        "syscalls", "--json", "-o", tmp_path / "run", "--", program, "fail 1", "quit", wrapper=wrapper
    )
    run, pid = Calls((tmp_path / "run").read_text()), int(process.stdout.split()[1])
    assert [death["pid"] for death in run.of_kind("exit")] == [run.named("wait4")[0]["ret"], pid]


@with_caller
def test_straces_flags(glim, program, tmp_path):
    command = ["--", program, f"open {tmp_path}", "open /nowhere", "nap 250", "count 3", "quit"]
    assert lines(glim, tmp_path, "-Ze", "trace=%file", *command)[-2:] == [
        'openat(AT_FDCWD, "/nowhere", O_RDONLY)  = -1 ENOENT (No such file or directory)',
        "+++ exited with 0 +++",
    ]
    stamped = lines(glim, tmp_path, "-yTtt", "-e", "close", *command)[0]
    assert re.fullmatch(rf"\d\d:\d\d:\d\d\.\d{{6}} close\(3<{tmp_path}>\) += 0 <\d\.\d{{6}}>", stamped)
    assert lines(glim, tmp_path, "-s2", "-e", "trace=write", *command)[0].startswith('write(1, "re"..., ')
    assert not any("pwrite" in line for line in lines(glim, tmp_path, "-e", "trace=!pwrite64", *command))
    assert any("nanosleep" in line for line in lines(glim, tmp_path, "--slower", "200ms", *command))
    assert not any("pwrite" in line for line in lines(glim, tmp_path, "--slower", "1m", *command))
    (row,) = [line.split() for line in lines(glim, tmp_path, "-c", *command) if line.endswith("pwrite64")]
    assert row[3:] == ["3", "3", "pwrite64"]


@with_caller
def test_counts_in_json(watch, program):
    maps = watch("-c", "--", program, "count 5000", "quit").finish().of_kind("map")
    found = {(each["name"], *entry["key"]): entry["value"] for each in maps for entry in each["entries"]}
    assert found["@calls", "pwrite64"] == found["@errors", "pwrite64"] == 5000


@also_in_guest
def test_stacks(watch, program):
    (call,) = (
        watch("--stack", "-e", "openat", "--", program, "open /dev/null", "quit").finish().named("openat")
    )
    names = [frame["fn"] for frame in call["stack"]]
    assert names[1:4] == ["open_for", "obey", "main"] and "stack_cut" not in call


@with_caller
def test_a_stalled_reader_loses_nothing_in_silence(glim, caller):
    arguments = ["--json", "--budget", "off", "-e", "pwrite64", "-p", caller.pid]
    process = glim.start_tracing(*arguments, command="syscalls", stdout=subprocess.PIPE)
    caller.ask("count", 150_000)
    caller.quit()
    run = Calls(process.popen.stdout.read().decode())
    assert finished(process).status == 0
    assert run.lost > 0 and len(run.counted()) + run.lost == 150_000


@with_caller
def test_the_budget_pairs_nothing_across_a_gap(watch, caller):
    caller.ask("spin")
    watching = watch("--budget", "0.1%", "-e", "pwrite64", "-p", caller.pid)
    watching.wait_for('"armed":true')
    run = watching.stop()
    assert run.counted() and run.summary["probes"][0]["watched"] < 1


@programs(go("opener", "default", "stripped"), guest=True)
def test_each_call_has_its_goroutine(watch, program):
    calls = [call for call in watch("--", program).finish().named("openat") if "nowhere" in call["args"][1]]
    assert len(calls) == 8 and all(call["args"][1] == f"/nowhere/{call['goid']}" for call in calls)


@programs(go("opener")[:1], guest=True)
def test_calls_appear_inside_the_tree(glim, program):
    text = glim.trace_text("--syscalls", "-e", "openat", "main.handle", "--", program)
    for goroutine in re.findall(r'→ main.handle\(id="(\d+)"\)', text):
        own = [line.split(" ", 2)[2] for line in text.splitlines() if f" g{goroutine} " in line]
        assert own[1].startswith(f'  openat(AT_FDCWD, "/nowhere/{goroutine}", ') and own[2].startswith("←")
    assert text.count("→ main.handle") == 8


def test_a_signal_follows_the_call_that_raised_it(glim, tmp_path):
    glim.run("syscalls", "-o", "lines", "-e", "read", "-e", "kill", "--", "sh", "-c", "kill $$")
    call, sent, death = (tmp_path / "lines").read_text().splitlines()
    assert call.startswith("kill(") and sent.startswith("--- SIGTERM") and "killed by SIGTERM" in death


def test_bad_input(glim):
    assert "openat" in refusal(glim.run("syscalls", "-e", "trace=opnat", "--", "true"), 2)
    assert "-- before" in refusal(glim.run("syscalls", "true"), 2)
    assert "cgroup" in refusal(glim.run("syscalls", "--cgroup", "/no/such/place"))
