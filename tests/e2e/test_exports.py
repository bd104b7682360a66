"""glim report --format folded, pprof and perfetto."""

import gzip
import json
import re
import signal
from collections import defaultdict
from decimal import Decimal

import pytest
from harness import settings
from harness.glim import finished, refusal
from harness.programs import one_c, one_go, programs
from harness.service import step_result

PERIOD = 10_000_000
MAIN = {"fn": "main", "file": "/src/app.c", "line": 9}
HEAVY = {"fn": "heavy<int>", "file": "/src/app.c", "line": 20}
TINY = {"fn": "tiny", "file": "/src/tiny.h", "line": 3, "inlined": True}
READ = {"fn": "vfs_read", "kernel": True}


def save(path, *records, host="one", began="2026-01-02T03:04:05.000000000Z"):
    start = {"event": "start", "format": 1, "version": "0.1.0", "time": began, "argv": ["glim", "trace"]}
    start |= {"targets": [{"exe": "/bin/app", "pid": 10}], "host": {"name": host}}
    summary = {"event": "summary", "events": len(records), "lost": 0, "overhead": 0, "probes": []}
    path.write_text("".join(json.dumps(record) + "\n" for record in [start, *records, summary]))
    return path


def event(kind, ts, **members):
    return {"event": kind, "ts": ts, "pid": 10, "tid": 10, **members}


def sampled(*stacks):
    end = len(stacks) * PERIOD
    return [event("stack", end, frames=frames, weight=1, unit="samples", period=PERIOD) for frames in stacks]


@pytest.fixture
def profile(tmp_path):
    stacks = [[HEAVY, MAIN]] * 3 + [[TINY, HEAVY, MAIN]] * 2 + [[HEAVY, MAIN | {"line": 11}]]
    return save(tmp_path / "profile.jsonl", *sampled(*stacks, *[[READ, MAIN]] * 2))


@pytest.fixture
def pprof(glim, processes):
    def run(saved, *reports):
        glim.output("report", saved, "--format", "pprof", "-o", "profile.pb.gz")
        return [processes.output(settings.GO[0], "tool", "pprof", each, "profile.pb.gz") for each in reports]

    return run


def test_folded_stacks(glim, profile, tmp_path):
    assert sorted(glim.output("report", profile, "--format", "folded").splitlines()) == [
        "main;heavy<int> 4",
        "main;heavy<int>;tiny 2",
        "main;vfs_read_[k] 2",
    ]
    hostile = save(tmp_path / "hostile.jsonl", *sampled(*[[{"fn": name}] for name in ("a;b\n 9", "a:b\n 9")]))
    assert glim.output("report", hostile, "--format", "folded") == "a:b\\n 9 2\n"


def test_pprof_opens_a_profile(pprof, profile):
    top, raw = pprof(profile, "-top", "-raw")
    rows = re.findall(r"^ *\S+ +([\d.]+)% +\S+ +\S+ +([\d.]+)% +(.+)$", top, re.M)
    assert {name: (float(own), float(whole)) for own, whole, name in rows} == {
        "heavy<int>": (50, 75),
        "tiny (inline)": (25, 25),
        "vfs_read": (25, 25),
        "main": (0, 100),
    }
    assert "Type: cpu" in top and "Total samples = 80ms" in top
    assert f"Period: {PERIOD}" in raw and "samples/count cpu/nanoseconds" in raw and "Time: 2026-01-0" in raw
    assert re.search(r"tiny /src/tiny.h:3\b.*\n +heavy<int> /src/app.c:20\b", raw)


def test_pprof_opens_waits_and_a_profile_of_several_gzip_members(pprof, tmp_path):
    names = [f"{index}" + "x" * 5000 for index in range(1000)]
    waits = [event("stack", 1, frames=[{"fn": name}, MAIN], weight=2_000_000, unit="ns") for name in names]
    (top,) = pprof(save(tmp_path / "waits.jsonl", *waits), "-top")
    assert "Type: delay" in top and re.search(r" 2s +100% +main$", top, re.M)
    assert len(gzip.decompress((tmp_path / "profile.pb.gz").read_bytes())) > 5_000_000


@pytest.mark.parametrize("format", ["folded", "pprof"])
def test_a_run_without_stacks_is_refused(glim, tmp_path, format):
    saved = save(tmp_path / "run.jsonl", event("print", 1, text="hello\n"))
    assert "glim profile" in refusal(glim.run("report", saved, "--format", format, "-o", "out"))


