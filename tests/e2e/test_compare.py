"""`glim report --compare`."""

import json
import os
import re
import statistics

import pytest
from harness.cgroups import inside
from harness.glim import refusal
from harness.programs import c, programs

SECOND = 10**9


@pytest.fixture
def save(tmp_path):
    def write(name, *records, seconds=1, summary=None, **start):
        start = {"argv": ["glim", "ask", "-p", "1"], "targets": [], "host": {"name": "h"}, **start}
        lines = [
            {"event": "start", "format": 1, "version": "0.1.0", "time": "2030-01-01T00:00:00Z", **start},
            *({"ts": seconds * SECOND, **record} for record in records),
            {"event": "summary", "events": len(records), "lost": 0, **(summary or {})},
        ]
        (tmp_path / name).write_text("".join(json.dumps(line) + "\n" for line in lines))

    return write


class Compared:
    def __init__(self, glim, *files):
        files = files or ("a", "b")
        self.text = glim.output("report", "--compare", *files)
        self.json = json.loads(glim.output("report", "--compare", "--json", *files))
        self.results = {result["name"]: result for result in self.json["results"]}
        self.verdicts = {name: result["verdict"] for name, result in self.results.items()}
        self.configuration = {
            row["name"]: (row["before"], row["after"]) for row in self.json["configuration"]
        }

    def values(self, name):
        return [
            self.results[name][side] and self.results[name][side]["value"] for side in ("before", "after")
        ]


def runs(**columns):
    rows = (dict(zip(columns, values)) for values in zip(*columns.values()))
    return [{"event": "counters", "run": number, "values": row} for number, row in enumerate(rows, 1)]


def a_map(name, kind, values, **more):
    entries = [{"key": [key], "value": value} for key, value in values.items()]
    return {"event": "map", "name": name, "kind": kind, "entries": entries, "watched": 1, **more}


def stacks(weights):
    sample = {"event": "stack", "pid": 1, "tid": 1, "unit": "samples", "period": 10**7}
    return [
        {**sample, "weight": weight, "frames": [{"fn": name} for name in reversed(path.split("/"))]}
        for path, weight in weights.items()
    ]


@programs(c("costly", "gcc-O2-static"), guest=True)
def test_it_names_the_cpu_limit_that_differs(glim, program, cpu_cgroups):
    limits = {}
    for name, quota in ("a", 90_000), ("b", 20_000):
        folder = cpu_cgroups.make(name)
        limits[name] = cpu_cgroups.limit_cpu(folder, quota)
        command = ("bench", "--json", "-o", name, "--runs", 2, "--", program, "spin", 30)
        assert glim.run(*command, wrapper=inside(folder)).status == 0
    found = Compared(glim)
    name = "cpu.max" if cpu_cgroups.is_unified else "cpu.cfs_quota_us"
    before, after = str(limits["a"][name]), str(limits["b"][name])
    assert found.configuration == {f"host.limits.{name}": (before, after)}
    assert f"The configuration differs:\n  host.limits.{name}  {before} → {after}\n" in found.text
    assert re.search(r"^wall_ns +\S+s ± \S+s +\S+s ± \S+s +\S+[%x]  \w", found.text, re.M)


def test_two_like_runs_and_one_with_less_priority(glim):
    command = ("--json", "--runs", 2, "--", "true")
    glim.output("bench", "-o", "a", *command)
    glim.output("bench", "--output=b", *command)
    glim.run(
        "bench",
        "-oc",
        *command,
        wrapper=["chrt", "--batch", "0", "taskset", "-c", min(os.sched_getaffinity(0))],
    )
    assert "\nThe configuration is the same.\n" in Compared(glim).text
    narrowed = {"host.limits.affinity"} if len(os.sched_getaffinity(0)) > 1 else set()
    assert Compared(glim, "a", "c").configuration.keys() == {"host.limits.scheduler", *narrowed}


def test_the_verdict_is_welchs(glim, save):
    base = [100, 102, 104, 106, 108]
    # With 8 degrees of freedom, t must exceed 2.306. Its denominator is 2 here.
    absent = [{"$unavailable": "not supported"}] * 5
    save("a", *runs(up_ns=base, near_ns=base, down=base, cycles=absent, gone=base, exit_status=[0] * 5))
    after = runs(up_ns=[n + 4.62 for n in base], near_ns=[n + 4.6 for n in base], down=[1] * 5, cycles=absent)
    save("b", *after, {"event": "counters", "run": 6, "values": {"up_ns": 1, "exit_status": 1}})
    found = Compared(glim)
    assert found.verdicts == {"up_ns": "higher", "near_ns": "same", "down": "lower", "gone": "unknown"}
    assert found.results["up_ns"]["before"] == pytest.approx(
        {"value": 104, "count": 5, "spread": statistics.stdev(base)}
    )
    assert found.results["up_ns"]["change"] == pytest.approx(4.62 / 104)
    assert re.search("^gone .* only before$", found.text, re.M) and "failed in 1 of the runs" in found.text


