"""`glim agent serve --record`, on a node whose pods are cgroups and log folders that the test makes."""

import contextlib
import ctypes
import errno
import os
import re
import shutil
import signal
import struct
import time
import uuid
from pathlib import Path

import pytest
from harness.caller import CALLER, Calls
from harness.cgroups import Container, inside
from harness.glim import finished, refusal
from harness.herd import Herd
from harness.process import wait_until
from harness.programs import programs
from harness.trace import parse_records

with_caller = programs(CALLER)
also_in_guest = programs(CALLER, guest=True)
SYS_BPF, GET_FD_BY_ID = 321, {"prog": 13, "map": 14, "link": 30}
AS_IN_THE_MANIFEST = [
    "unshare",
    "--cgroup",
    "setpriv",
    "--no-new-privs",
    "--inh-caps=-all",
    "--bounding-set=-all,+sys_admin,+sys_ptrace,+dac_read_search,+syslog",
]
CGROUPFS = ("kubepods/burstable/pod{uid}", "{id}")
SYSTEMD = ("kubepods.slice/kubepods-pod{underscored}.slice", "cri-containerd-{id}.scope")


class Pod:
    def __init__(self, node, title, layout=CGROUPFS):
        self.node, self.title, self.uid, self.leaf = node, title, str(uuid.uuid4()), layout[1]
        self.cgroup = node.cgroups.make(
            layout[0].format(uid=self.uid, underscored=self.uid.replace("-", "_"))
        )
        self.logs = node.logs / f"{title.replace('/', '_')}_{self.uid}"
        self.logs.mkdir()

    def folder_of(self, container):
        return self.cgroup / self.leaf.format(id=container)

    def start(self, program, below="."):
        """A new container's id, and its process."""
        container = uuid.uuid4().hex * 2
        folder = self.folder_of(container) / below
        folder.mkdir(parents=True)
        return container, Herd(self.node.processes.start(*inside(folder), program))

    def crash(self, container, caller, count):
        caller.ask("count", count)
        caller.process.send("crash")
        caller.process.wait()
        self.node.cgroups.remove(self.folder_of(container))

    def run_and_crash(self, program, count):
        container, caller = self.start(program)
        self.crash(container, caller, count)
        self.node.agent.wait_for(lambda: self.node.kept(container), "the recording was kept")
        return container

    def delete(self):
        self.node.cgroups.remove(self.cgroup)
        self.logs.rmdir()


class Node:
    def __init__(self, glim, processes, cgroups, folders):
        self.glim, self.processes, self.cgroups, self.agent = glim, processes, cgroups, None
        self.logs, self.registry, self.temporary = folders

    def serve(self, *patterns, **environment):
        options = [f"--record={pattern}" for pattern in patterns]
        self.agent = self.glim.start(
            "agent", "serve", *options, wrapper=AS_IN_THE_MANIFEST, env={**os.environ, **environment}
        )
        self.await_line("is ready")

    def await_line(self, text, times=1):
        self.agent.wait_for(lambda: self.agent.stderr.count(text) >= times, f"it said {text!r}")

    def add_recorded(self, title, layout=CGROUPFS):
        pod = Pod(self, title, layout)
        self.await_line(f"glim: recording pod {title}\n")
        return pod

    def recorders(self):
        records = parse_records(self.glim.output("flight", "status", "--json"))
        return {record["target"].split()[1]: record for record in records if record["event"] == "recorder"}

    def run(self, *arguments):
        return self.glim.run("agent", "run", "--", *arguments, wrapper=AS_IN_THE_MANIFEST)

    def dump(self, container):
        process = self.run("flight", "dump", "--container", container)
        assert process.status == 0, process.stderr
        return Calls(process.stdout)

    def has_no_recording(self, container):
        return "no recording of" in refusal(self.run("flight", "dump", "--container", container))

    def kept(self, container=""):
        return list(self.registry.glob(f"containers/*{container}.ring"))

    def await_kept_size(self, most):
        def fits():
            with contextlib.suppress(FileNotFoundError):
                return sum(path.stat().st_size for path in self.kept()) <= most

        wait_until(fits, "the oldest recordings to go")

    def files(self):
        return [*self.registry.iterdir(), *self.temporary.iterdir()]


@pytest.fixture
def node(glim, processes, cgroups, tmp_path, monkeypatch):
    folders = {name: tmp_path / name for name in ("GLIM_POD_LOGS", "GLIM_RUN_DIR", "TMPDIR")}
    for name, folder in folders.items():
        folder.mkdir()
        monkeypatch.setenv(name, str(folder))
    made = Node(glim, processes, cgroups, folders.values())
    yield made
    if made.agent:
        made.agent.signal(signal.SIGTERM)
        finished(made.agent)


def bpf_objects(pid):
    """The programs, maps and links that a process holds, by their ids."""
    texts = (path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir())
    return {found for text in texts for found in re.findall(r"^(prog|map|link)_id:\s+(\d+)", text, re.M)}


