"""Fixtures and options of the end-to-end tests. harness/settings.py lists the environment variables."""

import re
import signal
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import settings, values  # noqa: E402
from harness.cgroups import Cgroups, mounted  # noqa: E402
from harness.glim import Glim  # noqa: E402
from harness.limits import Controlled  # noqa: E402
from harness.process import Processes  # noqa: E402
from harness.service import Service  # noqa: E402


# The tests in these files run under ptrace too, but only on some builds: the engines share all planning.
UNDER_BOTH_ENGINES = (
    "values_c values_go signatures flow_c flow_go unwinding_c trace_filters peek budget ask_go usdt"
)
PTRACE_BUILDS = re.compile(r"gcc-O2(-pie)?|clang-O0-pie|go[\d.]+")


def pytest_configure():
    """A shell's background job ignores SIGINT, and so would every glim that a test starts."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--conftest-in", help="does nothing: see pytest.ini")
    parser.addoption(
        "--build-only", action="store_true", help="build the selected tests' programs and run no test"
    )


def pytest_report_header():
    return f"glim: {settings.GLIM}, seed: {settings.SEED}, signatures: {settings.SIGNATURES}"


def pytest_generate_tests(metafunc):
    name = metafunc.module.__name__.removeprefix("test_")
    if "engine" in metafunc.fixturenames and name in UNDER_BOTH_ENGINES.split() and settings.ENGINE == "bpf":
        metafunc.parametrize("engine", ["bpf", "ptrace"])


def _repeats_needlessly(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    program = parameters.get("program")
    return (
        parameters.get("engine") == "ptrace"
        and program
        and not PTRACE_BUILDS.fullmatch(program.toolchain.label)
    )


def pytest_collection_modifyitems(config, items):
    items[:] = [item for item in items if not _repeats_needlessly(item)]
    items.sort(key=lambda item: item.module.__name__ == "test_lockdown")
    for item in items:
        if hasattr(item, "callspec") and item.callspec.params.get("engine") == "ptrace":
            item.own_markers = [marker for marker in item.own_markers if marker.name != "guest"]
    if not settings.IN_GUEST and not config.getoption("--build-only"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("guest_only")])
        items[:] = [item for item in items if not item.get_closest_marker("guest_only")]
    if not settings.CAN_BE_PACKAGED:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("packages")])
        items[:] = [item for item in items if not item.get_closest_marker("packages")]
    for item in items:
        # Long enough for a first build of Go's standard library; each wait has a shorter limit of its own.
        item.add_marker(pytest.mark.timeout(5 * settings.PATIENCE))


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Programs are built during set-up, so --build-only need only leave out the test's body."""
    return True if pyfuncitem.config.getoption("--build-only") else None


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if settings.NO_SKIPS and report.skipped:
        report.outcome = "failed"
        report.longrepr = f"GLIM_TEST_NO_SKIPS forbids this skip: {report.longrepr}"


@pytest.fixture(scope="session")
def program_cache(tmp_path_factory):
    return Path(settings.CACHE).resolve() if settings.CACHE else tmp_path_factory.mktemp("programs")


@pytest.fixture
def program(request, program_cache):
    """The executable that the `programs` decorator asked for."""
    return request.param.build(program_cache)


@pytest.fixture
def processes(tmp_path):
    started = Processes(tmp_path)
    yield started
    started.end_all()


@pytest.fixture
def cgroups():
    made = Cgroups(mounted("cgroup2"))
    yield made
    made.remove()


@pytest.fixture
def cpu_cgroups():
    made = Controlled("cpu")
    yield made
    made.remove()


@pytest.fixture
def engine():
    return settings.ENGINE


@pytest.fixture
def glim(processes, engine, monkeypatch):
    monkeypatch.setattr(values.InFloatRegister, "readable", engine == "ptrace")
    return Glim(processes, engine)


@pytest.fixture
def service(program, processes):
    """`program`, which must be one of the two service fixtures, running and waiting for commands."""
    return Service(processes.start(program))


@pytest.fixture
def ring(program, processes):
    """`program`, which must be one of the two ring fixtures, running slowly."""
    return processes.start_ready(program)
