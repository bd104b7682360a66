"""The server behind --web: whom it answers, and that no client can hold up the tracing."""

import json
import os
import re
import socket
from pathlib import Path

import pytest
from harness.ask import Run, entries
from harness.glim import WITHOUT_PRIVILEGE, refusal
from harness.process import wait_until
from harness.programs import one_c, programs
from harness.scraping import URL, Metered, Served

IDLE = ["-e", "interval:s:1 { @ticks = count(); }"]
ROUTES = ["/", "/state", "/metrics"]
TOKEN = "a-fixed.token_0123~"


def sockets_of(process):
    def target(path):
        try:
            return os.readlink(path)
        except FileNotFoundError:
            return ""

    return sum(target(path).startswith("socket:") for path in Path(f"/proc/{process.pid}/fd").iterdir())


def test_whom_it_answers(glim):
    served = Served(glim, "ask", *IDLE)
    assert served.address[0] == "127.0.0.1" and re.fullmatch("[0-9a-f]{32}", served.token)
    listening = re.findall(rf"(\w+):{served.address[1]:04X} 0+:0000 0A", Path("/proc/net/tcp").read_text())
    assert listening == ["0100007F"]

    for path in [*ROUTES, "/missing"]:
        for wrong in ["", "?token", "?token=", f"?token={served.token[:-1]}", f"?token={served.token}%00"]:
            reply = served.request(path + wrong, token=False)
            assert (
                reply.status == 401 and b"?token=" in reply.body and served.token.encode() not in reply.body
            )
        assert served.request(path, token=False, Authorization=f"Bearer {served.token}0").status == 401
    for path, kind in zip(ROUTES, ["text/html", "application/json", "text/plain; version=0.0.4"]):
        reply = served.request(path, token=False, Authorization=f"Bearer {served.token}")
        assert reply.status == 200 and reply.body and reply.headers["Content-Type"].startswith(kind)
        assert reply.headers["Cache-Control"] == "no-store"
        assert reply.headers["X-Content-Type-Options"] == "nosniff"
        assert reply.headers["Referrer-Policy"] == "no-referrer"
        assert "frame-ancestors 'none'" in reply.headers["Content-Security-Policy"]
        assert served.request(path, "HEAD").status == 200
        assert {served.request(path, method).status for method in ("POST", "PUT", "DELETE")} == {405}
    assert served.request("/missing").status == 404

    for host in ["localhost", "LOCALHOST:1", "127.0.0.1:9999", "[::1]:8080"]:
        assert served.request("/", Host=host).status == 200, host
    for host in ["example.com", "localhost.example.com", "127.0.0.1.example.com:80", "192.0.2.1", "", "[::1"]:
        reply = served.request("/", Host=host)
        assert reply.status == 403 and b"Use localhost" in reply.body, host

    connection = served.connection()
    for _ in range(2):
        connection.request("GET", f"/state?token={served.token}")
        assert json.load(connection.getresponse())["live"] and connection.sock
    connection.close()
    served.stop()


def test_on_every_interface_it_answers_to_addresses_and_to_the_machines_name(glim, processes):
    """In a network namespace, whose only interface is its loopback."""
    server = glim.start("ask", "--web", "0.0.0.0:0", *IDLE, wrapper=["unshare", "--net"])
    server.wait_for(lambda: URL.search(server.stderr), "it printed its URL")
    inside = ["nsenter", "--net", "--target", server.pid]
    processes.output(*inside, "busybox", "ip", "link", "set", "lo", "up")
    curl = [*inside, "curl", "--noproxy", "*", "-so", "page", "-w%{http_code}", URL.search(server.stderr)[0]]
    name = socket.gethostname()
    for host, status in [("192.0.2.1:80", "200"), (name, "200"), (f"{name}.example.com", "403")]:
        assert processes.output(*curl, "-H", f"Host: {host}") == status