class Timeline:
    """Checks that every track has a name, and that its slices nest."""

    def __init__(self, glim, *saved):
        text = glim.output("report", *saved, "--format", "perfetto")
        self.records = json.loads(text, parse_float=Decimal)["traceEvents"]
        self.processes = {each["pid"]: each["args"]["name"] for each in self.of("M", "process_name")}
        threads = {(each["pid"], each["tid"]): each["args"]["name"] for each in self.of("M", "thread_name")}
        for each in self.records:
            each["track"] = threads[each["pid"], each["tid"]], self.processes[each["pid"]]
        self.slices = sorted(self.of("X"), key=lambda each: (each["ts"], -each["dur"]))
        around = defaultdict(list)
        for each in self.slices:
            stack = around[each["track"]]
            while stack and stack[-1]["ts"] + stack[-1]["dur"] <= each["ts"]:
                stack.pop()
            assert not stack or each["ts"] + each["dur"] <= stack[-1]["ts"] + stack[-1]["dur"]
            stack.append(each)
            each["path"] = ";".join(outer["name"] for outer in stack)

    def of(self, phase, name=None):
        return [each for each in self.records if each["ph"] == phase and name in (None, each.get("name"))]

    def spans(self):
        return [(each["path"], each["ts"], each["dur"]) for each in self.slices]


@programs(one_c("service"), one_go("service"))
def test_a_real_run_as_a_timeline_and_as_stacks(glim, program, service):
    step, hold, work = (program.fn(name) for name in ("step", "hold", "work"))
    recording = glim.attach(service, step, hold, "--stack", "--syscalls")
    service.work(5)
    service.hold()
    recording.wait_for_text(hold)
    recording.process.signal(signal.SIGINT)
    assert finished(recording.process).status == 0
    timeline = Timeline(glim, recording.path)
    steps = [each for each in timeline.slices if each["name"] == step]
    assert [(each["args"]["args"]["i"], each["args"]["ret"]) for each in steps] == [
        (i, [step_result(i)]) for i in range(5)
    ]
    thread = "goroutine 1" if program.origin.is_go else f"thread {service.pid}"
    assert {each["track"] for each in steps} == {(thread, "service")}
    (held,) = (each for each in timeline.slices if each["name"] == hold)
    (written,) = (each for each in timeline.slices if each["path"] == f"{hold};write")
    assert held["args"]["unfinished"] and "holding" in written["args"]["text"]
    folded = glim.output("report", recording.path, "--format", "folded")
    assert re.search(rf"main;({work};)?{step} 5$", folded, re.M)


def test_a_timeline_of_calls_that_do_not_nest_and_of_all_else(glim, tmp_path):
    def call(ts, id, fn, depth):
        return event("call", ts * 1000, id=id, fn=fn, depth=depth, args={"n": 2**64 - 1})

    def back(ts, id, fn, took, **how):
        return event("return", ts * 1000, id=id, fn=fn, ns=took * 1000, **(how or {"ret": []}))

    hostile = '</script>"\n'
    saved = save(
        tmp_path / "run.jsonl",
        call(1, 1, hostile, 0),
        call(2, 2, "lost its return", 1),
        call(3, 3, "panics", 1),
        back(4, 3, "panics", 1, exit="panic"),
        call(5, 4, "span", 1),
        back(6, 1, hostile, 5),
        back(7, 4, "span", 2),
        event("line", 8000, fn="f", file="/src/app.c", line=7, vars={"x": 1}),
        event("usdt", 8000, probe="usdt:app:tick", args=[1]),
        event("print", 8000, text="hello\nworld\n"),
        event("signal", 8000, signal="SIGUSR1", info={}, text="--- SIGUSR1 ---"),
        {"event": "sample", "ts": 9000, "values": {"depth": -3, "ratio": 0.5, "odd": "NaN"}},
        {"event": "lost", "ts": 9000, "count": 4, "reason": "full"},
        {"event": "throttle", "ts": 9000, "probe": "f", "armed": False},
        event("exit", 9000, status=0, text="+++ exited with 0 +++"),
    )
    timeline = Timeline(glim, saved)
    assert timeline.spans() == [(hostile, 1, 5), (f"{hostile};panics", 3, 1)]
    assert timeline.slices[1]["args"] == {"args": {"n": 2**64 - 1}, "exit": "panic"}
    assert [each["ts"] for phase in "be" for each in timeline.of(phase, "span")] == [5, 7]
    assert {each["name"]: each["args"]["value"] for each in timeline.of("C")} == {"depth": -3, "ratio": 0.5}
    assert {each["name"] for each in timeline.of("i")} == {
        *("lost its return", "app.c:7", "usdt:app:tick", "hello", "SIGUSR1", "sample", "lost 4"),
        *("over the budget: f", "+++ exited with 0 +++"),
    }


def test_a_timeline_of_a_profile_and_of_merged_runs(glim, profile, tmp_path):
    assert Timeline(glim, profile).spans() == [
        ("main", 0, 80_000),
        ("main;heavy<int>", 0, 60_000),
        ("main;heavy<int>;tiny", 0, 20_000),
        ("main;vfs_read", 60_000, 20_000),
    ]
    pair = [
        event("call", 0, id=1, fn="f", depth=0, args={}),
        event("return", 5000, id=1, fn="f", ns=5000, ret=[]),
    ]
    first = save(tmp_path / "first.jsonl", *pair)
    second = save(tmp_path / "second.jsonl", *pair, host="two", began="2026-01-02T03:04:05.000002000Z")
    merged = Timeline(glim, first, second)
    assert merged.spans() == [("f", 0, 5), ("f", 2, 5)]
    assert sorted(merged.processes.values()) == ["one: app", "two: app (pid 10)"]
