"""What is installed, packed and put into the image. scripts/check-packages checks the .deb."""

import json
import os
import re
import shlex
import shutil
import urllib.request

import pytest

from harness import settings
from harness.glim import refusal
from harness.programs import c, programs

pytestmark = pytest.mark.packages

BUILD = settings.GLIM.parent
SOURCE = settings.E2E.parents[1]
UNIT = "lib/systemd/system/glim-flight@.service"
with_static_program = programs(c("installed", "gcc-O2-static"))
CALL = 'scale(value=6, label="six") = 42'


def install(processes, prefix, destination=""):
    # Naming the component leaves install_manifest.txt as it is.
    command = ["cmake", "--install", BUILD, "--component", "Unspecified", "--prefix", prefix]
    processes.output("env", f"DESTDIR={destination}", *command)


@pytest.fixture
def prefix(processes, tmp_path):
    install(processes, tmp_path / "prefix")
    return tmp_path / "prefix"


def commands_of(processes, program):
    return re.findall(r"^  (\w+) +\S", processes.output(program, "--help").split("Examples:")[0], re.M)


def test_installing_honours_destdir_and_any_prefix(processes, tmp_path):
    install(processes, "/opt/my 100% glim", tmp_path / "stage")
    prefix = tmp_path / "stage/opt/my 100% glim"
    assert 'ExecStart="/opt/my 100%% glim/bin/glim" flight run' in (prefix / UNIT).read_text()
    assert os.readlink(prefix / "bin/kubectl-glim") == "glim"
    assert "Usage: kubectl glim" in processes.output(prefix / "bin/kubectl-glim", "--help")
    assert (prefix / "share/doc/glim/docs/install.md").exists()


def test_systemd_finds_the_installed_glim(processes, prefix):
    process = processes.start("systemd-analyze", "verify", prefix / UNIT.replace("@", "@web")).wait()
    assert process.status == 0 and "glim" not in process.stderr, process.stderr


def test_man_pages_say_all_that_the_help_does(processes, prefix):
    pages = {}
    for page in (prefix / "share/man/man1").iterdir():
        groff = processes.start("groff", "-man", "-ww", "-Tascii", "-P-cbou", page).wait()
        assert (groff.status, groff.stderr) == (0, ""), page
        pages[page.stem] = set(groff.stdout.split())
    commands = commands_of(processes, prefix / "bin/glim")
    assert set(pages) == {"glim", "kubectl-glim", *(f"glim-{name}" for name in commands)}
    for program in ("glim", "kubectl-glim"):
        for name in commands_of(processes, prefix / "bin" / program):
            said = set(processes.output(prefix / "bin" / program, name, "--help").split())
            page = pages[f"glim-{name}" if program == "glim" else program]
            assert said - page <= {"Usage:", "Options:", "Examples:"}, name


# What is typed before the tab, and what its last word becomes.
COMPLETIONS = {
    "glim tr": "trace",
    "glim help sys": "syscalls",
    "glim --vers": "--version",
    "glim trace -p 1 --slo": "--slower",
    "glim trace --engine p": "ptrace",
    "glim trace --engine=p": "--engine=ptrace",
    "glim trace --debug-file sav": "saved.jsonl",
    "glim trace --debug-dir fol": "folder/",
    "glim trace sav": "sav",
    "glim trace --if sav": "sav",
    "glim trace main -- kubectl_comp": "kubectl_complete-glim",
    "glim doctor --js": "--js",
    "glim flight du": "dump",
    "glim flight dump sto": "sto",
    "glim ask -f j": "json",
    "glim report --format perf": "perfetto",
    "glim report sav": "saved.jsonl",
    "kubectl-glim --names": "--namespace",
    "kubectl-glim -n sh": "shop",
    "kubectl-glim --namespace=sh": "--namespace=shop",
    "kubectl-glim --kubeconfig sav": "saved.jsonl",
}
KUBECTL = """#!/bin/sh
case "$*" in
*"get namespaces"*) printf 'namespace/default\\nnamespace/shop\\n' ;;
*--namespace=shop*"get pods"*) printf 'pod/web-1\\ndeployment.apps/web\\n' ;;
esac
"""


@pytest.fixture
def shell_environment(prefix, tmp_path):
    (tmp_path / "saved.jsonl").touch()
    (tmp_path / "folder").mkdir()
    (prefix / "bin/kubectl").write_text(KUBECTL)
    (prefix / "bin/kubectl").chmod(0o755)
    path, data = f"{prefix}/bin:/usr/bin:/bin", f"{prefix}/share:/usr/share"
    return {"PATH": path, "HOME": str(prefix), "XDG_DATA_DIRS": data, "TERM": "xterm"}


@pytest.mark.parametrize(
    "shell, setup",
    [
        ("bash --norc", "source /usr/share/bash-completion/bash_completion"),
        (
            "zsh -f",
            "bindkey -e; unsetopt autoremoveslash; fpath+=(~/share/zsh/site-functions);"
            " autoload compinit; compinit -u -D",
        ),
    ],
    ids=["bash", "zsh"],
)
def test_a_tab_completes(processes, shell_environment, tmp_path, shell, setup):
    terminal = processes.start("script", "-qec", f"{shell} -i", "/dev/null", env=shell_environment)
    terminal.send(setup)
    for line in COMPLETIONS:
        terminal.send(f"{line}\t\x01echo >>lines ")  # Ctrl-A goes back to the start
    terminal.send("exit")
    terminal.wait()
    completed = [line.split()[-1] for line in (tmp_path / "lines").read_text().splitlines()]
    assert dict(zip(COMPLETIONS, completed)) == COMPLETIONS


