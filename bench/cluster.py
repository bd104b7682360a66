"""kubectl glim on many simulated nodes, each of which is a simulated_kubectl.c."""

import json
import os
import re
import signal
import subprocess
import time
import urllib.request
from dataclasses import dataclass
from pathlib import Path

from .lab import Lab
from .process import Failure, output_of
from .report import MB, Target, at_most, megabytes, milliseconds, number, percent, print_table, under

NODES = 500
STEADY_SECONDS = 20
# Real pods are described at about this length.
PADDING = {f"annotation-{i}": "x" * 40 for i in range(150)}


@dataclass(frozen=True)
class Merge:
    peak_bytes: int
    core_share: float  # once all nodes are connected
    lateness: float  # the most by which the reader delayed any node's update
    stalest: float  # the most by which the page was behind the nodes, on average over them
    openings_in_a_second: int
    calls_missing: int


def prepare(lab: Lab, directory: Path) -> None:
    def pods(prefix: str) -> str:
        def pod(i: int) -> object:
            status = {"name": "app", "containerID": f"containerd://{i:064x}", "state": {"running": {}}}
            return {
                "metadata": {"name": f"{prefix}-{i}", "namespace": "default", "annotations": PADDING},
                "spec": {"nodeName": f"node-{i}", "containers": [{"name": "app"}]},
                "status": {"phase": "Running", "containerStatuses": [status]},
            }

        return json.dumps({"items": [pod(i) for i in range(NODES)]}, indent=4)

    output_of(["gcc", "-O2", "-o", directory / "kubectl", Path(__file__).with_name("simulated_kubectl.c")])
    (directory / "kubectl-glim").symlink_to(lab.glim)
    (directory / "pods.json").write_text(pods("web"))
    (directory / "agents.json").write_text(pods("glim"))
    start = json.loads(output_of([lab.glim, "list", "--json", "--exe", lab.glim, "main"]).splitlines()[0])
    (directory / "start.json").write_text(json.dumps({**start, "time": "2000-01-01T00:00:00Z"}) + "\n")


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def calls_of(record: dict[str, list[dict[str, dict[str, int]]]]) -> int:
    return sum(entry["value"]["calls"] for entry in record["entries"])


def measure(directory: Path) -> Merge:
    command = [str(directory / "kubectl-glim"), "-l", "app=web", "trace", "--hist", "main.*", "--web", "0"]
    environment = {**os.environ, "PATH": f"{directory}:{os.environ['PATH']}"}
    with subprocess.Popen(
        [*command, "--json", "-o", "run"], cwd=directory, env=environment, stderr=subprocess.PIPE, text=True
    ) as plugin:
        assert plugin.stderr is not None
        try:
            serving, tracing = plugin.stderr.readline(), plugin.stderr.readline()
            if f"tracing {NODES} " not in tracing:
                raise Failure(f"the plugin said: {serving.strip()} {tracing.strip()}")
            url, seen = serving.split()[-1].replace("/?", "/state?"), []
            began, spent = time.monotonic(), cpu_seconds(plugin.pid)
            while time.monotonic() < began + STEADY_SECONDS:
                state = urllib.request.urlopen(url).read()
                seen.append((time.monotonic(), calls_of(json.loads(state)["maps"][0])))
                time.sleep(0.5)
            share = (cpu_seconds(plugin.pid) - spent) / (time.monotonic() - began)
            peak = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{plugin.pid}/status").read_text())[0]
        finally:
            plugin.send_signal(signal.SIGINT)
    nodes = [
        [float(word) for word in line.split()] for line in (directory / "nodes").read_text().splitlines()
    ]
    total = next(record for record in map(json.loads, (directory / "run").open()) if record["event"] == "map")
    per_update = sum(len(entry["value"]["buckets"]) for entry in total["entries"])
    return Merge(
        peak_bytes=int(peak) * 1024,
        core_share=share,
        lateness=max(lateness for _, lateness, _ in nodes),
        stalest=max(sum(at - node[0] for node in nodes) - calls / per_update for at, calls in seen) / NODES,
        openings_in_a_second=max(sum(0 <= b[0] - a[0] < 1 for b in nodes) for a in nodes),
        calls_missing=int(sum(calls for _, _, calls in nodes)) - calls_of(total),
    )


def run(lab: Lab) -> list[Target]:
    """kubectl glim merging 500 simulated nodes, with its page open."""
    with lab.scratch() as directory:
        prepare(lab, directory)
        merge = measure(directory)
    rows = [
        ["Peak resident memory", megabytes(merge.peak_bytes)],
        ["Share of a core", percent(merge.core_share)],
        ["Longest that a node's update waited", milliseconds(merge.lateness)],
        ["Mean age of the updates on the page, at worst", milliseconds(merge.stalest)],
        ["Most connections opened in a second", number(merge.openings_in_a_second)],
        ["Calls missing from the total", number(merge.calls_missing)],
    ]
    print_table(f"Merging {NODES} nodes, each with one update a second", ["Figure", "Measured"], rows)
    return [
        under(f"Merging {NODES} nodes, resident memory", merge.peak_bytes, 200 * MB, megabytes),
        under(f"Merging {NODES} nodes, age of the updates", merge.stalest, 1.5, milliseconds),
        at_most(f"Merging {NODES} nodes, calls missing", abs(merge.calls_missing), 0, number),
    ]