def test_counts_of_unlike_times_go_by_their_rates(glim, save):
    save("a", a_map("@n", "count", {"steady": 1000, "busy": 1000, "old": 5}))
    save("b", a_map("@n", "count", {"steady": 10100, "busy": 20000, "new": 5}), seconds=10)
    found = Compared(glim)
    assert found.values("@n[steady]") == [1000, 10100] and found.verdicts["@n[steady]"] == "unknown"
    assert found.values("@n[steady] per second") == [1000, 1010]
    assert (found.verdicts["@n[steady] per second"], found.verdicts["@n[busy] per second"]) == (
        "same",
        "higher",
    )
    assert (found.values("@n[old]"), found.values("@n[new]")) == ([5, None], [None, 5])


def test_whole_commands_go_by_their_totals(glim, save):
    argv = ["glim", "ask", "--", "job"]
    for name, seconds, mean in ("a", 1, 4), ("b", 3, 6):
        maps = a_map("@n", "count", {"k": 1000}), a_map("@m", "avg", {"k": {"sum": 10 * mean, "count": 10}})
        save(name, *maps, a_map("@s", "sum", {"k": -mean}), seconds=seconds, argv=argv)
    found = Compared(glim)
    assert found.verdicts == {
        "@n[k]": "same",
        "@m[k] count": "same",
        "@m[k] mean": "unknown",
        "@s[k]": "unknown",
    }
    assert (found.values("@m[k] mean"), found.values("@s[k]")) == ([4, 6], [-4, -6])


def test_a_tail_that_grows(glim, save):
    save("a", a_map("@h", "hist", {"k": [[8, 15, 9990], [1024, 2047, 10]]}))
    save("b", a_map("@h", "hist", {"k": [[8, 15, 9700], [1024, 2047, 300]]}))
    found = Compared(glim)
    assert [found.verdicts[f"@h[k] {row}"] for row in ("count", "p50", "p90", "p99")] == ["same"] * 3 + [
        "higher"
    ]
    assert found.values("@h[k] p99") == [11.5, 1535.5]


def test_real_system_calls(glim):
    for name, count in ("a", 100), ("b", 400):
        glim.output(
            "syscalls",
            "--json",
            "-o",
            name,
            "--",
            "dd",
            "if=/dev/zero",
            "of=/dev/null",
            f"count={count}",
            "status=none",
        )
    found = Compared(glim)
    assert found.values("syscalls[write] calls") == [100, 400]
    assert found.verdicts["syscalls[write] calls"] == "higher"
    assert found.results["syscalls[write] p50"]["unit"] == "ns"
    assert found.configuration.keys() == {"command"}


def test_sampled_values(glim, save):
    for name, level in ("a", 10), ("b", 20):
        values = ({"depth": level + i % 2, "drift": i + level / 10} for i in range(40))
        save(name, *({"event": "sample", "ts": i * 10**7, "values": each} for i, each in enumerate(values)))
    found = Compared(glim)
    assert found.values("depth") == pytest.approx([10.5, 20.5])
    assert found.verdicts == {"depth": "higher", "drift": "same"}


def test_profiles(glim, save):
    save("a", *stacks({"main/parse": 750, "main/draw": 200, "main/log": 50}))
    save("b", *stacks({"main/parse": 500, "main/draw": 410, "main/log": 90, "main/a;b/new": 1000}))
    found = Compared(glim)
    assert list(found.verdicts.items())[:3] == [
        ("cpu time", "higher"),
        ("cpu in new", "higher"),
        ("cpu in parse", "lower"),
    ]
    assert found.verdicts["cpu in log"] == found.verdicts["cpu in draw"] == "same"
    assert re.search(r"^cpu in parse +75.0% ± 1.4% +25.0% ± 1.0% +-66.7%  lower$", found.text, re.M)
    (flame,) = found.json["flames"]
    nodes = {flame["names"][name]: (before, after) for _, name, before, after in flame["nodes"][1:]}
    assert flame["nodes"][0] == [-1, -1, 1000, 2000]
    assert (nodes["main"], nodes["parse"], nodes["a;b"]) == ((1000, 2000), (750, 500), (0, 1000))
    assert sorted(glim.output("report", "--compare", "--format", "folded", "a", "b").splitlines()) == [
        "main;a:b;new 0 1000",
        "main;draw 200 410",
        "main;log 50 90",
        "main;parse 750 500",
    ]
    save("c", *runs(wall_ns=[1]))
    assert "no stacks of one kind" in refusal(glim.run("report", "--compare", "--format", "folded", "a", "c"))


