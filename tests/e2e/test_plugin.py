"""kubectl glim, with real agents behind a mock kubectl. tests/cluster has it on a real Kubernetes."""

import os
import re
import signal
import subprocess
import time
import urllib.request
from collections import Counter
from datetime import datetime

import pytest
import yaml

from harness.ask import Run, entries
from harness.glim import finished, refusal
from harness.mock_cluster import MockCluster, metadata
from harness.programs import one_c, programs

with_service = programs(one_c("service"))
UNLIMITED = ("--budget", "off")


@pytest.fixture
def cluster(processes, cgroups):
    return MockCluster(processes, cgroups)


@pytest.fixture
def pods(cluster, program):
    for node in "ab":
        cluster.add_agent(node)
    return [cluster.add_pod(f"web-{node}", node, program) for node in "ab"]


def interrupt(process):
    """As a terminal does: the whole of the foreground gets it."""
    os.killpg(process.pid, signal.SIGINT)
    return finished(process)


def calls_in(run):
    return entries(run.only_map())["step",]["calls"]


@with_service
def test_a_histogram_adds_up_over_the_nodes(cluster, pods):
    flags = ["--context", "prod", "-n", "default"]
    tracing = cluster.start_tracing(*flags, "trace", "deploy/web", "step", "--hist", "--json", *UNLIMITED)
    pods[0].service.work(300)
    pods[1].service.work(45)
    run = Run(interrupt(tracing))
    assert calls_in(run) == run.summary["probes"][0]["hits"] == 345 and "partial" not in run.summary
    sources = run.records[0]["sources"] + run.of_kind("source")
    assert {(start["source"], start["node"]) for start in sources} == {
        (pods[0].source, "a"),
        (pods[1].source, "b"),
    }
    assert all(start["host"]["kernel"] == os.uname().release for start in sources)
    assert all(call[:2] == ["--context", "prod"] for call in cluster.calls())
    assert run.messages.splitlines()[0] == "glim: tracing 2 containers on 2 nodes"


@with_service
def test_events_are_labelled_and_a_count_ends_them(cluster, pods):
    tracing = cluster.start_tracing("-l", "app=web", "trace", "-n", "5", "--show", "i", "step")
    pods[0].service.work(2)
    tracing.wait_for(lambda: tracing.stdout.count("\n") == 2, "it showed the first pod's calls")
    pods[1].service.work(50)
    shown = re.findall(r"^[\d:.]+ (\S+) \S+ step\(i=(\d)\) = \d", finished(tracing).stdout, re.M)
    assert shown == [(pods[pod].source, i) for pod, i in zip((0, 0, 1, 1, 1), "01012")]


@with_service
def test_a_script_and_debug_data_are_sent_along(cluster, program, tmp_path):
    stripped, script = tmp_path / "stripped", tmp_path / "it's $(a) script.bt"
    subprocess.run(["strip", "-o", stripped, program], check=True)
    (tmp_path / "app.debug").write_bytes(program.path.read_bytes() + bytes(300_000))
    script.write_text("uprobe:step { @[str($1), args.i % 2] = count(); }")
    for node in "ab":
        cluster.add_agent(node)
    pods = [cluster.add_pod(f"web-{node}", node, stripped) for node in "ab"]
    word = "`touch x`; $HOME '\""
    asking = cluster.start_tracing("ask", "deploy/web", script, word, "--debug-file", "app.debug", "--json")
    for pod in pods:
        pod.service.work(5)
    assert entries(Run(interrupt(asking)).only_map()) == {(word, 0): 6, (word, 1): 4}


@with_service
def test_what_a_script_prints_in_turn_is_added_up(cluster, pods):
    script = (
        "uprobe:step { @ = count(); } interval:ms:200 { print(@); clear(@); } END { print(@); clear(@); }"
    )
    asking = cluster.start_tracing("ask", "deploy/web", "-e", script)
    for pod in pods:
        pod.service.work(21)
    asking.wait_for(lambda: "@: " in asking.stdout, "it printed while it ran")
    assert sum(map(int, re.findall(r"^@: (\d+)", interrupt(asking).stdout, re.M))) == 42


