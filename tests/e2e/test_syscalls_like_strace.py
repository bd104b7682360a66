"""`glim syscalls` says what strace says. With -s, pytest shows the figures."""

import http.server
import os
import re
import shutil
import signal
import socket
import threading

import pytest
from harness import settings
from harness.programs import Program, one_c, programs
from harness.servers import debian, free_port
from harness.strace import FreestandingBuild, compare, names

UNREADABLE = {"$unavailable": "unreadable"}
CLASSES = "%file %desc %net %process %signal %memory %creds %clock %pure %stat %%stat %%statfs".split()
ENVIRONMENT = {"PATH": "/usr/bin:/bin", "LC_ALL": "C", "PYTHONHASHSEED": "0", "TZ": "UTC"}


def assert_alike(title, comparison, racing=()):
    """How often the calls named in `racing` are made, and when, is up to the scheduler."""
    share = comparison.equal / comparison.total
    print(*comparison.differences(), sep="\n")
    print(f"{title}: {comparison.equal} of {comparison.total} lines ({share:.1%}) are as strace has them")
    for theirs, ours in zip(comparison.expected, comparison.actual):
        assert [n for n in names(ours) if n not in racing] == [n for n in names(theirs) if n not in racing]
    assert share >= 0.95


def assert_same(comparison):
    assert not comparison.differences(), "\n".join(comparison.differences())


def arguments(comparison, name):
    return [record["args"] for record in comparison.records if record["name"] == name]


@pytest.fixture
def tree(tmp_path):
    for i in range(60):
        path = tmp_path / "tree" / f"folder{i % 4}" / f"file {i} é.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(bytes(range(i, 256)) * i)
    (tmp_path / "tree" / "link").symlink_to("folder0")
    return tmp_path / "tree"


@pytest.fixture
def emptied(tmp_path):
    def empty():
        shutil.rmtree(tmp_path / "scratch", ignore_errors=True)
        (tmp_path / "scratch").mkdir()

    return empty


@pytest.mark.parametrize("options", [[], ["-y"], ["-s", "200"]], ids=["plain", "names", "long"])
def test_tar(glim, processes, tree, emptied, options):
    script = "tar cf scratch/tree.tar tree && exec tar xf scratch/tree.tar -C scratch"
    comparison = compare(
        glim, processes, "sh", "-c", script, options=options, before=emptied, env=ENVIRONMENT
    )
    assert_alike("tar", comparison, racing=("rt_sigreturn",))  # SIGCHLD may come before the shell waits