def test_fish_completes(processes, shell_environment):
    script = "".join(f"echo (complete -C {shlex.quote(line)} | cut -f1);" for line in COMPLETIONS)
    fish = processes.start("fish", "--private", "-c", script, env=shell_environment).wait()
    assert fish.stderr == ""
    # Where no word starts with what was typed, fish also offers those that merely resemble it.
    for (line, expected), offered in zip(COMPLETIONS.items(), fish.stdout.splitlines(), strict=True):
        typed = line.split()[-1]
        assert ([word for word in offered.split() if word.startswith(typed)] or [typed]) == [expected], line


def test_the_plugin_completes_for_kubectl(processes, shell_environment, prefix):
    def complete(*words):
        process = processes.start("kubectl_complete-glim", *words, env=shell_environment).wait()
        assert (process.status, process.stderr) == (0, "")
        return [line.split("\t")[0] for line in process.stdout.splitlines()]

    assert complete("-n", "shop", "") == [*commands_of(processes, prefix / "bin/kubectl-glim"), ":4"]
    assert complete("--kubeconfig", "") == [":0"]


MOUNT_AND_ENTER = 'mount -t proc proc "$0/proc" && mount --rbind /sys "$0/sys" && exec chroot "$0" "$@"'


@with_static_program
def test_the_tarball_needs_nothing_else(program, processes, tmp_path):
    root = tmp_path / "root"
    for name in ("proc", "sys"):
        (root / name).mkdir(parents=True)
    processes.output("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", "TGZ", "-B", "packed")
    (tarball,) = (tmp_path / "packed").glob("*.tar.gz")
    processes.output("tar", "-xf", tarball, "-C", root, "--strip-components=1")
    assert "GNU LESSER GENERAL" in (root / "share/doc/glim/bundled/LGPL-2.1").read_text()
    shutil.copy(program, root / "subject")
    shutil.copy(shutil.which("busybox"), root / "sleep")

    def start(*arguments, **environment):
        settings = [f"{name}={value}" for name, value in environment.items()]
        enter = ["unshare", "--mount", "sh", "-c", MOUNT_AND_ENTER, root]
        return processes.start("env", *settings, *enter, "/bin/glim", *arguments)

    assert "kubectl glim" in processes.output("chroot", root, "/bin/kubectl-glim", "--help")  # without /proc
    for engine in ("bpf", "ptrace"):
        assert CALL in start("trace", "--engine", engine, "scale", "--", "/subject").wait().stdout
    doctor = start("doctor").wait()  # it probes glim's own code
    assert doctor.status == 0, doctor.stdout

    served = start("syscalls", "--web", "127.0.0.1:0", "--", "/sleep", "600")
    served.wait_for(lambda: re.search(r"http://\S+\s", served.stderr), "it served the page")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor)
    assert b"<script" in opener.open(re.search(r"http://\S+", served.stderr)[0]).read()
    assert os.path.samefile(f"/proc/{served.pid}/exe", root / "bin/glim")

    processes.output("strip", "-o", root / "stripped", program)
    listed = start("list", "--exe", "/stripped", DEBUGINFOD_URLS="file:///none").wait()
    assert "libdebuginfod.so.1 is missing" in listed.stderr

    alone = shutil.copy(root / "bin/glim", tmp_path / "glim")
    assert "keep bin/ and lib/" in refusal(processes.start(alone, "--version").wait())
    assert "setuid" in refusal(processes.start("setpriv", "--rgid=1", "--keep-groups", alone).wait())


def make_image(processes, *arguments):
    return processes.start("env", f"GLIM={settings.GLIM}", SOURCE / "scripts/image", *arguments).wait()


@with_static_program
def test_the_image(program, processes, tmp_path):
    for name in ("image.tar", "again.tar"):
        assert make_image(processes, "-o", name, "--tag", "team/glim:test").status == 0
    assert (tmp_path / "image.tar").read_bytes() == (tmp_path / "again.tar").read_bytes()
    described = json.loads(processes.output("skopeo", "inspect", "docker-archive:image.tar:team/glim:test"))
    version = described["Labels"]["org.opencontainers.image.version"]
    processes.output("skopeo", "copy", "oci-archive:image.tar", "oci:layout:glim")
    processes.output("umoci", "unpack", "--image", "layout:glim", "bundle")

    shutil.copy(program, tmp_path / "bundle/rootfs/subject")
    specification = tmp_path / "bundle/config.json"
    container = json.loads(specification.read_text())
    script = (
        "glim --version && glim trace --engine ptrace scale -- /subject && ls /usr/share/doc/glim/bundled"
    )
    container["process"].update(terminal=False, args=["sh", "-c", script])
    specification.write_text(json.dumps(container))
    runc, name = ["runc", "--root", "runc"], f"glim-image-{os.getpid()}"
    try:
        output = processes.output(*runc, "run", "-b", "bundle", name)
    finally:
        processes.start(*runc, "delete", "--force", name).wait()  # a container outlives a killed runc
    assert output.startswith(f"glim {version}\n") and CALL in output and "libc6.copyright" in output


@pytest.mark.parametrize("tag", ["glim", "Glim:1", 'glim:1"', "glim:1\nx"])
def test_the_image_needs_a_proper_tag(processes, tmp_path, tag):
    process = make_image(processes, "-o", "image.tar", "--tag", tag)
    assert process.status == 1 and "NAME:TAG" in process.stderr
    assert not (tmp_path / "image.tar").exists()
