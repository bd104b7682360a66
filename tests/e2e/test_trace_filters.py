"""Narrowing a trace down in the kernel: --if, --show, --slower, --errors, --hist and --by."""

from harness.ask import Run, entries, failures
from harness.programs import go, one_c, one_go, programs

ALL, ONE, SUBJECT = go("questions"), one_go("questions"), one_c("subject")


def histogram(glim, *arguments):
    return entries(Run(glim.start("trace", "--json", "--hist", *arguments)).only_map())


@programs(ALL, guest=True)
def test_if_keeps_a_call_with_its_return(glim, program):
    trace = glim.trace("--if", 'user == "ada" && qty > 2', "main.price", "--", program, "orders")
    assert [(call.args["qty"], call.outcome) for call in trace.calls] == [(4, [43, None])]


@programs(SUBJECT)
def test_if_on_the_result(glim, program):
    trace = glim.trace("--if", "retval > 300", "price", "--", program)
    assert [(call.args["qty"], call.outcome) for call in trace.calls] == [(9, [356]), (11, [554])]


@programs(ONE)
def test_a_failed_condition_is_counted(glim, program):
    trace = glim.trace("--if", "order.Customer.Tier != 3", "main.price", "--", program, "orders")
    assert [call.args["user"] for call in trace.calls] == ["grace"]
    assert failures(trace.messages, "nil pointer") == 1


@programs(ALL)
def test_show_replaces_the_arguments(glim, program):
    shown = ["--show", "order.Customer.Name", "--show", "qty * 2"]
    trace = glim.trace(*shown, "main.price", "--", program, "orders")
    names = ["Ada", "Grace", {"$unavailable": "unreadable"}, "Ada"]
    expected = [{"order.Customer.Name": name, "qty * 2": n} for name, n in zip(names, [4, 6, 0, 8])]
    assert [call["show"] for call in trace.calls] == expected
    assert not any("args" in call.record for call in trace.calls)


@programs(ONE)
def test_show_may_use_the_result(glim, program):
    call = glim.trace("--show", "retval - n", "--show", "latency", "advance", "--", program, "orders").calls[
        0
    ]
    assert call["show"]["retval - n"] == 35 and call["show"]["latency"] > 0


@programs(ONE)
def test_show_as_text(glim, program):
    text = glim.trace_text("--if", "qty == 3", "--show", "order.ID", "main.price", "--", program, "orders")
    assert text.count("\n") == 1 and "main.price(order.ID=2) = (61, nil)" in text


@programs(ONE)
def test_slower(glim, program):
    call = glim.trace("--slower", "399ms", "main.nap", "--", program, "naps").only("main.nap")
    assert (call.args, call.outcome, call["depth"]) == ({"ms": 400}, [400], 0)
    assert call.end["ns"] >= 400e6


@programs(ALL)
def test_go_errors_and_panics(glim, program):
    failed, panicked = glim.trace("--errors", "main.risky", "--", program, "risks").calls
    assert (failed.args, failed.outcome[1]["$type"]) == ({"n": 1}, "*errors.errorString")
    assert (panicked.args, panicked.outcome) == ({"n": 3}, "panic")
    returns = Run(glim.start("trace", "--json", "main.risky", "--", program, "risks")).of_kind("return")
    assert [n for n, record in enumerate(returns) if record.get("error")] == [1, 3]


@programs(SUBJECT)
def test_a_negative_result_is_an_error_in_c(glim, program):
    calls = glim.trace("--errors", "price", "--", program).calls
    assert [(call.args["qty"], call.outcome) for call in calls] == [(0, [-40]), (1, [-36]), (2, [-30])]
    returns = Run(glim.start("trace", "--json", "price", "--", program)).of_kind("return")
    assert [record["ret"] for record in returns if record.get("error")] == [[-40], [-36], [-30]]


@programs(ONE)
def test_hist_has_percentiles_within_five_percent(glim, program):
    nap = histogram(glim, "main.nap", "--", program, "naps")[("main.nap",)]
    assert (nap["calls"], nap["errors"], sum(count for _, _, count in nap["buckets"])) == (5, 0, 5)
    assert 400e6 <= nap["max"] <= nap["sum"]
    assert nap["p50"] < nap["p90"] <= nap["p99"] and abs(nap["p99"] / nap["max"] - 1) <= 0.05


@programs(ONE)
def test_hist_counts_panics_as_errors(glim, program):
    risky = histogram(glim, "main.risky", "--", program, "risks")[("main.risky",)]
    assert (risky["calls"], risky["errors"]) == (5, 2)


@programs(SUBJECT)
def test_hist_by_value(glim, program):
    rows = histogram(glim, "--by", "user", "--if", "qty != 4", "price", "--", program)
    expected = {("price", "ada"): (5, 2), ("price", "grace"): (4, 1), ("price", "linus"): (2, 0)}
    assert {key: (row["calls"], row["errors"]) for key, row in rows.items()} == expected


@programs(SUBJECT)
def test_hist_as_text(glim, program):
    text = glim.trace_text("--hist", "scale_*", "--", program)
    assert all(word in text for word in ["scale_up", "scale_down", "p50", "p90", "p99", "max"])
    assert "(n=" not in text