@with_service
def test_the_page_and_the_metrics_show_the_sum(cluster, pods):
    tracing = cluster.start_tracing("trace", "deploy/web", "step", "--hist", "--web", "0", *UNLIMITED)
    url = re.search(r"http://\S+", tracing.stderr)[0].replace("/?", "/metrics?")
    for pod in pods:
        pod.service.work(100)
    tracing.wait_for(lambda: re.search(rb"_count{.*step.*} 200\n", urllib.request.urlopen(url).read()), "200")
    assert b"\nglim_run_gaps 0\n" in urllib.request.urlopen(url).read()
    os.kill(cluster.connection_to("a"), signal.SIGKILL)
    tracing.wait_for(lambda: b"\nglim_run_gaps 1\n" in urllib.request.urlopen(url).read(), "it had a gap")
    ended = interrupt(tracing)
    assert re.search(r"^ +200 +0 .* step$", ended.stdout, re.M) and "glim: 1 event, 0 lost" in ended.stderr


@with_service
def test_a_total_is_told_from_the_rounds(cluster, pods):
    script = "uprobe:step { @n = count(); } interval:ms:200 { print(@n); }"
    asking = cluster.start_tracing("ask", "deploy/web", "-e", script)
    pods[0].service.work(3)
    asking.wait_for(lambda: "@n: 3" in asking.stdout, "it printed while it ran")
    assert interrupt(asking).stderr.count("@n, added up over the whole run:") == 1


@with_service
def test_the_other_commands(cluster, pods):
    assert cluster.output("list", "deploy/web", "ste*").startswith("step(long int i")
    assert [
        record["fn"] for record in Run(cluster.start("list", "web-a", "step", "--json")).of_kind("function")
    ] == ["step"]
    samples = Run(cluster.start("peek", "deploy/web", "padding[1]", "--json")).of_kind("sample")
    assert {sample["source"]: sample["values"]["padding[1]"] for sample in samples} == {
        pod.source: 49 for pod in pods
    }
    watching = cluster.start_tracing("syscalls", "deploy/web", "-e", "trace=write")
    pods[1].service.work(1)
    assert re.fullmatch(rf'{pods[1].source} write\(1, "sum 1\\n", 6\) += 6\n', interrupt(watching).stdout)
    profile = Run(cluster.start("profile", "deploy/web", "--off-cpu", "-d", "300ms", "--json"))
    waiting = {stack["source"] for stack in profile.of_kind("stack") if "main" in str(stack["frames"])}
    assert waiting == {pod.source for pod in pods}
    assert cluster.output("exec", "web-b", "--", "printenv", "GLIM_PID") == f"{pods[1].service.pid}\n"


@with_service
def test_a_restarted_container_is_picked_up(cluster, pods):
    pod = pods[0]
    tracing = cluster.start_tracing("trace", pod.name, "step", "--json")
    pod.service.work(3)
    pod.crash()
    tracing.wait_for(lambda: "has stopped" in tracing.stderr, "it noticed the crash")
    pod.start()
    tracing.wait_for(lambda: "has restarted" in tracing.stderr, "it found the new container")
    pod.service.work(4)
    tracing.wait_for(lambda: tracing.stdout.count('"return"') == 7, "it showed the new calls")
    cluster.objects.remove(pod.object)
    pod.crash()
    run = Run(tracing)
    assert len({(call["source"], call["id"]) for call in run.of_kind("call")}) == 7
    assert len(run.of_kind("source")) == 1 and "missed" in run.summary["gaps"][0]


@with_service
def test_nodes_that_fail_are_named_and_the_rest_go_on(cluster, pods, program):
    cluster.add_agent("c", refusal="error: unable to upgrade connection: dial tcp: i/o timeout")
    for node in "cd":
        cluster.add_pod(f"web-{node}", node, program)
    saving = ["--json", "--every", "100ms", *UNLIMITED]
    tracing = cluster.start_tracing("trace", "deploy/web", "step", "--hist", *saving)
    pods[0].service.work(10)
    tracing.wait_for(lambda: '"calls":10,' in tracing.stdout, "it had a snapshot")
    os.kill(cluster.connection_to("a"), signal.SIGKILL)
    tracing.wait_for(lambda: "node a failed" in tracing.stderr, "it noticed")
    pods[1].service.work(7)
    run = Run(interrupt(tracing))
    assert calls_in(run) == 17 and run.summary["partial"] and "partial: 3 containers" in run.messages
    assert Counter(re.findall(r"node (\w)", " ".join(run.summary["gaps"]))) == Counter("acd")


