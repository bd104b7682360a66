"""/metrics, as glim writes it and as Prometheus and Performance Co-Pilot read it."""

import json
import math
import os
import re
import subprocess
import urllib.parse
import urllib.request

from harness import settings
from harness.programs import one_c, programs
from harness.scraping import Metered, Served
from harness.servers import debian, free_port

TOKEN = "0123456789abcdef-fixed"
with_metered = programs(one_c("metered"))


def check_with_promtool(metrics):
    checked = subprocess.run(
        [debian("usr/bin/promtool"), "check", "metrics"], input=metrics.text, capture_output=True, text=True
    )
    assert checked.returncode == 0, checked.stderr


def counted(total):
    return lambda metrics: metrics.get("glim_map_total") == total


@with_metered
def test_every_kind_of_map(glim, processes, program):
    metered = Metered(processes, program)
    script = """uprobe:take {
        $v = args.value;
        @a = hist($v); @a_count = 5; @a_count_value = 6; @steps = lhist($v, 0, 100, 10); @fine = hist($v, 5);
        @net = sum($v); @bytes = sum((uint64)3); @least = min($v); @most = max($v); @mean = avg($v);
        @all = stats($v); @last = $v; @text = str(args.key); @run_lost = count();
        @pairs[str(args.key), $v] = count(); @stacks[ustack] = count(); @ = count();
    }
    interval:ms:50 { @ticks = count(); }"""
    served = Served(glim, "ask", "-e", script, *metered.target)
    values = [-4] + [0] * 2 + [10] * 3 + [1000] * 4
    metered.take(*[("k", value, 1) for value in values])
    # Maps are read one after another, so only a reading that began after the last call is sure to be whole.
    ticks = served.metrics(counted(10)).get("glim_ticks_total") or 0
    metrics = served.metrics(lambda later: (later.get("glim_ticks_total") or 0) > ticks)
    check_with_promtool(metrics)

    expected = {
        "glim_net": ("gauge", sum(values)),
        "glim_bytes_total": ("counter", 30),
        "glim_least": ("gauge", -4),
        "glim_most": ("gauge", 1000),
        "glim_last": ("gauge", 1000),
        "glim_run_lost_total": ("counter", 0),
        "glim_run_gaps": ("gauge", 0),
        "glim_run_lost_2_total": ("counter", 10),
    }
    assert {name: (metrics.types[name], metrics.get(name)) for name in expected} == expected
    assert {metrics.get("glim_a_count_value"), metrics.get("glim_a_count_value_2")} == {5, 6}
    for name in ("glim_mean", "glim_all"):
        assert (metrics.get(f"{name}_sum"), metrics.get(f"{name}_count")) == (sum(values), 10)
    for name in ("glim_a", "glim_steps", "glim_fine"):
        buckets = metrics.buckets(name)
        assert buckets == {edge: sum(value <= edge for value in values) for edge in buckets}
        assert metrics.get(f"{name}_sum") in (None, sum(values))
    assert list(metrics.buckets("glim_steps")) == [*range(-1, 100, 10), math.inf]
    assert list(metrics.buckets("glim_a"))[:6] == [-1, 0, 1, 3, 7, 15]
    assert metrics.get("glim_pairs_total", key0="k", key1="10") == 3
    ((stack, count),) = metrics.by("glim_stacks_total", "key").items()
    assert re.match(r"take\+\d+;main\+\d+", stack) and count == 10
    assert "glim_text" not in metrics.types
    assert metrics.get("glim_run_watched_ratio", map="@a") == 1

    metered.take(("k", 2**40, 1))
    assert list(served.metrics(counted(11)).buckets("glim_a")) == list(metrics.buckets("glim_a"))
    served.stop()


@with_metered
def test_hostile_keys_stay_text_and_stay_apart(glim, processes, program):
    metered = Metered(processes, program)
    script = "config = { max_strlen = 200 } uprobe:take { @keys[str(args.key)] = count(); @ = count(); }"
    served = Served(glim, "ask", "-e", script, *metered.target)
    kept = ["</script>", 'a"} 1\nglim_forged 1', "back\\slash\\n", "", "é, {=}"]
    changed = [b"\xff", b"\\xff", b"\x1b[2J\r", b"\x01" * 100 + b"a", b"\x01" * 100 + b"b", "[other]"]
    keys = kept + changed
    metered.take(*[(key, 0, times) for times, key in enumerate(keys, 1)])
    total = sum(range(len(keys) + 1))
    metrics = served.metrics(lambda metrics: sum(metrics.by("glim_keys_total", "key").values()) == total)
    check_with_promtool(metrics)
    counts = metrics.by("glim_keys_total", "key")
    assert sorted(counts.values()) == list(range(1, len(keys) + 1))
    assert [counts[key] for key in kept] == [1, 2, 3, 4, 5]
    assert "[other]" not in counts and max(len(key.encode()) for key in counts) <= 256
    assert not re.search(r"[\x00-\x09\x0b-\x1f]", metrics.text)
    served.stop()