def large_maps(pid):
    texts = (path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir())
    return [
        re.search(r"map_id:\s+(\d+)", text)[1] for text in texts if re.search(r"value_size:\s+\d{7}", text)
    ]


def exists(kind, number):
    request = ctypes.create_string_buffer(struct.pack("I", int(number)), 12)
    fd = ctypes.CDLL(None, use_errno=True).syscall(SYS_BPF, GET_FD_BY_ID[kind], request, len(request))
    if fd >= 0:
        os.close(fd)
    return fd >= 0 or ctypes.get_errno() != errno.ENOENT


def await_release(objects):
    assert {kind for kind, _ in objects} == set(GET_FD_BY_ID)
    wait_until(lambda: not any(exists(*each) for each in objects), "the kernel to free them")


def anonymous_kilobytes(pid):
    return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


@with_caller
@pytest.mark.parametrize("layout", [CGROUPFS, SYSTEMD], ids=["cgroupfs", "systemd"])
def test_each_container_has_its_own_recording(node, program, layout):
    node.serve("shop/web-*-*")
    pod = node.add_recorded("shop/web-5d78c9869d-x2x7k", layout)
    sidecar, quiet = pod.start(program, below="own/cgroup")
    quiet.ask("count", 2)
    crashed = pod.run_and_crash(program, 20_000)
    present, caller = pod.start(program)
    caller.ask("count", 3)

    run = node.dump(f"containerd://{crashed}")
    numbers = run.counted()
    assert len(numbers) > 1000 and numbers == list(range(20_000 - len(numbers), 20_000))
    assert run.records[-1]["signal"] == "SIGSEGV" and "SIGSEGV" in run.start["dump"]["reason"]
    assert run.start["dump"]["overwritten"]
    assert node.dump(sidecar[:12]).counted() == [0, 1]
    run = node.dump(present)
    assert run.counted() == [0, 1, 2] and not run.start["dump"]["overwritten"]
    assert node.has_no_recording(uuid.uuid4().hex)


@with_caller
def test_a_real_container_is_recorded_from_its_start(node, program, processes, cgroups, tmp_path):
    (tmp_path / "image").mkdir()
    shutil.copy(program, tmp_path / "image" / "herd")
    node.serve("shop/*")
    pod, name = node.add_recorded("shop/web-0"), uuid.uuid4().hex * 2
    container = Container(
        processes, cgroups, tmp_path / "image", pod.folder_of(name).relative_to(cgroups.top)
    )
    container.ask("count", 4)
    wait_until(lambda: "/herd" in str(node.dump(name).start["targets"]), "the program to be noted")
    container.process.send("quit 3")
    container.process.wait()
    node.agent.wait_for(lambda: node.kept(name), "the recording was kept")
    run = node.dump(name)
    assert run.named("execve")[-1]["args"][0] == "/herd" and run.counted() == [0, 1, 2, 3]
    assert run.start["dump"]["reason"] == f"the container ended: process {container.pid} exited with 3"
    assert [target["pid"] for target in run.start["targets"]] == [container.pid]


@with_caller
def test_only_pods_that_fit_are_recorded(node, program):
    fitting = [Pod(node, title) for title in ("shop/web-5d78c9869d-x2x7k", "shop/db-0", "bank/ledger")]
    others = ("shop/web-admin-5d78c9869d-x2x7k", "shop/db-main", "shops/db-0", "glim-system/ledger")
    unrecorded = [Pod(node, title) for title in others][0]
    early, caller = fitting[0].start(program)
    wait_until(lambda: Path(f"/proc/{caller.pid}/syscall").read_text().startswith("0 "), "its read")
    node.serve("shop/web-*-*", "shop/db-*", "*/ledger")
    node.await_line("glim: recording pod", 3)
    assert set(node.recorders()) == {pod.uid for pod in fitting}
    assert [(call["event"], call["name"]) for call in node.dump(early).records] == [
        ("syscall_pending", "read")
    ]
    container, caller = unrecorded.start(program)
    assert node.has_no_recording(container)
    unrecorded.crash(container, caller, 1)
    assert node.has_no_recording(container)


