"""The cluster of scripts/cluster. It is asked over HTTP, since each run of kubectl costs seconds there."""

import http.client
import json
import os
import ssl
import subprocess
import time
from pathlib import Path

from harness import settings
from harness.glim import finished

KIT = Path(os.environ.get("GLIM_TEST_KIT", "/nowhere"))
RBAC = "/apis/rbac.authorization.k8s.io/v1"


def api(path, body=None):
    """As the administrator. With a body, it creates that."""
    context = ssl.create_default_context(cafile=KIT / "certificate.pem")
    context.load_cert_chain(KIT / "certificate.pem", KIT / "key.pem")
    connection = http.client.HTTPSConnection("127.0.0.1", 6443, context=context, timeout=settings.PATIENCE)
    headers = {"Content-Type": "application/json"}
    connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
    with connection.getresponse() as response:
        answer = json.load(response)
    assert response.status < 300, answer
    return answer


def eventually(look, what):
    """Looks seldom, to leave the one processor to the cluster."""
    deadline = time.monotonic() + settings.PATIENCE
    while not (found := look()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(1)
    return found


def _pod(app, program, **placement):
    container = {"name": "app", "image": "localhost/workload:1", "command": [program]}
    spec = {"containers": [container], "automountServiceAccountToken": False, **placement}
    return {
        "metadata": {"name": app, "labels": {"app": app}},
        "spec": {**spec, "securityContext": {"runAsUser": 1000, "runAsGroup": 1000}},
    }


def create_pod(name, program, node):
    api("/api/v1/namespaces/default/pods", _pod(name, program, nodeName=node))


def create_deployment(name, program):
    selector = {"matchLabels": {"app": name}}
    rule = {"labelSelector": selector, "topologyKey": "kubernetes.io/hostname"}
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [rule]}}
    spec = {"replicas": 2, "selector": selector, "template": _pod(name, program, affinity=apart)}
    api("/apis/apps/v1/namespaces/default/deployments", {"metadata": {"name": name}, "spec": spec})


def create_role(namespace, name, **rule):
    api(f"{RBAC}/namespaces/{namespace}/roles", {"metadata": {"name": name}, "rules": [rule]})


def bind(namespace, role, user):
    binding = {"roleRef": {"kind": "Role", "name": role}, "subjects": [{"kind": "User", "name": user}]}
    api(f"{RBAC}/namespaces/{namespace}/rolebindings", {"metadata": {"name": f"{user}-{role}"}, **binding})


class Pod:
    """One that runs server/main.go."""

    def __init__(self, description):
        self.name, self.node = description["metadata"]["name"], description["spec"]["nodeName"]
        self.address = description["status"]["podIP"]
        self.source = f"default/{self.name}/app"

    def get(self, path):
        """None if it does not answer."""
        connection = http.client.HTTPConnection(self.address, 8080, timeout=settings.PATIENCE)
        try:
            connection.request("GET", path)
            return connection.getresponse().read().decode()
        except ConnectionError:
            return None
        finally:
            connection.close()

    def price(self, qty):
        return int(self.get(f"/price?qty={qty}"))

    def status(self):
        return api(f"/api/v1/namespaces/default/pods/{self.name}")["status"]["containerStatuses"][0]

    def wait_until_serving(self):
        eventually(lambda: self.get("/pid"), f"{self.name} answers")


def serving(app, count):
    """The pods with this label, by node, once all of them answer."""

    def running():
        path = f"/api/v1/namespaces/default/pods?labelSelector=app={app}&fieldSelector=status.phase=Running"
        found = api(path)["items"]
        return found if len(found) == count else None

    pods = sorted(map(Pod, eventually(running, f"{app} runs")), key=lambda pod: pod.node)
    for pod in pods:
        pod.wait_until_serving()
    return pods


def bpftool(kind):
    return json.loads(subprocess.run(["bpftool", "--json", kind], check=True, stdout=subprocess.PIPE).stdout)


class Plugin:
    def __init__(self, processes):
        self._processes = processes

    def start(self, *arguments):
        return self._processes.start("kubectl-glim", *arguments)

    def run(self, *arguments):
        return finished(self.start(*arguments))

    def output(self, *arguments):
        return self._processes.output("kubectl-glim", *arguments)

    def start_tracing(self, *arguments):
        """Without a budget: a probe's cost in the emulator says nothing."""
        process = self.start("trace", *arguments, "--budget", "off")
        wait_for_text(process, "glim: tracing")
        return process


def wait_for_text(process, text):
    def is_there():
        return text in process.stdout + process.stderr

    eventually(lambda: process.status is not None or is_there(), f"it says {text!r}")
    assert is_there(), process.stderr
