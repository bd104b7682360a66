"""Attaching to a running process and leaving it again, at any moment and in any way."""

import random
import signal
import subprocess
import time

import pytest
from harness import settings
from harness.glim import finished, totals
from harness.programs import c, go, one_c, one_go, programs
from harness.service import TEXT, Service, step_result
from harness.trace import Trace, parse_records
from harness.values import check

BOTH = one_c("service"), one_go("service")
POLITE_SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]


def steps(program, count):
    return [(program.fn("step"), {"i": i, "text": TEXT}, [step_result(i)]) for i in range(count)]


@programs(c("service"), go("service"), guest=True)
def test_only_calls_made_while_attached_are_shown(glim, program, service):
    code = service.code()
    service.work(5)
    recording = glim.attach(service, program.fn("step"))
    assert service.code() != code
    service.work(3)
    trace = recording.stop()
    check(trace.story(), steps(program, 3))
    assert {event["pid"] for event in trace.events} == {service.pid}
    service.check_unharmed(code)


@programs(*BOTH)
def test_other_processes_of_the_same_file_are_left_alone(glim, program, service, processes):
    second, bystander = Service(processes.start(program)), Service(processes.start(program))
    code = bystander.code()
    recording = glim.record("-p", f"{service.pid},{second.pid}", program.fn("step"))
    service.work(1)
    bystander.work(4)
    second.work(2)
    assert bystander.code() == code
    assert sorted(call["pid"] for call in recording.stop().calls) == sorted([service.pid] + [second.pid] * 2)


@programs(*BOTH)
def test_two_tracers_at_once(glim, program, service):
    first, second = (glim.attach(service, program.fn("step")) for _ in range(2))
    service.work(2)
    check(first.stop().story(), steps(program, 2))
    service.work(3)
    check(second.stop().story(), steps(program, 2) + steps(program, 3))


@programs(*BOTH)
def test_glim_ends_with_its_target(glim, program, service):
    recording = glim.attach(service, program.fn("step"))
    service.work(2)
    service.quit()
    check(recording.finish().story(), steps(program, 2))


@programs(*BOTH)
def test_attaching_in_the_middle_of_a_call(glim, program, service):
    service.hold()
    recording = glim.attach(service, program.fn("hold"))
    service.release()
    service.hold()
    service.release()
    check(recording.stop().story(), [(program.fn("hold"), {"token": 7}, [8])])


@programs(*BOTH)
def test_detaching_in_the_middle_of_a_call(glim, program, service):
    code = service.code()
    recording = glim.attach(service, program.fn("hold"))
    service.hold()
    check(recording.stop().story(), [(program.fn("hold"), {"token": 7}, None)])
    service.release()
    service.check_unharmed(code)


@programs(*BOTH)
@pytest.mark.parametrize("number", POLITE_SIGNALS, ids=lambda number: number.name)
def test_a_signal_ends_the_trace_in_order(glim, program, service, number):
    code = service.code()
    service.spin()
    recording = glim.attach(service, program.fn("step"))
    recording.wait_for_text('"return"')
    calls = recording.stop(number).calls
    first = calls[0].args["i"]
    # Probes come and go one by one, so the calls at either end may have lost their returns.
    assert [call.args["i"] for call in calls] == list(range(first, first + len(calls)))
    assert all(call.outcome in ([step_result(call.args["i"])], None) for call in calls)
    service.check_unharmed(code)


@programs(*BOTH)
def test_sigkill_leaves_nothing_behind(glim, program, service):
    code = service.code()
    service.spin()
    recording = glim.attach(service, program.fn("step"), program.fn("hold"))
    service.hold()
    recording.process.signal(signal.SIGKILL)
    recording.process.wait()
    service.release()
    service.check_unharmed(code)


@programs(*BOTH)
def test_signals_during_start_up(glim, program, service):
    code = service.code()
    service.spin()
    rng = random.Random(settings.SEED)
    for number in [*POLITE_SIGNALS, signal.SIGKILL] * 3:
        process = glim.start("trace", "-p", service.pid, program.fn("step"))
        time.sleep(rng.uniform(0, 0.12))
        process.signal(number)
        finished(process)
    service.check_unharmed(code)


@programs(*BOTH)
def test_a_closed_pipe_ends_glim(glim, program, service):
    code = service.code()
    service.spin()
    process = glim.start_tracing("-p", service.pid, program.fn("step"), stdout=subprocess.PIPE)
    assert b"step(i=" in process.popen.stdout.readline()
    process.popen.stdout.close()
    assert finished(process).status in (0, 1, -signal.SIGPIPE, 128 + signal.SIGPIPE)
    service.check_unharmed(code)


@programs(*BOTH)
def test_a_stalled_reader_loses_nothing_in_silence(glim, program, service):
    count = 200_000  # of 240 bytes each: more than glim may keep in memory
    arguments = ["--json", "--budget", "off", "-p", service.pid, program.fn("step")]
    process = glim.start_tracing(*arguments, stdout=subprocess.PIPE)
    service.work(count)
    service.quit()
    text = process.popen.stdout.read().decode()
    assert finished(process).status == 0, process.stderr
    trace = Trace(text, may_lose=True)
    assert trace.lost > 0 and len(trace.events) + trace.lost == 2 * count
    assert totals(process.stderr) == (len(trace.events), trace.lost)
    assert all(call.outcome in ([step_result(call.args["i"])], None) for call in trace.calls)


@programs(one_c("service"))
@pytest.mark.parametrize(
    "question, calls",
    [
        (["trace", "step"], 3),
        (["ask", "-e", 'BEGIN { printf("ready\\n"); } uprobe:step { printf("%d\\n", args.i); }'], 3),
        (["profile", "-F", "999"], 20_000_000),
    ],
    ids=["trace", "ask", "profile"],
)
def test_nothing_after_the_start_record_is_missed(glim, service, tmp_path, question, calls):
    """kubectl glim takes that record to mean that a node is ready. strace holds glim up right after it."""
    path = tmp_path / "run.jsonl"
    path.touch()
    stalling = ["strace", "-o", "/dev/null", "-P", path, "-e", "inject=write:delay_exit=1s:when=1"]
    stalling += ["-E", "ASAN_OPTIONS=detect_leaks=0"]  # the leak check needs ptrace for itself
    process = glim.start(*question, "-p", service.pid, "--json", "-o", path, wrapper=stalling)
    process.wait_for(path.read_bytes, "it wrote its start record")
    service.work(calls)
    service.quit()
    assert finished(process).status == 0, process.stderr
    hits = max(probe["hits"] for probe in parse_records(path.read_text())[-1]["probes"])
    assert hits > 0 if question[0] == "profile" else hits == calls
