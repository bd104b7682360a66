"""Over its budget, glim watches in bursts, says so, and makes nothing up."""

import re
import signal
import time
from pathlib import Path

import pytest
from harness.ask import Run, entries
from harness.programs import one_c, one_go, programs

BOTH = one_c("ring"), one_go("ring")


@pytest.fixture
def hot(program, processes):
    return processes.start_ready(program, "hot")


def after_three_gaps(glim, command, target, *arguments):
    process = glim.start_tracing("--json", "-p", target.pid, *arguments, command=command)
    process.wait_for(lambda: process.stdout.count('"throttle"') >= 6, "three gaps")
    process.signal(signal.SIGINT)
    return Run(process)


@programs(*BOTH, guest=True)
def test_maps_are_marked_as_partial(glim, program, hot):
    script = f'uretprobe:{program.fn("mix")} {{ @[retval == 3 * i + 1 ? "right" : "wrong"] = count(); }}'
    run = after_three_gaps(glim, "ask", hot, "--budget", "5%", "-e", script)
    record = run.only_map()
    assert record["partial"] is True and 0 < record["watched"] < 1
    assert list(entries(record)) == [("right",)]
    assert [throttle["armed"] for throttle in run.of_kind("throttle")][:4] == [False, True, False, True]
    assert all(0 < probe["watched"] < 1 for probe in run.summary["probes"])


@programs(*BOTH)
def test_no_call_is_mispaired_across_a_gap(glim, program, hot):
    recording = glim.record("-p", hot.pid, "--budget", "2%", program.fn("mix"))
    recording.process.wait_for(lambda: recording.path.read_bytes().count(b'"throttle"') >= 6, "three gaps")
    calls = recording.stop(may_lose=True).calls
    rounds = [call.args["i"] for call in calls]
    assert rounds == sorted(set(rounds)) and rounds[-1] - rounds[0] > len(rounds), "no gap"
    assert any(call.outcome for call in calls)
    assert all(call.outcome in ([3 * call.args["i"] + 1], None) and call["depth"] == 0 for call in calls)
    assert hot.status is None


@programs(one_c("ring"))
def test_a_scripts_own_pairing_does_not_span_a_gap(glim, hot):
    script = (
        "uprobe:mix /!@entered[tid]/ { @entered[tid] = i + 1; }"
        'uretprobe:mix /@entered[tid]/ { @[@entered[tid] == i + 1 ? "same" : "other"] = count();'
        " delete(@entered[tid]); } end { clear(@entered); }"
    )
    run = after_three_gaps(glim, "ask", hot, "--budget", "5%", "-e", script)
    keys = [entry["key"] for record in run.of_kind("map") for entry in record["entries"]]
    assert keys == [["same"]]


@programs(one_c("ring"))
def test_glim_rests_while_the_probes_are_off(glim, hot):
    script = "uprobe:mix { @ = count(); }"
    process = glim.start_tracing("-p", hot.pid, "--budget", "0.01%", "-e", script, command="ask")
    process.wait_for(lambda: "bursts" in process.stderr, "it was over budget")

    def wake_ups():
        status = Path(f"/proc/{process.pid}/status").read_text()
        return int(re.search(r"^voluntary_ctxt_switches:\s+(\d+)", status, re.M)[1])

    before, start = wake_ups(), time.monotonic()
    time.sleep(1)
    assert 0 < (wake_ups() - before) / (time.monotonic() - start) < 200


@programs(one_go("ring"))
def test_attaching_has_a_budget_by_default(glim, hot):
    run = after_three_gaps(glim, "trace", hot, "--hist", "main.mix")
    assert run.only_map()["partial"] is True and "budget" in run.messages


@programs(one_c("ring"))
def test_text_says_that_a_map_is_partial(glim, hot):
    process = glim.start_tracing("-p", hot.pid, "-e", "uprobe:mix { @ = count(); }", command="ask")
    process.wait_for(lambda: "budget" in process.stderr.partition("glim: tracing")[2], "it was over budget")
    process.signal(signal.SIGINT)
    assert "partial" in process.wait().stdout + process.stderr


@programs(one_c("ring"))
@pytest.mark.parametrize("pace, budget", [(["hot"], "off"), ([], "50%")], ids=["off", "within"])
def test_otherwise_everything_is_watched(glim, program, processes, pace, budget):
    target = processes.start_ready(program, *pace)
    script = "uprobe:mix { @calls = count(); @first = min(i); @last = max(i); }"
    run = Run(glim.start("ask", "--json", "-p", target.pid, "--budget", budget, "-d", "500ms", "-e", script))
    calls, first, last = (entries(run.map(name))[()] for name in ("calls", "first", "last"))
    assert calls == last - first + 1 and run.map("calls")["watched"] == 1 and not run.of_kind("throttle")


@programs(one_c("ring"))
@pytest.mark.parametrize("budget", ["lots", "-5%", "0%", ""])
def test_a_bad_budget(glim, ring, budget):
    process = glim.run("trace", "-d", "100ms", "-p", ring.pid, "--budget", budget, "mix")
    assert process.status == 2 and "--budget" in process.stderr
