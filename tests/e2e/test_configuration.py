"""The configuration that every saved run starts with."""

import json
import os
import re
import resource
from pathlib import Path

import pytest
from harness.cgroups import inside
from harness.limits import Controlled
from harness.programs import one_c, one_go, programs

CONFINED = ["taskset", "-c", str(max(os.sched_getaffinity(0))), "nice", "-n", "3", "prlimit", "--nofile=321"]


def start_of(glim, *arguments, **options):
    process = glim.run(*arguments, **options)
    assert process.status == 0, process.stderr
    return json.loads(process.stdout.splitlines()[0])


def of_bench(glim, **options):
    return start_of(glim, "bench", "--json", "--runs", 1, "--", "true", **options)


def assert_confined(limits):
    assert (limits["affinity"], limits["rlimit.nofile"]) == (CONFINED[2], 321)
    assert limits["nice"] == min(os.nice(0) + 3, 19)


def test_the_machine_is_described_and_the_environment_is_not(glim):
    start = of_bench(glim, env={**os.environ, "A_SECRET": "hunter2"})
    host = start["host"]
    assert "hunter2" not in json.dumps(start) and "A_SECRET" not in json.dumps(start)
    assert (host["name"], host["kernel"], host["cpus"]) == (*os.uname()[1:3], os.cpu_count())
    assert f"model name\t: {host['cpu']}\n" in Path("/proc/cpuinfo").read_text()
    assert f"MemTotal: {host['memory'] // 1024} kB" in re.sub(" +", " ", Path("/proc/meminfo").read_text())
    assert host["sysctl"]["vm.swappiness"] == int(Path("/proc/sys/vm/swappiness").read_text())
    flaws = Path("/sys/devices/system/cpu/vulnerabilities").iterdir()
    assert host["mitigations"] == {path.name: path.read_text().strip() for path in flaws}
    assert ("hypervisor" in host) == (" hypervisor" in Path("/proc/cpuinfo").read_text())
    assert host["limits"]["rlimit.nofile"] == resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    assert of_bench(glim)["host"] == host


def test_files_that_this_machine_lacks_and_secrets_at_boot(glim, tmp_path):
    files = {"cpu0/cpufreq/scaling_governor": "powersave", "intel_pstate/no_turbo": "1", "smt/control": "on"}
    for name, text in {**files, "online": "0", "possible": "0"}.items():
        (tmp_path / "cpu" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "cpu" / name).write_text(f"{text}\n")
    kept = "BOOT_IMAGE=/vmlinuz root=UUID=1-2 quiet iommu.passthrough=1 spec_store_bypass_disable=off"
    secrets = 'rd.iscsi.password=S3 k3s.token="S3 S3" url=https://me:S3@host/ ds=a;key=S3 DB=S3 -- --token S3'
    (tmp_path / "cmdline").write_text(f"{kept} {secrets} last=1\n")
    script = 'mount --bind cpu /sys/devices/system/cpu && mount --bind cmdline /proc/cmdline && exec "$@"'
    host = of_bench(glim, wrapper=["unshare", "-m", "sh", "-c", script, "sh"])["host"]
    assert host["cmdline"].startswith(f"{kept} rd.iscsi.password=[redacted] k3s.token=[redacted] url=")
    assert host["cmdline"].endswith(" last=1") and "S3" not in host["cmdline"]
    assert host["processor"].items() >= {"governor": "powersave", "turbo": "off", "smt": "on"}.items()
    assert host["mitigations"] == {} and "max_khz" not in host["processor"]


@programs(one_c("ring"), guest=True)
def test_the_limits_are_the_targets(glim, program, processes, cpu_cgroups):
    outer = cpu_cgroups.make("outer")
    inner = cpu_cgroups.make("outer/inner")
    wanted = cpu_cgroups.limit_cpu(outer, 150_000, 200_000)
    if cpu_cgroups.is_unified:  # version 1 refuses a child that is looser than its parent
        cpu_cgroups.limit_cpu(inner, 90_000)
    target = processes.start_ready(*inside(inner), *CONFINED, program)
    for choice in ("-p", target.pid), ("--cgroup", inner):
        limits = start_of(glim, "list", "--json", *choice, "main")["host"]["limits"]
        assert limits.items() >= wanted.items()
        assert_confined(limits)


@pytest.mark.parametrize("command", [("bench", "--runs", 1), ("syscalls", "-c")], ids=lambda words: words[0])
def test_a_command_has_the_limits_that_it_inherits(glim, command):
    assert_confined(start_of(glim, *command, "--json", "--", "true", wrapper=CONFINED)["host"]["limits"])


@pytest.mark.guest_only
def test_every_limit_of_version_2(glim, tmp_path):
    cgroups = Controlled("cpu +cpuset +memory +pids +io")
    try:
        outer, inner = cgroups.make("outer"), cgroups.make("outer/inner")
        tightest = {
            outer: {"memory.max": 300 << 20, "pids.max": 50, "cpuset.cpus": 0},
            inner: {"memory.high": 200 << 20, "memory.swap.max": 0, "cpu.weight": 7},
        }
        looser = {outer: {"memory.high": 400 << 20}, inner: {"memory.max": 500 << 20, "pids.max": 60}}
        for folder, values in (*tightest.items(), *looser.items()):
            for name, value in values.items():
                (folder / name).write_text(str(value))
        # The guest has no disk, so these stand in for the kernel's files.
        (tmp_path / "outer").write_text("8:0 rbps=100 wbps=max riops=max wiops=9\n8:16 rbps=max wbps=5\n")
        (tmp_path / "inner").write_text("8:0 rbps=200 wbps=max riops=max wiops=3\n")
        script = 'mount --bind outer "$0/../io.max" && mount --bind inner "$0/io.max" && exec "$@"'
        wrapper = [*inside(inner), "unshare", "-m", "sh", "-c", script, inner]
        limits = of_bench(glim, wrapper=wrapper)["host"]["limits"]
        assert limits["io.max"] == "8:0 rbps=100 wiops=3, 8:16 wbps=5"
        del tightest[outer]["cpuset.cpus"]
        assert limits.items() >= {**tightest[outer], **tightest[inner], "cpuset.cpus.effective": "0"}.items()
        assert "cpu.max" not in limits
    finally:
        cgroups.remove()


@programs(one_c("ring"), one_go("ring"))
def test_build_ids(glim, program, processes):
    (target,) = start_of(glim, "list", "--json", "--exe", program, "*main")["targets"]
    notes = processes.output("readelf", "-n", program)
    assert [target[key] for key in target if key == "build_id"] == re.findall(r"Build ID: (\w+)", notes)
    go_id = re.search(rb"\x04\0\0\0Go\0\0([\w/-]{83})", program.path.read_bytes())
    assert target.get("go_build_id") == (go_id[1].decode() if program.origin.is_go else None)


def test_a_flight_dump_describes_a_target_that_has_gone(glim, tmp_path, monkeypatch):
    monkeypatch.setenv("GLIM_RUN_DIR", str(tmp_path / "registry"))
    assert glim.run("flight", "run", "--dump-dir", "dumps", "--", "false", wrapper=CONFINED).status == 1
    (dump,) = (tmp_path / "dumps").iterdir()
    start = json.loads(dump.read_text().splitlines()[0])
    assert_confined(start["host"]["limits"])
    assert start["targets"][0]["build_id"] and start["host"]["sysctl"]
