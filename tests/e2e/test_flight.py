"""`glim flight`, and `glim report` on its dumps."""

import json
import os
import re
import shutil
import signal
import stat
import time
import uuid
from pathlib import Path

import pytest
from harness import settings
from harness.caller import CALLER, Calls
from harness.cgroups import Container, inside
from harness.glim import finished, refusal
from harness.herd import Herd
from harness.process import wait_until
from harness.programs import programs

with_caller = programs(CALLER)
also_in_guest = programs(CALLER, guest=True)
UNIT = settings.E2E.parents[1] / "packaging" / "glim-flight@.service"


def recorders(glim, *target):
    records = map(json.loads, glim.output("flight", "status", "--json", *target).splitlines())
    return [record for record in records if record["event"] == "recorder"]


@pytest.fixture(autouse=True)
def registry(glim, tmp_path, monkeypatch):
    monkeypatch.setenv("GLIM_RUN_DIR", str(tmp_path / "registry"))
    yield tmp_path / "registry"
    for recorder in recorders(glim) if (tmp_path / "registry").exists() else []:
        os.kill(recorder["pid"], signal.SIGKILL)


@pytest.fixture
def caller(program, processes):
    return Herd(processes.start(program))


def start_run(glim, *arguments, **options):
    process = glim.start("flight", "run", "--dump-dir", "dumps", *arguments, **options)
    process.wait_for(lambda: "glim: recording" in process.stderr, "it was recording")
    return process


def dumps(folder):
    return sorted((folder / "dumps").iterdir())


def dump(glim, *arguments):
    return Calls(glim.output("flight", "dump", *arguments))


@also_in_guest
def test_a_crash_in_a_container_leaves_its_last_calls(glim, program, processes, cgroups, tmp_path):
    (tmp_path / "image").mkdir()
    shutil.copy(program, tmp_path / "image" / "herd")
    name = uuid.uuid4().hex * 2
    container = Container(processes, cgroups, tmp_path / "image", f"docker-{name}.scope")
    recorder = start_run(glim, "--size", "256K", "--container", name[:12])
    container.ask("count", 1_000_000)
    container.process.send("crash")
    assert finished(recorder).status == 0

    (path,) = dumps(tmp_path)
    run = Calls(path.read_text())
    numbers = run.counted()
    assert len(numbers) > 1000 and numbers == list(range(1_000_000 - len(numbers), 1_000_000))
    assert stat.S_IMODE(path.stat().st_mode) == 0o600 and run.start["dump"]["overwritten"]
    assert run.records[-1]["pid"] == container.pid
    *earlier, delivered, death = glim.output("report", path).splitlines()
    assert any(line.startswith('pwrite64(-1, "999999", 6, 999999)') for line in earlier[-8:])
    assert delivered.startswith("--- SIGSEGV {") and death.startswith("+++ killed by SIGSEGV")


@with_caller
@pytest.mark.parametrize("last, status", [("quit 0", 0), ("quit 3", 3), ("crash", 139)])
def test_a_command_is_dumped_only_if_it_fails(glim, program, tmp_path, last, status):
    assert finished(start_run(glim, "--", program, "count 5", last)).status == status
    runs = [Calls(path.read_text()) for path in dumps(tmp_path)]
    assert [(run.records[0]["name"], run.counted()) for run in runs] == [("execve", [0, 1, 2, 3, 4])] * bool(
        status
    )


@with_caller
def test_a_command_that_goes_into_the_background(glim, program, tmp_path):
    assert finished(start_run(glim, "--", "sh", "-c", '"$0" "nap 300" crash & exit 0', program)).status == 0
    (path,) = dumps(tmp_path)
    assert Calls(path.read_text()).records[-1]["signal"] == "SIGSEGV"


@with_caller
def test_a_process_that_already_hangs(glim, caller):
    wait_until(lambda: Path(f"/proc/{caller.pid}/syscall").read_text().startswith("0 "), "its read")
    glim.output("flight", "start", "-p", caller.pid)
    assert [(call["event"], call["name"]) for call in dump(glim).records] == [("syscall_pending", "read")]


