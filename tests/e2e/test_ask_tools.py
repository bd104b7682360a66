"""The tools that Debian's bpftrace package installs run unchanged, and see what fixtures/c/chores.c does."""

import re
import signal
import time

import pytest
from harness.glim import finished
from harness.programs import one_c, programs

pytestmark = pytest.mark.guest_only

BAR = r" +\d+ \|@+ *\|$"
# The tools of a group run together. Each must print something that fits its pattern.
EVENTS = {
    "files": {
        "opensnoop": r"^\d+ +chores +-1 +2 /tmp/chores-open$",
        "statsnoop": r"^\d+ +chores +2 /tmp/chores-stat$",
        "syncsnoop": r"chores +tracepoint:syscalls:sys_enter_fsync$",
        "dcsnoop": r"chores +R .*chores-open$",
    },
    "processes": {
        "execsnoop": r"^\d+ +\d+ +true from chores$",
        "killsnoop": r"^[\d:]{8} +(\d+) +chores +28 +\1 +0$",
        "setuids": r"chores +0 +setuid +uid=1234 \(0\)$",
        "capable": r"chores +7 +CAP_SETUID",
    },
    "time": {
        "naptime": r"chores +0\.250$",
        "pidpersec": r"PIDs/sec: @: [1-9]",
        "vfsstat": r"^@\[vfs_open\]: [1-9]",
        "gethostlatency": r"chores +\d+ 127\.0\.0\.1$",
    },
}
# These print when they end.
SUMMARIES = {
    "syscount": r"^@process\[chores\]: [1-9]",
    "cpuwalk": r"^@cpu: \n\[\d+, \d+\)" + BAR,
    "runqlen": r"^@runqlen: \n\[\d+, \d+\)" + BAR,
    "vfscount": r"^@\[vfs_statx\]: [1-9]",
    "tcpsynbl": r"^@backlog\[17\]: \n\[0\]" + BAR,
}


def start(glim, tools):
    running = {tool: glim.start("ask", "--all", "--budget", "off", f"/usr/sbin/{tool}.bt") for tool in tools}
    for tool, process in running.items():
        process.wait_for(lambda: "glim: tracing" in process.stderr, f"{tool} had its probes in place")
    return running


def stop(running):
    for process in running.values():
        process.signal(signal.SIGINT)
    for tool, process in running.items():
        assert finished(process).status == 0, f"{tool}: {process.stderr}"


@programs(one_c("chores"))
@pytest.mark.parametrize("group", EVENTS)
def test_tools_that_print_as_they_go(glim, processes, program, group):
    running = start(glim, EVENTS[group])
    processes.start_ready(program)
    deadline = time.monotonic() + 60

    def silent():
        return [tool for tool in running if not re.search(EVENTS[group][tool], running[tool].stdout, re.M)]

    while silent() and time.monotonic() < deadline:
        time.sleep(0.5)
    stop(running)
    assert {tool: running[tool].stdout[-1000:] for tool in silent()} == {}


@programs(one_c("chores"))
def test_tools_that_summarise(glim, processes, program):
    running = start(glim, SUMMARIES)
    chores = processes.start_ready(program)
    chores.wait_for(lambda: chores.stdout.count("\n") > 5, "five rounds")
    stop(running)
    for tool, process in running.items():
        assert re.search(SUMMARIES[tool], process.stdout, re.M), f"{tool}:\n{process.stdout}"