@with_service
@pytest.mark.parametrize("mishap", ["agent stopped", "plugin suspended", "node frozen"])
def test_a_run_that_is_cut_short_on_a_node_is_partial(cluster, pods, mishap):
    code = pods[0].service.code()
    tracing = cluster.start_tracing("trace", "deploy/web", "step", "--json")
    if mishap == "plugin suspended":
        tracing.signal(signal.SIGSTOP)
        tracing.wait_for(lambda: pods[0].service.code() == code, "the agent gave up")
        tracing.signal(signal.SIGCONT)
    else:
        os.kill(cluster.connection_to("a"), signal.SIGTERM if mishap == "agent stopped" else signal.SIGSTOP)
    tracing.wait_for(lambda: "node a failed" in tracing.stderr, "it noticed")
    if mishap != "plugin suspended":
        pods[1].service.work(1)
        tracing.wait_for(lambda: '"return"' in tracing.stdout, "the quiet node went on")
    tracing.signal(signal.SIGINT)
    assert Run(tracing).summary["partial"]


@with_service
@pytest.mark.parametrize("ending", ["killed", "closed pipe", "interrupted twice"])
def test_no_probe_outlives_the_plugin(cluster, pods, ending):
    codes = [pod.service.code() for pod in pods]
    tracing = cluster.start_tracing("trace", "deploy/web", "step", stdout=subprocess.PIPE)
    assert pods[0].service.code() != codes[0]
    if ending == "killed":
        tracing.signal(signal.SIGKILL)
    elif ending == "closed pipe":
        tracing.popen.stdout.close()
    else:
        os.kill(cluster.connection_to("a"), signal.SIGSTOP)
        tracing.signal(signal.SIGINT)
        tracing.wait_for(lambda: pods[1].service.code() == codes[1], "the other node stopped")
        tracing.signal(signal.SIGINT)
    tracing.wait()
    for pod, code in zip(pods, codes):
        pod.service.check_unharmed(code)


@with_service
def test_a_crashed_container_has_its_dump(cluster, pods):
    pod = pods[0]
    assert "apply --flight" in refusal(cluster.run("flight", "dump", pod.name))
    cluster.output("flight", "start", pod.name)
    try:
        pod.service.work(2)
        pod.crash()
        assert "CrashLoopBackOff" in refusal(cluster.run("trace", pod.name, "step"))
        assert cluster.output("flight", "dump", pod.name).endswith("+++ killed by SIGKILL +++\n")
        pod.start()
        pod.service.work(1)
        both, previous = (cluster.output("flight", "dump", pod.name, *more) for more in ([], ["--previous"]))
        assert re.findall(r"sum \d|killed", both) == ["sum 5", "killed", "sum 1"] and "sum 1" not in previous
        assert len(Run(cluster.start("flight", "status", pod.name, "--json")).of_kind("recorder")) == 1
    finally:
        cluster.output("flight", "stop", pod.name)