@with_caller
def test_a_dump_says_who_sent_sigkill(glim, caller, tmp_path):
    recorder = start_run(glim, "-p", caller.pid)
    os.kill(caller.pid, signal.SIGKILL)
    finished(recorder)
    (path,) = dumps(tmp_path)
    (sent,) = Calls(path.read_text()).of_kind("signal")
    assert (sent["signal"], sent["info"]["si_pid"]) == ("SIGKILL", os.getpid())


@with_caller
@pytest.mark.guest_only
def test_the_oom_killer(glim, program, processes, cgroups, tmp_path):
    for parent in (cgroups.hierarchy, cgroups.top):
        (parent / "cgroup.subtree_control").write_text("+memory")
    folder = cgroups.make("small")
    (folder / "memory.max").write_text("16M")
    hog = Herd(processes.start(*inside(folder), program))
    recorder = start_run(glim, "--cgroup", folder)
    hog.process.send("hog")
    recorder.wait_for(lambda: "OOM killer: dumped" in recorder.stderr, "it had dumped")
    assert Calls(dumps(tmp_path)[0].read_text()).records[-1]["out_of_memory"]


@also_in_guest
def test_a_recorder_outlives_its_command_and_its_target(glim, caller, registry, tmp_path):
    target = ["-p", caller.pid]
    glim.output("flight", "start", *target)
    caller.ask("count", 3)
    assert "already being recorded" in refusal(glim.run("flight", "start", *target))
    assert dump(glim).counted() == [0, 1, 2]
    time.sleep(2)
    since = time.monotonic()
    caller.ask("count", 2)
    caller.quit()
    caller.process.wait()
    span = time.monotonic() - since + 1
    assert dump(glim, "--last", f"{span:.1f}s").counted() == [0, 1]
    glim.output("flight", "dump", "-o", "saved", *target)
    assert Calls((tmp_path / "saved").read_text()).counted() == [0, 1, 2, 0, 1]
    (recorder,) = recorders(glim, *target)
    glim.output("flight", "stop", *target)
    assert not recorders(glim) and not list(registry.iterdir())
    assert "no recorder" in refusal(glim.run("flight", "dump", *target))
    assert recorder["target"] == f"-p {caller.pid}"


@with_caller
def test_a_recorder_that_was_killed_can_be_started_again(glim, caller):
    glim.output("flight", "start", "--name", "web", "-p", caller.pid)
    os.kill(recorders(glim)[0]["pid"], signal.SIGKILL)
    wait_until(lambda: not recorders(glim), "the recorder to be gone")
    glim.output("flight", "start", "--name", "web", "-p", caller.pid)
    caller.ask("count", 1)
    assert dump(glim, "--name", "web").counted() == [0]


@with_caller
def test_dumps_of_a_busy_ring_hold_no_torn_record(glim, caller):
    glim.output("flight", "start", "--size", "64K", "-p", caller.pid)
    caller.ask("spin")
    seen = 0
    while seen < 3000:
        run = dump(glim)
        assert not run.lost
        for tid in {call["tid"] for call in run.named("pwrite64")}:
            numbers = run.counted(tid)
            assert numbers == list(range(numbers[0], numbers[-1] + 1))
            seen += len(numbers)


@also_in_guest
def test_a_noisy_cgroup_does_not_push_out_a_quiet_one(glim, program, processes, cgroups):
    quiet, noisy = (Herd(processes.start(*inside(cgroups.make(f"pods/{name}")), program)) for name in "ab")
    glim.output("flight", "start", "--size", "64K", "--cgroup", cgroups.top / "pods")
    quiet.ask("count", 10)
    noisy.ask("count", 20_000)
    run = dump(glim)
    assert run.counted(quiet.pid) == list(range(10)) and 0 not in run.counted(noisy.pid)


@with_caller
def test_a_crash_loop_is_capped(glim, caller, tmp_path):
    (tmp_path / "dumps").mkdir()
    (tmp_path / "dumps" / "notes.jsonl").write_text("x" * 200_000)
    recorder = start_run(glim, "--size", "16K", "--dump-dir-size", "100K", "-fp", caller.pid)
    caller.ask("count", 1000)
    caller.ask("fail", 50)
    caller.process.send("crash")
    finished(recorder)
    *ours, notes = dumps(tmp_path)
    assert notes.name == "notes.jsonl" and sum(path.stat().st_size for path in ours) <= 100 * 1024
    assert Calls(ours[-1].read_text()).records[-1]["signal"] == "SIGSEGV"
    skipped = re.search(r"(\d+) failures? got no dump", recorder.stderr)
    assert recorder.stderr.count("dumped to") + int(skipped[1] if skipped else 0) == 51


