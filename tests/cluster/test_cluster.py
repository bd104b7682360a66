"""kubectl glim on a real Kubernetes. The tests share its agents, and the last one deletes them."""

import os
import re
import signal
from pathlib import Path

from harness.ask import Run, entries
from harness.glim import finished, refusal

from kubernetes import KIT, api, bind, bpftool, create_role, eventually, wait_for_text


def uprobes():
    return [link for link in bpftool("link") if link["type"] == "perf_event"]


def test_status_lists_an_agent_on_each_node(plugin):
    rows = [line.split() for line in plugin.output("status").splitlines()[1:]]
    agents = api("/api/v1/namespaces/glim-system/pods")["items"]
    assert [row[0] for row in rows] == ["node1", "node2"]
    assert {tuple(row[:3]) for row in rows} == {
        (agent["spec"]["nodeName"], agent["metadata"]["name"], "Ready") for agent in agents
    }


def test_a_histogram_counts_the_requests_to_both_nodes(plugin, web):
    tracing = plugin.start_tracing("deploy/web", "main.price", "--hist", "--json")
    for pod, requests in zip(web, (30, 12)):
        for qty in range(requests):
            pod.price(qty)
    os.killpg(tracing.pid, signal.SIGINT)
    run = Run(tracing)
    assert entries(run.only_map())["main.price",]["calls"] == 42 and "partial" not in run.summary
    sources = run.records[0]["sources"] + run.of_kind("source")
    assert {source["node"]: source["source"] for source in sources} == {
        "node1": web[0].source,
        "node2": web[1].source,
    }


def test_only_the_role_lets_a_user_into_a_container(plugin, web):
    command = ["--as", "ada", "exec", web[1].name, "--", "cat", "etc/hostname"]
    create_role("default", "reader", apiGroups=[""], resources=["pods"], verbs=["get", "list"])
    bind("default", "reader", "ada")
    assert re.search("forbidden.*--role glim-user", refusal(plugin.run(*command)))
    bind("glim-system", "glim-user", "ada")
    assert plugin.output(*command) == f"{web[1].name}\n"


def test_a_stripped_pod_is_traced_through_a_restart_until_the_plugin_is_killed(plugin, lone):
    tracing = plugin.start_tracing(lone.name, "main.price", "--debug-file", KIT / "server.debug")
    answer = lone.price(3)
    wait_for_text(tracing, f'main.price(qty=3, pod="lone") = {answer} ')
    lone.get("/crash")
    wait_for_text(tracing, f"{lone.source} has restarted")
    lone.wait_until_serving()
    answer = lone.price(4)
    wait_for_text(tracing, f'main.price(qty=4, pod="lone") = {answer} ')
    assert uprobes()
    tracing.signal(signal.SIGKILL)
    eventually(lambda: not uprobes(), "the probes are gone")


def test_a_crashed_pod_has_its_last_system_calls(plugin, lone):
    lone.wait_until_serving()
    crashed = lone.status()["containerID"]
    lone.get("/crash?file=evidence")

    def is_known():
        status = lone.status()
        ends = (status[state].get("terminated", {}) for state in ("state", "lastState"))
        return any(end.get("containerID") == crashed for end in ends)

    eventually(is_known, "Kubernetes knows of the crash")
    dump = plugin.output("flight", "dump", "--previous", lone.name)
    assert re.search(r'openat\(.*"/missing/evidence".* ENOENT(.*\n)+.*exit_group\(3\)', dump), dump


def test_delete_leaves_no_probe_and_no_pin(plugin, web):
    def programs():
        """But for those with which the runtime guards devices."""
        return [program for program in bpftool("prog") if program["type"] != "cgroup_device"]

    tracing = plugin.start_tracing(web[0].name, "main.price")
    assert uprobes() and programs()
    plugin.output("delete")
    assert "glim-system" not in [item["metadata"]["name"] for item in api("/api/v1/namespaces")["items"]]
    assert not programs() and not bpftool("link") and not bpftool("perf") and not bpftool("map")
    assert not list(Path("/sys/fs/bpf").iterdir())
    assert not Path("/sys/kernel/tracing/uprobe_events").read_text()
    assert re.search("on node node1 failed: .*kubectl glim status", finished(tracing).stderr)
    assert web[0].price(1) == 10 + len(web[0].name)