@with_caller
def test_restarts_take_no_more_memory(node, program, monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", f"{os.environ.get('ASAN_OPTIONS', '')}:quarantine_size_mb=0")
    node.serve("shop/*")
    pod, neighbour = node.add_recorded("shop/web-0"), node.add_recorded("shop/db-0")
    rare = neighbour.run_and_crash(program, 2)
    containers = [pod.run_and_crash(program, 10_000) for _ in range(10)]
    before = node.recorders()[pod.uid]
    objects, memory = bpf_objects(before["pid"]), anonymous_kilobytes(before["pid"])
    containers += [pod.run_and_crash(program, 10_000 + extra) for extra in range(70)]

    after = node.recorders()[pod.uid]
    assert (after["pid"], after["rings"], bpf_objects(after["pid"])) == (before["pid"], 8, objects)
    assert anonymous_kilobytes(after["pid"]) < memory + 8192
    node.await_kept_size(17 << 20)
    assert node.has_no_recording(containers[0]) and node.dump(rare).counted() == [0, 1]
    assert [node.dump(containers[back]).counted()[-1] for back in (-12, -1)] == [10_057, 10_068]


@with_caller
def test_pods_that_come_and_go_take_no_more_space(node, program):
    node.serve("shop/*")
    for number in range(6):
        pod = node.add_recorded(f"shop/job-{number}")
        containers = [pod.run_and_crash(program, 10_000) for _ in range(14)]
        pod.delete()
    node.await_line("no longer recording", 6)
    node.await_kept_size(64 << 20)
    assert node.dump(containers[0]).counted()[-1] == 9999 and not node.recorders()


def test_a_pod_without_a_cgroup_is_named(node):
    (node.logs / f"shop_web-0_{uuid.uuid4()}").mkdir()
    node.serve("shop/*")
    node.await_line("not recording shop/web-0")


@with_caller
def test_a_deleted_pod_frees_its_recorder(node, program):
    node.serve("shop/*")
    pod = node.add_recorded("shop/web-0")
    objects = bpf_objects(node.recorders()[pod.uid]["pid"])
    container, caller = pod.start(program)
    caller.ask("count", 2)
    pod.delete()
    node.await_line("no longer recording pod shop/web-0")
    await_release(objects)
    run = node.dump(container)
    assert run.counted() == [0, 1] and run.records[-1]["signal"] == "SIGKILL" and not node.recorders()


@with_caller
def test_a_recorder_that_is_killed_is_replaced(node, program):
    node.serve("shop/*")
    pod = node.add_recorded("shop/web-0")
    os.kill(node.recorders()[pod.uid]["pid"], signal.SIGKILL)
    node.await_line("glim: recording pod shop/web-0", 2)
    assert "was killed" in node.agent.stderr
    assert node.dump(pod.run_and_crash(program, 2)).counted() == [0, 1]


@also_in_guest
def test_pods_share_two_links_that_outlive_any_one_recorder(node, program):
    def held(pod):
        return bpf_objects(node.recorders()[pod.uid]["pid"])

    pods = [Pod(node, f"shop/web-{number}") for number in range(3)]
    for pod in pods[:2]:
        assert node.glim.run("flight", "start", "--pod", pod.uid).status == 0
    try:
        shared, first = held(pods[0]) & held(pods[1]), node.recorders()[pods[0].uid]["pid"]
        assert sum(kind == "link" for kind, _ in shared) == 2
        large = {("map", number) for number in large_maps(first)}
        os.kill(first, signal.SIGKILL)
        wait_until(lambda: not any(exists(*each) for each in large), "the kernel to free its rings")
        assert large and node.glim.run("flight", "start", "--pod", pods[2].uid).status == 0
        assert shared <= held(pods[2])
        for count, pod in enumerate(pods[1:], 1):
            container, caller = pod.start(program)
            caller.ask("count", count)
            assert Calls(node.glim.output("flight", "dump", "--container", container)).counted() == list(
                range(count)
            )
    finally:
        for uid in node.recorders():
            node.glim.run("flight", "stop", "--pod", uid)
    await_release(shared)


@with_caller
def test_sigterm_leaves_nothing(node, program):
    node.serve("shop/*")
    pods = [node.add_recorded(f"shop/web-{number}") for number in range(3)]
    for pod in pods:
        pod.run_and_crash(program, 1)
    pods[0].delete()
    node.await_line("no longer recording")
    by_hand = Pod(node, "bank/ledger")
    assert node.run("flight", "start", "--pod", by_hand.uid).status == 0
    pids = {uid: recorder["pid"] for uid, recorder in node.recorders().items()}
    objects = set().union(*map(bpf_objects, pids.values()))
    os.kill(pids[pods[1].uid], signal.SIGSTOP)  # so it must be killed, and cannot tidy up
    node.agent.signal(signal.SIGTERM)
    assert finished(node.agent).status == 0 and len(pids) == 3
    assert node.files() == []
    await_release(objects)


@with_caller
def test_the_ttl_leaves_nothing(node, program):
    expiry = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 12))
    node.serve("shop/*", GLIM_EXPIRES=expiry)
    pod = node.add_recorded("shop/web-0")
    objects = bpf_objects(node.recorders()[pod.uid]["pid"])
    container = pod.run_and_crash(program, 1)
    node.await_line("TTL ran out")
    Pod(node, "shop/web-1")
    await_release(objects)
    assert node.has_no_recording(container) and node.files() == [] and node.agent.status is None

    node.agent.signal(signal.SIGTERM)
    finished(node.agent)
    node.serve("shop/*", GLIM_EXPIRES=expiry)
    node.await_line("TTL ran out")
    assert not node.recorders()


@pytest.mark.parametrize("pattern", ["web", "shop/", "/web", "shop/a/b", "sh*/web"])
def test_a_bad_pattern(node, glim, pattern):
    assert "NAMESPACE/PODS" in refusal(glim.run("agent", "serve", "--record", pattern), 2)