@with_service
def test_each_mistake_gets_one_line_with_its_fix(cluster, program, tmp_path):
    def complaint(*arguments, status=1):
        return refusal(cluster.run(*arguments), status)

    (tmp_path / "kept").write_text("precious")
    pod = cluster.add_pod("web-a", "a", program, containers=("app", "proxy"))
    assert re.search("--container.*app, proxy", complaint("trace", "web-a", "step"))
    assert "no container db" in complaint("-c", "db", "trace", "web-a", "step")
    pod.object["metadata"]["annotations"] = {"kubectl.kubernetes.io/default-container": "app"}
    cluster.publish()
    assert "kubectl glim apply" in complaint("trace", "web-a", "step") + complaint("status")
    assert "no pod web-z in namespace shop" in complaint("-n", "shop", "trace", "web-z", "step")
    assert "no deploy/db" in complaint("profile", "deploy/db")
    assert "app=db has no pods" in complaint("syscalls", "--selector", "app=db")
    forbidden = (
        'Error from server (Forbidden): pods "glim-a" is forbidden: User "ada" cannot create "pods/exec"'
    )
    cluster.add_agent("a")
    for quirks, expected in [
        ({"refusal": forbidden}, "create rolebinding"),
        ({"plugin_version": "9.9"}, "--image"),
        ({"env": {"GLIM_EXPIRES": "2020-01-01T00:00:00Z"}}, "apply --ttl"),
        ({}, "did you mean step"),
    ]:
        cluster.quirks["glim-a"] = quirks
        cluster.publish()
        assert expected in complaint("trace", "web-a", "stepp", "-o", "kept")
    assert cluster.run("ask", "web-a", "-e", "uprobe:step { oops(); }").stderr.endswith(" ^^^^^^\n")
    assert "kubectl glim -n shop" in complaint("trace", "-n", "shop", "web-a", "step", status=2)
    assert "cannot go with" in complaint("trace", "web-a", "step", "--hist", "--entry", status=2)
    assert "no option -p" in complaint("trace", "-p", "1", "step", status=2)
    assert "before the command" in complaint("--json", "trace", status=2)
    assert "pods come first" in complaint("trace", "main.*", status=2)
    assert "--ttl" in complaint("apply", "--ttl", "soon", status=2)
    assert (tmp_path / "kept").read_text() == "precious"


def test_the_manifest_needs_no_kubectl(cluster, processes):
    def run(*arguments):
        return finished(
            processes.start(cluster.folder / "kubectl-glim", *arguments, env={"PATH": "/nowhere"})
        )

    assert "kubectl is not on the PATH" in refusal(run("status"))
    text = run(
        "-n", "shop", "apply", "--dry-run", "--image", "r/glim:1", "--ttl", "1h", "--flight", "deploy/web"
    ).stdout
    namespace, role, daemons = yaml.safe_load_all(text)
    pod = daemons["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    assert namespace["metadata"]["name"] == role["metadata"]["namespace"] == daemons["metadata"]["namespace"]
    assert pod["hostPID"] and not pod["automountServiceAccountToken"] and container["resources"]["limits"]
    assert not container["securityContext"]["privileged"] and container["image"] == "r/glim:1"
    assert container["command"][-2:] == ["--record", "shop/web-*-*"]
    assert all(
        mount.get("readOnly")
        for mount, volume in zip(container["volumeMounts"], pod["volumes"])
        if "hostPath" in volume
    )
    assert 3500 < datetime.fromisoformat(container["env"][1]["value"]).timestamp() - time.time() <= 3601
    assert "GLIM_EXPIRES" not in run("apply", "--dry-run", "--ttl", "off").stdout


@with_service
def test_apply_waits_for_the_agents(cluster, pods):
    counts = {"desiredNumberScheduled": 2, "updatedNumberScheduled": 2}
    labels = {"app.kubernetes.io/name": "glim"}
    cluster.objects.append(
        {"kind": "DaemonSet", "metadata": metadata("glim", "glim-system", **labels), "status": counts}
    )
    pods[0].object["metadata"].update(name="web-5d7-x2x7k", generateName="web-5d7-")
    pods[0].object["metadata"]["labels"]["pod-template-hash"] = "5d7"
    cluster.publish()
    assert "agents run on 2 nodes" in cluster.run("apply", "--flight", "-l", "app=web").stderr
    assert re.findall(r'"--record", "(.*?)"', (cluster.folder / "applied.yaml").read_text()) == [
        "default/web-*-*",
        "default/web-b",
    ]
    counts["desiredNumberScheduled"] = counts["updatedNumberScheduled"] = 3
    cluster.add_agent("c", state={"waiting": {"reason": "ImagePullBackOff"}})
    applying = cluster.run("apply", "--image", "glim:test")
    assert applying.status == 1 and "node c cannot get the image glim:test" in applying.stderr
    assert [line.split()[2] for line in cluster.output("status").splitlines()] == [
        "STATE",
        "Ready",
        "Ready",
        "ImagePullBackOff",
    ]
    assert "deleted" in cluster.run("delete").stderr