@with_caller
def test_a_full_disk_loses_no_recording(glim, caller, registry, tmp_path):
    (tmp_path / "dumps").mkdir()
    small = [
        "unshare",
        "-m",
        "sh",
        "-c",
        'mount -t tmpfs -o size=8k none dumps && "$@"; s=$?; ls -A dumps; exit $s',
    ]
    recorder = start_run(glim, "-p", caller.pid, wrapper=[*small, "sh"])
    caller.ask("count", 1000)
    line = refusal(glim.run("flight", "dump", "-o", "dumps/saved", wrapper=[*small, "sh"]))
    assert "No space" in line and "goes on" in line
    caller.process.send("crash")
    assert "No space" in finished(recorder).stderr and recorder.stdout == ""
    (path,) = registry.iterdir()
    assert str(path) in recorder.stderr and Calls(path.read_text()).counted() == list(range(1000))


def test_bad_input(glim):
    assert "cgroup" in refusal(glim.run("flight", "start", "--cgroup", "/no/such/place"))
    assert "16K" in refusal(glim.run("flight", "start", "--size", "1", "-p", 1), 2)
    assert "run, start" in refusal(glim.run("flight"), 2)
    assert "no recorder" in refusal(glim.run("flight", "stop"))


def write_units(folder):
    folder.mkdir()
    (folder / UNIT.name).write_text(UNIT.read_text().replace("ExecStart=glim", f"ExecStart={settings.GLIM}"))
    return folder


def test_systemd_accepts_the_unit(processes, tmp_path):
    instance = write_units(tmp_path / "units") / "glim-flight@web.service"
    process = processes.start("systemd-analyze", "verify", instance).wait()
    assert process.status == 0 and "glim" not in process.stderr, process.stderr


BOOT = """
umount --lazy /sys/fs/cgroup && mount -t cgroup2 none /sys/fs/cgroup && mount -t tmpfs none /run &&
mount --bind "$0/state" /var/lib && mount --make-rshared / &&
exec env -i container=test SYSTEMD_UNIT_PATH="$0/units" /lib/systemd/systemd --system
"""


@with_caller
@pytest.mark.guest_only
def test_the_unit_records_a_service(program, processes, cgroups, tmp_path):
    units, fifo = write_units(tmp_path / "units"), tmp_path / "commands"
    (tmp_path / "state").mkdir()
    os.mkfifo(fifo)
    for name in ("sysinit", "basic", "shutdown"):
        (units / f"{name}.target").write_text("[Unit]\nDefaultDependencies=no\n")
    (units / "default.target").write_text("[Unit]\nWants=web.service glim-flight@web.service\n")
    (units / "web.service").write_text(
        f"[Service]\nExecStart=/bin/sh -c 'exec {program.path} <>{fifo}'\n"
        "Restart=always\nStandardOutput=null\n"
    )
    namespaces = ["unshare", "--pid", "--fork", "--mount-proc", "--cgroup", "sh", "-c", BOOT, tmp_path]
    system = processes.start(*inside(cgroups.make("system")), *namespaces)

    def cards():
        inner = Path(f"/proc/{system.pid}/root/run/glim")
        return [card for card in inner.glob("*.recorder") if card.read_bytes().strip(b"\0")]

    system.wait_for(cards, "the recorder ran")
    folder = tmp_path / "state/glim/flight/web"
    for round in (1, 2):  # the second is after a restart
        fifo.write_text(f"count {round}\ncrash\n")
        system.wait_for(lambda: len(list(folder.glob("*.jsonl"))) == round, "it had dumped")
    run = Calls(max(folder.iterdir()).read_text())
    assert run.counted()[-2:] == [0, 1] and run.records[-1]["signal"] == "SIGSEGV"