@with_metered
def test_the_first_keys_keep_their_series_and_no_counter_falls(glim, processes, program):
    metered = Metered(processes, program)
    script = """uprobe:take {
        if (args.value == -1) { clear(@keys); }
        else if (args.value == -2) { delete(@keys["a"]); }
        else { @keys[str(args.key)] = count(); }
        @ = count();
    }"""
    served = Served(glim, "ask", "--max-series", 2, "-e", script, *metered.target)

    def await_counts(expected):
        return served.metrics(lambda metrics: metrics.by("glim_keys_total", "key") == expected)

    metered.take(("a", 0, 1), ("b", 0, 2))
    await_counts({"a": 1, "b": 2})
    metered.take(("c", 0, 100), ("d", 0, 200), ("a", 0, 1))
    metrics = await_counts({"a": 2, "b": 2, "[other]": 300})
    assert metrics.get("glim_run_keys_over_limit", map="@keys") == 2
    metered.take(("", -2, 1))
    assert served.metrics(counted(305)).by("glim_keys_total", "key") == {"a": 2, "b": 2, "[other]": 300}
    metered.take(("", -1, 1))
    assert served.metrics(counted(306)).by("glim_keys_total", "key") == {"a": 2, "b": 2, "[other]": 300}
    metered.take(("e", 0, 5), ("b", 0, 1))
    await_counts({"a": 2, "b": 3, "[other]": 305})
    served.stop()


@with_metered
def test_calls_system_calls_and_samples(glim, processes, program):
    metered = Metered(processes, program)
    tracer = Served(glim, "trace", "take", "--syscalls", *metered.target)
    counter = Served(glim, "trace", "--entry", "take", *metered.target)
    peeker = Served(glim, "peek", "taken", "--every", "20ms", "-p", metered.process.pid)
    metered.take(("k", 1, 3), ("k", -1, 2))
    metered.nap([1000])
    metrics = tracer.metrics(lambda seen: seen.get("glim_syscalls_seconds_count", syscall="clock_nanosleep"))
    check_with_promtool(metrics)
    assert metrics.get("glim_syscalls_seconds_sum", syscall="clock_nanosleep") >= 0.001
    assert metrics.get("glim_calls_seconds_count", function="take") == 5
    assert metrics.get("glim_calls_errors_total", function="take") == 2
    check_with_promtool(counter.metrics(lambda seen: seen.get("glim_hits_total", probe="take") == 5))
    check_with_promtool(peeker.metrics(lambda seen: seen.get("glim_sample", expression="taken") == 5))
    for served in (tracer, counter, peeker):
        served.stop()


@with_metered
def test_a_profile(glim, processes, program):
    metered = Metered(processes, program)
    served = Served(glim, "profile", "--off-cpu", "-p", metered.process.pid)
    _, most = metered.nap([200_000])[0]
    name, labels = "glim_profile_inclusive_seconds_total", {"profile": "off-cpu", "function": "nap"}
    metrics = served.metrics(lambda seen: (seen.get(name, **labels) or 0) > 0.15)
    check_with_promtool(metrics)
    assert metrics.get(name, **labels) <= min(
        most, metrics.get("glim_profile_seconds_total", profile="off-cpu")
    )
    served.stop()


