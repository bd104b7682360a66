"""The records of `glim trace`, how it names functions, and its options."""

import signal
import stat

import pytest
from harness.glim import totals
from harness.programs import c, go, one_c, one_go, programs
from harness.process import wait_until
from harness.trace import Trace
from harness.values import check

C_PRICE = ("price", {"qty": 3, "user": "ada", "order": {"id": 42, "item": "lamp"}}, [25])
GO_PRICE = ("main.price", {"qty": 3, "user": "ada", "order": {"ID": 42, "Item": "lamp"}}, [25, None])


@programs(c("shop"), c("shop", "gcc-O2-static"), go("shop"), guest=True)
def test_a_launched_program(glim, program):
    trace = glim.trace(program.fn("price"), "--", program)
    check(trace.story(), [GO_PRICE if program.origin.is_go else C_PRICE])
    assert trace.output == "25\n"
    assert trace.calls[0]["depth"] == 0
    assert trace.calls[0].record.get("goid") == (1 if program.origin.is_go else None)


@programs(one_c("shop"))
def test_the_first_and_last_records(glim, program):
    trace = glim.trace("price", "discount", "--", program)
    assert trace.start["format"] == 1
    assert trace.start.keys() >= {"version", "time", "argv", "targets", "host"}
    assert "discount" in trace.start["argv"]
    assert trace.summary["overhead"] >= 0
    assert {probe["probe"]: probe["hits"] for probe in trace.summary["probes"]} == {"price": 1, "discount": 1}
    assert all(0 <= probe["watched"] <= 1 for probe in trace.summary["probes"])


@programs(one_c("shop"))
def test_probes_are_in_place_before_the_first_instruction(glim, program):
    assert [call.fn for call in glim.trace("--entry", "_start", "main", "--", program).calls] == [
        "_start",
        "main",
    ]


@programs(one_c("shop"))
def test_the_exit_status_is_that_of_the_command(glim, program):
    check(glim.trace("price", "--", program, 7, status=7).story(), [C_PRICE])


@programs(one_c("shop"))
def test_a_command_is_found_on_the_path(glim, program):
    process = glim.run("trace", "price", "--", "shop", wrapper=["env", f"PATH={program.path.parent}"])
    assert process.status == 0 and "price(qty=3" in process.stdout


@programs(one_c("shop"), one_go("shop"))
def test_entries_only(glim, program):
    trace = glim.trace(program.fn("price"), "--entry", "--", program)
    assert [event["event"] for event in trace.events] == ["call"]


@programs(one_go("shop"))
@pytest.mark.parametrize(
    "probes, expected",
    [
        (["price"], ["main.price"]),
        (["Cart.add"], ["main.(*Cart).add"]),
        (["main.(*Cart).add"], ["main.(*Cart).add"]),
        (["main.*.add"], ["main.(*Cart).add", "main.(*Shelf).add"]),
        (["main.price", "main.pri*", "price"], ["main.price"]),
    ],
    ids=["suffix", "method-suffix", "exact", "glob", "overlapping"],
)
def test_ways_to_name_a_function(glim, program, probes, expected):
    assert [call.fn for call in glim.trace(*probes, "--", program).calls] == expected


@programs(one_c("shop"))
def test_the_output_file_is_private(glim, program, tmp_path):
    output = tmp_path / "trace.txt"
    assert glim.output("trace", "--output", output, "price", "--", program) == "25\n"
    assert stat.S_IMODE(output.stat().st_mode) == 0o600
    assert "price(qty=3" in output.read_text()


@programs(one_c("service"))
def test_json_on_standard_output_holds_nothing_else(glim, program, service):
    process = glim.start_tracing("--json", "--pid", service.pid, "step")
    service.work(2)
    service.quit()
    assert len(Trace(process.wait().stdout).calls) == 2
    assert process.stderr.splitlines()[-1].startswith("glim: 4 events, 0 lost")


@programs(one_c("service"), one_go("service"))
def test_count_limits_records(glim, program, service):
    code = service.code()
    service.spin()
    assert len(glim.attach(service, "-n", 5, program.fn("step")).finish().events) == 5
    service.check_unharmed(code)


@programs(one_c("service"))
def test_count_limits_lines(glim, program, service):
    service.spin()
    assert len(glim.output("trace", "--count", 5, "-p", service.pid, "step").splitlines()) == 5


@programs(one_c("service"))
def test_duration_ends_an_idle_trace(glim, program, service):
    process = glim.run("trace", "-d", "200ms", "-p", service.pid, "step")
    assert (process.status, process.stdout, totals(process.stderr)) == (0, "", (0, 0))
    service.work(1)


@programs(one_c("service"))
@pytest.mark.parametrize("ending", ["duration", "signal"])
def test_a_launched_command_outlives_the_trace(glim, program, ending):
    """It shares glim's standard input and output, and ends when that input does."""
    recording = glim.record(*(["-d", "200ms"] if ending == "duration" else []), "step", "--", program)
    if ending == "signal":
        recording.process.signal(signal.SIGTERM)
    assert recording.finish().calls == []
    recording.process.send("work 2")
    wait_until(lambda: recording.process.stdout == "ready\nsum 5\n", "the command to answer")


def explained(glim, *arguments):
    return glim.output("trace", "--explain", *arguments)


@programs(one_c("service"))
def test_explain_attaches_nothing(glim, program, service):
    service.spin()
    plan = explained(glim, "-p", service.pid, "step")
    assert "entry" in plan and "return" in plan and "step(i=" not in plan


@programs(one_go("shop"))
def test_go_never_gets_the_fast_return(glim, program):
    plan = explained(glim, "main.price", "--", program)
    assert "entry" in plan and "return" in plan and "fast return" not in plan
    assert "25" not in plan.splitlines(), "the command ran"


@programs(one_c("unwind"))
def test_the_fast_return_needs_proof(glim, program):
    plan = explained(glim, "middle", "quitter", "yielding", "find_next", "called_from_program", "--", program)
    assert "entry" in plan and "fast return" not in plan