def test_git(glim, processes, tree, tmp_path):
    git = ["git", "-C", tree, "-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "gc.auto=0"]
    date = "2020-01-01T00:00:00Z"
    env = {**ENVIRONMENT, "HOME": str(tmp_path), "GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}

    def stage():
        shutil.rmtree(tree / ".git", ignore_errors=True)
        for command in (["init", "-q"], ["add", "."]):
            assert processes.start(*git, *command, env=env).wait().status == 0

    for path in tree.rglob("*"):  # git reads again whatever is as new as its index
        os.utime(path, (1e9, 1e9), follow_symlinks=False)
    masks = [(r"tmp_obj_\w{6}", "RANDOM")]
    assert_alike(
        "git", compare(glim, processes, *git, "commit", "-qm", "x", before=stage, masks=masks, env=env)
    )


class Greeter(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello")


@pytest.mark.parametrize("options", [[], ["-y"]], ids=["plain", "names"])
def test_curl(glim, processes, options):
    with http.server.HTTPServer(("127.0.0.1", 0), Greeter) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        comparison = compare(
            glim, processes, "curl", "-qsS", "--noproxy", "*", url, options=options, env=ENVIRONMENT
        )
        server.shutdown()
    assert_alike("curl", comparison, racing=("poll", "rt_sigaction"))


PYTHON = """
import asyncio, json, os, socket, subprocess
left, right = socket.socketpair()
left.sendall(json.dumps(sorted(os.listdir("tree"))).encode())
print(right.recv(100), asyncio.run(asyncio.sleep(0, "slept")))
subprocess.run(["/bin/true"])
"""


def test_python(glim, processes, tree):
    # Where the allocator's arenas land decides how many pools they hold, and so when the next is mapped.
    comparison = compare(glim, processes, "/usr/bin/python3", "-Bc", PYTHON, env=ENVIRONMENT)
    assert_alike("python3", comparison, racing=("mmap", "munmap", "brk"))


NGINX = """
daemon off; master_process off; user root; pid scratch/nginx.pid; error_log stderr;
events {}
http {
    log_format plain "$request $status"; access_log scratch/access.log plain; sendfile on;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server { listen 127.0.0.1:%d; root tree; }
}
"""


def test_nginx(glim, processes, tree, emptied, tmp_path):
    port, pid_file = free_port(), tmp_path / "scratch" / "nginx.pid"
    (tmp_path / "nginx.conf").write_text(NGINX % port)

    def load(tracer):
        tracer.wait_for(lambda: pid_file.exists() and "\n" in pid_file.read_text(), "nginx listened")
        for i in range(0, 60, 4):
            with socket.create_connection(("127.0.0.1", port), settings.PATIENCE) as connection:
                connection.sendall(f"GET /folder0/file%20{i}%20%C3%A9.txt HTTP/1.0\r\n\r\n".encode())
                assert connection.makefile("rb").read().startswith(b"HTTP/1.1 200")
        pid = int(pid_file.read_text())
        with open(f"/proc/{pid}/wchan") as place:
            tracer.wait_for(lambda: b"poll" in os.pread(place.fileno(), 99, 0), "nginx was idle")
        os.kill(pid, signal.SIGQUIT)

    command = [debian("usr/sbin/nginx"), "-e", "stderr", "-p", tmp_path, "-c", "nginx.conf"]
    assert_alike("nginx", compare(glim, processes, *command, before=emptied, during=load, env=ENVIRONMENT))


@programs(one_c("syscall_tour"))
def test_each_decoded_call(glim, processes, program, emptied):
    masks = [(r"(f_bfree|f_bavail|f_ffree|uptime|\w+ram|freeswap|procs)=\d+|loads=\[[^]]*\]", "AMOUNT")]
    comparison = compare(glim, processes, program, before=emptied, masks=masks, env=ENVIRONMENT)
    assert_same(comparison)
    assert len(set(names(comparison.actual[0]))) >= 150
    assert ["AT_FDCWD", "file", "O_RDWR|O_CREAT|O_CLOEXEC", 0o644] in arguments(comparison, "openat")
    assert [3, {"$bytes": "ff00310a"}, 4] in arguments(comparison, "write")
    assert [3, {"$cut": "x" * 32, "$len": 100}, 100] in arguments(comparison, "write")
    address = {"sa_family": "AF_INET", "sin_port": 0, "sin_addr": "127.0.0.1"}
    assert [address, 16] in [given[1:] for given in arguments(comparison, "bind")]


@pytest.mark.parametrize("selection", [*CLASSES, "!%desc,%file", "/^p?read,?nothing"])
@programs(one_c("syscall_tour"))
def test_a_set_selects_the_same_calls(glim, processes, program, emptied, selection):
    shown = []
    for start, word in ((processes.start, "strace"), (glim.start, "syscalls")):
        emptied()
        path = processes.new_path(".txt")
        assert start(word, "-f", "-e", f"trace={selection}", "-o", path, "--", program).wait().status == 0
        shown.append(set(re.findall(r"^(?:\d+ +|\[pid +\d+\] )?(\w+)\(", path.read_text(), re.M)))
    assert shown[0] and shown[1] == shown[0]


@programs(one_c("syscall_misuse"))
def test_a_bad_pointer_or_a_huge_length_spoils_one_argument(glim, processes, program):
    comparison = compare(glim, processes, program, env=ENVIRONMENT)
    assert_same(comparison)
    assert [UNREADABLE, "/nowhere"] in arguments(comparison, "rename")
    assert [-1, {"$cut": "x" * 32, "$len": 2**63}, 2**63] in arguments(comparison, "write")
    vectors = [{"iov_base": UNREADABLE, "iov_len": 5}, {"iov_base": "fine", "iov_len": 4}]
    assert [-1, vectors, 2] in arguments(comparison, "writev")


@programs([Program("syscall_i386", FreestandingBuild(label)) for label in ("gcc-O1-m32", "gcc-O1-m64")])
def test_calls_of_i386_from_a_process_of_either_size(glim, processes, program, emptied):
    masks = [(r"(f_bfree|f_bavail|f_ffree)=\d+", "AMOUNT")]
    comparison = compare(glim, processes, program, before=emptied, masks=masks, env=ENVIRONMENT)
    assert_same(comparison)
    assert {record["abi"] for record in comparison.records[1:]} == {"i386"}