@with_metered
def test_prometheus_computes_quantiles(glim, processes, program, tmp_path):
    metered, port = Metered(processes, program), free_port()
    served = Served(glim, "trace", "--hist", "nap", "--by", "microseconds > 0", *metered.target, token=TOKEN)
    job = {
        "job_name": "glim",
        "scrape_interval": "1s",
        "authorization": {"credentials": TOKEN},
        "static_configs": [{"targets": [f"127.0.0.1:{served.address[1]}"]}],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    prometheus = processes.start(
        debian("usr/bin/prometheus"),
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address=127.0.0.1:{port}",
    )
    least, most = (sorted(bounds) for bounds in zip(*metered.nap([2000] * 30 + [20000] * 10)))
    prometheus.wait_for(lambda: "ready to receive web requests" in prometheus.stderr, "it was ready")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def query(text):
        url = f"http://127.0.0.1:{port}/api/v1/query?query={urllib.parse.quote(text)}"
        with direct.open(url, timeout=settings.PATIENCE) as reply:
            return [float(result["value"][1]) for result in json.load(reply)["data"]["result"]]

    prometheus.wait_for(lambda: query("glim_latency_seconds_count") == [40], "it had scraped every call")
    # A bucket's upper edge is at most a quarter above its lower one.
    for share, rank in [(0.5, 19), (0.9, 35)]:
        (quantile,) = query(f'histogram_quantile({share}, glim_latency_seconds_bucket{{function="nap"}})')
        assert least[rank] / 1.25 <= quantile <= most[rank] * 1.25
    assert sum(least) <= query('glim_latency_seconds_sum{by!=""}')[0] <= sum(most)
    check_with_promtool(served.metrics())
    served.stop()


def private_pcp(home):
    """The environment in which PCP runs from its unpacked packages, and writes only below `home`."""
    root = debian("etc/pcp.conf").parents[1]
    folders = {name: home / name for name in ("VAR", "RUN", "LOG", "TMP", "TMPFILE", "SYSCONF", "PMDAS")}
    for folder in [*folders.values(), home / "VAR/config/pmda", home / "TMP/pmcd"]:
        folder.mkdir(parents=True)
    # Python's ctypes finds a library outside the system's folders only by its name without a version.
    for library in ("libpcp", "libpcp_pmda"):
        (home / f"{library}.so").symlink_to(root / f"usr/lib/{library}.so.3")
    folders["BINADM"] = root / "usr/lib/pcp/bin"
    return {
        "PATH": os.environ["PATH"],
        "PCP_CONF": str(root / "etc/pcp.conf"),
        "PCP_DERIVED_CONFIG": "",
        "LD_LIBRARY_PATH": f"{root}/usr/lib:{home}",
        "PYTHONPATH": str(root / "usr/lib/python3/dist-packages"),
        "PYTHONDONTWRITEBYTECODE": "1",
        **{f"PCP_{name}_DIR": str(folder) for name, folder in folders.items()},
    }


@with_metered
def test_pminfo_shows_a_metric(glim, processes, program, tmp_path):
    metered, port = Metered(processes, program), free_port()
    script = "uprobe:take { @sizes[str(args.key)] = sum((uint64)args.value); @spread = hist(args.value); }"
    served = Served(glim, "ask", "-e", script, *metered.target, token=TOKEN)
    metered.take(("apples", 7, 6), ("pears", 100, 3))
    served.metrics(lambda metrics: metrics.get("glim_sizes_total", key="pears") == 300)

    environment = private_pcp(tmp_path)
    agent = debian("usr/lib/pcp/pmdas/openmetrics/pmdaopenmetrics.python")
    (tmp_path / "sources").mkdir()
    (tmp_path / "sources/glim.url").write_text(
        f"http://127.0.0.1:{served.address[1]}/metrics\nHEADER: Authorization: Bearer {TOKEN}\n"
    )
    (tmp_path / "names").write_text("root {\n  openmetrics 144:*:*\n}\n")
    (tmp_path / "pmcd.conf").write_text(
        f"openmetrics 144 pipe binary notready /usr/bin/python3 {agent} -c {tmp_path}/sources -t 30\n"
    )
    pmcd = processes.start(
        *[debian("usr/lib/pcp/bin/pmcd"), "-f", "-A", "-U", "root", "-q", 60, "-t", 60, "-i", "127.0.0.1"],
        *["-p", port, "-s", tmp_path / "socket", "-c", tmp_path / "pmcd.conf", "-n", tmp_path / "names"],
        *["-l", "-", "-x", "/dev/stderr"],
        env=environment,
    )

    def pminfo(name):
        command = [debian("usr/bin/pminfo"), "-h", f"127.0.0.1:{port}", "-f", f"openmetrics.glim.{name}"]
        return subprocess.run(command, env=environment, capture_output=True, text=True).stdout

    pmcd.wait_for(lambda: "value" in pminfo("glim_sizes_total"), "pminfo had a value")
    shown = re.findall(r'key:(\w+)"\] value (\d+)', pminfo("glim_sizes_total"))
    assert dict(shown) == {"apples": "42", "pears": "300"}
    assert re.search(r'le:7"\] value 6\n', pminfo("glim_spread_bucket"))
    served.stop()