def test_a_few_samples_or_events_are_no_change(glim, save):
    save("a", *stacks({"main/work": 7, "main/send": 1}), a_map("@n", "count", {"k": 1}), seconds=2)
    save("b", *stacks({"main/work": 112}), a_map("@n", "count", {"k": 90}), seconds=30)
    for files in "ab", "ba":
        verdicts = Compared(glim, *files).verdicts
        assert verdicts["cpu in send"] == verdicts["@n[k] per second"] == "same"


def test_large_runs_are_cut_and_say_so(glim, save):
    paths = {f"main/f{i % 300}/g{i // 300}": 1 + i % 7 for i in range(24000)}
    save("a", a_map("@n", "count", {f"k{i}": 100 for i in range(500)}), *stacks(paths))
    save("b", a_map("@n", "count", {f"k{i}": 100 + i for i in range(500)}), *stacks({"main/hot": 5}))
    found = Compared(glim)
    assert re.findall(r"^@n\[k(\d+)\]", found.text, re.M) == [str(499 - i) for i in range(25)]
    assert "Of the 500 keys of @n, the 475 that changed least are left out." in found.text
    (flame,) = found.json["flames"]
    assert 10000 < len(flame["nodes"]) <= 20001 and "hot" in flame["names"]
    assert all(node[0] < index for index, node in enumerate(flame["nodes"]))


def test_loss_and_partial_maps_are_named(glim, save):
    save(
        "a",
        {"event": "lost", "count": 7, "reason": "full"},
        a_map("@n", "count", {"k": 1000}),
        summary={"lost": 7},
    )
    save("b", a_map("@n", "count", {"k": 250}, watched=0.25, partial=True))
    found = Compared(glim)
    assert "a lost 7 events" in found.text and "In b, @n is partial: it was watched 25%" in found.text
    assert len(found.json["gaps"]) == 2 and found.verdicts["@n[k] per second"] == "same"


def test_the_configuration_of_merged_runs(glim, save):
    def host(name, kernel, pid, build, **more):
        targets = [{"exe": "/srv", "pid": pid, "build_id": build}]
        save(
            name, argv=["/bin/glim", "ask", "-p", str(pid)], targets=targets, host={"kernel": kernel, **more}
        )

    host("a", "6.1", 1, "aa")
    host("b1", "6.1", 2, "bb", limits={"\x1b[2J": "\n</script>"})
    host("b2", "6.12", 3, "bb")
    glim.output("report", "--json", "-o", "b", "b1", "b2")
    found = Compared(glim)
    assert found.configuration.pop("host.kernel") == ("6.1", "6.1 | 6.12")
    assert found.configuration.pop("targets.build_id") == ("aa", "bb")
    assert len(found.configuration) == 1 and "\x1b" not in found.text and "\n</script>" not in found.text
    assert "no results to compare" in found.text


def test_rates_are_of_the_time_for_which_each_probe_was_on(glim, save):
    def hits(**counts):
        return [
            {"event": "usdt", "pid": 1, "tid": 1, "probe": name, "args": []}
            for name, n in counts.items()
            for _ in range(n)
        ]

    def summary(**shares):
        return {
            "ns": 2 * SECOND,
            "probes": [{"probe": name, "hits": 1, "watched": share} for name, share in shares.items()],
        }

    save("a", *hits(hot=400, cold=40), seconds=3, summary=summary(hot=1, cold=1))
    save("b", *hits(hot=100, cold=40), seconds=5, summary=summary(hot=0.25, cold=1))
    found = Compared(glim)
    assert found.values("hits[hot] per second") == [200, 200]
    assert found.values("hits[cold]") == [40, 40] and "hits[cold] per second" not in found.results
    assert "hits is partial: it was watched 25% of the time" in found.text


@pytest.mark.parametrize("files", [("a", "b"), ("b", "a")])
def test_profiles_of_unlike_rates_merge_by_time(glim, save, files):
    save(files[0], *stacks({"main/slow": 100}))
    save(files[1], *({**stack, "period": 10**6} for stack in stacks({"main/fast": 3000})))
    assert sorted(glim.output("report", "--format", "folded", "a", "b").splitlines()) == [
        "main;fast 3000",
        "main;slow 1000",
    ]
    assert re.search(r"25\.0% +25\.0% +1000 +slow", glim.output("report", "a", "b"))


def test_wrappers_do_not_crowd_out_callers(glim, save):
    wrappers = "/".join(f"wrapper{i}" for i in range(30))
    save("a", *stacks({f"{wrappers}/main/part{i % 2}/leaf{i}": 10 for i in range(40)}))
    names = re.findall(r"% +\d+ +(\w+)", glim.output("report", "a"))
    assert {"main", "part0", "part1"} <= set(names) and "wrapper0" not in names