def test_a_fixed_token_from_a_file(glim, tmp_path):
    (tmp_path / "token").write_text(TOKEN + "\n")
    served = Served(glim, "ask", "--web-token-file", "token", *IDLE, address="localhost:0")
    assert served.token == TOKEN
    port = served.address[1]
    assert f"port {port} is in use" in glim.run("ask", "--web", port, *IDLE).stderr
    served.stop()
    Served(glim, "ask", *IDLE, address=port).stop()


@pytest.mark.parametrize(
    ("address", "token", "reason"),
    [
        ("http", TOKEN, "takes PORT, ADDR:PORT"),
        ("::1:80", TOKEN, "[IPV6]:PORT"),
        ("127.0.0.1:", TOKEN, "takes PORT, ADDR:PORT"),
        ("65536", TOKEN, "no port 65536"),
        ("0:0", TOKEN, "'0' is not an address"),
        ("192.0.2.1:0", TOKEN, "not an address of this machine"),
        ("80", TOKEN, "CAP_NET_BIND_SERVICE"),
        ("0", "secret", "from 16 to 256 characters"),
        ("0", "abababababababababab", "easy to guess"),
        ("0", "0123456789 &abcdefgh", "character 11"),
    ],
)
def test_what_it_refuses_to_start_with(glim, address, token, reason):
    # A new namespace has the kernel's default for the first unprivileged port, and no address but loopback's.
    up = ["unshare", "--net", "sh", "-c", 'busybox ip link set lo up && exec "$@"', "sh", *WITHOUT_PRIVILEGE]
    process = glim.run(
        "ask", "--web", address, *IDLE, wrapper=up, env={**os.environ, "GLIM_WEB_TOKEN": token}
    )
    assert process.status in (1, 2)
    message = refusal(process, process.status)
    assert reason in message and token not in message


def test_a_launched_command_inherits_no_socket(glim):
    listing = glim.output("ask", "-q", "--web", "0", *IDLE, "--", "ls", "-l", "/proc/self/fd")
    assert "/proc/" in listing and "socket:" not in listing and "anon_inode" not in listing


@programs(one_c("metered"))
def test_slow_and_dead_clients_cost_no_event_and_keep_nobody_out(glim, processes, program):
    metered = Metered(processes, program)
    script = "uprobe:take { @calls = count(); @wide[args.value] = lhist(args.value, 0, 1000, 1); }"
    served = Served(glim, "ask", "--json", "-e", script, *metered.target)
    metered.take(*[("", value, 1) for value in range(200)])
    served.metrics(lambda metrics: metrics.get("glim_calls_total") == 200)

    # These ask for several megabytes, each of a newer document, and read only the first byte.
    request = f"GET /metrics?token={served.token} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
    quiet = sockets_of(served.process)
    stalled = []
    for _ in range(8):
        stalled.append(served.raw(request, window=1024))
        assert stalled[-1].recv(1) == b"H"
    wait_until(lambda: sockets_of(served.process) <= quiet + 6, "it let go of old documents")

    for sent in (request, b"\0\xff" * 100, b"GET /" + b"a" * 40000):
        served.raw(sent).close()
    stalled += [served.raw(request[: index % 40]) for index in range(150)]
    metered.take(("", 1, 20000))
    assert b"\nglim_run_lost_total 0\n" in served.request("/metrics").body
    assert sockets_of(served.process) <= quiet + 80

    stalled += [served.raw(request, window=1024) for _ in range(3)]
    run = Run(served.stop())
    assert entries(run.map("calls")) == {(): 20200} and run.summary["lost"] == 0
    for client in stalled:
        client.close()


@programs(one_c("metered"))
def test_an_open_page_gets_the_final_state_with_hostile_text_as_text(glim, processes, program):
    metered, hostile = Metered(processes, program), '</script><b>"\n\\'
    served = Served(glim, "trace", "take", *metered.target)
    assert not json.loads(served.request("/state").body)["ended"]
    metered.take((hostile, 7, 1))
    metered.process.popen.stdin.close()
    while not (state := json.loads(body := served.request("/state").body))["ended"]:
        pass
    assert state["recent"][0]["args"] == {"key": hostile, "value": 7} and b"<" not in body
    assert served.process.wait().status == 0
