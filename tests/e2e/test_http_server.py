"""One command answers each question about examples/shop, a Go HTTP server that sends itself requests."""

import signal

import pytest
from harness.ask import Run, entries, lines
from harness.programs import example, programs

SHOP = example("shop")
TENANT = 'r.Header["X-Tenant"][0]'


@pytest.fixture
def shop(program, processes):
    return processes.start_ready(program, "-load", 40)


def wait_for_rounds(glim, shop):
    """Twelve rounds hold every kind of request. This waits for more, and for the slow ones to end."""
    script = "uretprobe:main.scanLedger { @n++; if (@n >= 6) { exit(); } }"
    glim.output("ask", "--budget", "off", "-p", shop.pid, "-e", script)


@programs(SHOP)
def test_which_paths_are_slow_and_for_whom(glim, shop):
    recording = glim.attach(shop, "--slower", "50ms", "--show", "r.URL.Path", "--show", TENANT, "main.serve")
    recording.wait_for_text('"globex"')
    wait_for_rounds(glim, shop)
    calls = recording.stop().calls
    assert all(call.end["ns"] >= 50e6 for call in calls)
    assert {"r.URL.Path": "/report", TENANT: "globex"} in [call["show"] for call in calls]


@programs(SHOP[:1])
def test_latency_by_path(glim, shop):
    process = glim.start_tracing("--json", "-p", shop.pid, "--hist", "--by", "r.URL.Path", "main.serve")
    wait_for_rounds(glim, shop)
    process.signal(signal.SIGINT)
    rows = {path: row for (_, path), row in entries(Run(process).only_map()).items()}
    assert set(rows) == {"/checkout", "/report", "/health"}
    assert rows["/report"]["max"] >= 80e6 and rows["/report"]["p99"] >= 76e6


@programs(SHOP[:1])
def test_which_errors_a_function_returns(glim, shop):
    script = "uretprobe:main.lookup /retval.1/ { @[retval.1] = count(); }"
    process = glim.start_tracing("-p", shop.pid, "-e", script, command="ask")
    wait_for_rounds(glim, shop)
    process.signal(signal.SIGINT)
    assert {line.rpartition(": ")[0] for line in lines(process.wait().stdout)[1:]} == {
        '@[*errors.errorString "sold out"]',
        '@[*fmt.wrapError "teapot: no such item"]',
    }
