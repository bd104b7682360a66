"""A cluster of which only Kubernetes is made up: its containers are cgroups here, and its agents are real."""

import json
import os
import re
import shutil
import sys
import uuid
from pathlib import Path

from . import settings
from .cgroups import inside
from .glim import finished
from .service import Service


def metadata(name, namespace="default", **labels):
    return {"name": name, "namespace": namespace, "uid": str(uuid.uuid4()), "labels": labels}


class Pod:
    """Its first container runs one of the service fixtures."""

    def __init__(self, cluster, name, node, program, containers):
        self.cluster, self.program, self.name = cluster, program, name
        self.source = f"default/{name}/{containers[0]}"
        self.status = {"name": containers[0], "image": "web:1"}
        self.object = {
            "kind": "Pod",
            "metadata": metadata(name, app="web"),
            "spec": {"nodeName": node, "containers": [{"name": name} for name in containers]},
            "status": {"phase": "Running", "containerStatuses": [self.status]},
        }
        self.folder = cluster.cgroups.make(f"pod{self.object['metadata']['uid']}")

    def start(self):
        self.id = uuid.uuid4().hex * 2
        (self.folder / self.id).mkdir()
        self.service = Service(self.cluster.processes.start(*inside(self.folder / self.id), self.program))
        self.status.update(containerID=f"containerd://{self.id}", state={"running": {}})
        self.cluster.publish()

    def crash(self):
        self.cluster.cgroups.remove(self.folder / self.id)
        self.status["lastState"] = {"terminated": {"containerID": self.status["containerID"]}}
        self.status["state"] = {"waiting": {"reason": "CrashLoopBackOff"}}
        self.cluster.publish()


class MockCluster:
    def __init__(self, processes, cgroups):
        self.processes, self.cgroups = processes, cgroups
        self.folder = processes.directory / "cluster"
        self.folder.mkdir()
        script = Path(__file__).with_name("mock_kubectl.py")
        (self.folder / "kubectl").write_text(f"#!{sys.executable} -IS\n{script.read_text()}")
        (self.folder / "kubectl").chmod(0o755)
        (self.folder / "kubectl-glim").symlink_to(settings.GLIM)
        selector = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["web"]}]}
        self.objects = [{"kind": "Deployment", "metadata": metadata("web"), "spec": {"selector": selector}}]
        self.quirks = {}
        self.publish()

    def publish(self):
        state = {"objects": self.objects, "quirks": self.quirks, "glim": str(settings.GLIM)}
        (self.folder / "next.json").write_text(json.dumps(state))
        os.replace(self.folder / "next.json", self.folder / "cluster.json")

    def add_agent(self, node, state=None, **quirks):
        self.quirks[f"glim-{node}"] = quirks
        status = {"name": "glim", "state": state or {"running": {}}}
        self.objects.append(
            {
                "kind": "Pod",
                "metadata": metadata(f"glim-{node}", "glim-system", **{"app.kubernetes.io/name": "glim"}),
                "spec": {"nodeName": node, "containers": [{"name": "glim", "image": "glim:test"}]},
                "status": {"phase": "Running", "containerStatuses": [status]},
            }
        )
        self.publish()

    def add_pod(self, name, node, program, containers=("app",)):
        """With a copy of the program, as each node has its own."""
        (self.folder / name).mkdir()
        pod = Pod(self, name, node, shutil.copy(program, self.folder / name), containers)
        self.objects.append(pod.object)
        pod.start()
        return pod

    def connection_to(self, node):
        return int((self.folder / f"glim-{node}.pid").read_text())

    def calls(self):
        return [json.loads(line) for line in (self.folder / "calls").read_text().splitlines()]

    def start(self, *arguments, **options):
        path = f"{self.folder}:{os.environ['PATH']}"
        environment = {**os.environ, "PATH": path, "MOCK_CLUSTER": str(self.folder)}
        return self.processes.start(self.folder / "kubectl-glim", *arguments, env=environment, **options)

    def run(self, *arguments):
        return finished(self.start(*arguments))

    def output(self, *arguments):
        process = self.run(*arguments)
        assert process.status == 0, process.stderr
        return process.stdout

    def start_tracing(self, *arguments, **options):
        process = self.start(*arguments, **options)
        process.wait_for(lambda: re.search("^glim: tracing", process.stderr, re.M), "it was tracing")
        return process
