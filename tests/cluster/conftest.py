"""One set of pods and agents for all the tests, since each takes long to start in the emulator."""

import pytest

pytest.register_assert_rewrite("harness")

from harness import settings  # noqa: E402
from harness.process import Processes  # noqa: E402

import kubernetes  # noqa: E402


def pytest_sessionstart():
    if not settings.IN_GUEST:
        pytest.exit("these tests need their own cluster: run scripts/cluster")


@pytest.fixture
def processes(tmp_path):
    started = Processes(tmp_path)
    yield started
    started.end_all()


@pytest.fixture
def plugin(processes, pods):
    return kubernetes.Plugin(processes)


@pytest.fixture(scope="session")
def pods(tmp_path_factory):
    """The Deployment web has a pod on each node. The pod lone runs a stripped binary, and is recorded."""
    kubernetes.create_deployment("web", "/server")
    kubernetes.create_pod("lone", "/stripped", "node2")
    processes = Processes(tmp_path_factory.mktemp("apply"))
    processes.output("kubectl", "glim", "apply", "--flight", "lone")
    return {"web": kubernetes.serving("web", 2), "lone": kubernetes.serving("lone", 1)}


@pytest.fixture
def web(pods):
    return pods["web"]


@pytest.fixture
def lone(pods):
    return pods["lone"][0]
