"""The call tree as text."""

import os
import pty
import re

import pytest
from harness.glim import finished
from harness.programs import one_c, one_go, programs

CLOCK = r"\d\d:\d\d:\d\d\.\d{6}"
DURATION = r"  [\d.]+(ns|µs|ms|s)$"


def shape(text):
    """The lines without their clock and their goroutine or thread, and with TIME for each duration."""
    matches = [re.fullmatch(rf"{CLOCK} +\S+ (.*)", line) for line in text.splitlines()]
    assert all(matches), text
    return [re.sub(DURATION, "  TIME", match[1]) for match in matches]


@programs(one_go("shop"), guest=True)
def test_go(glim, program):
    text = glim.trace_text("main.price", "main.handle", "main.lookup", "--", program)
    assert shape(text) == [
        'main.price(qty=3, user="ada", order=&{ID: 42, Item: "lamp"}) = (25, nil)  TIME',
        '→ main.handle(path="/cart")',
        '  main.lookup(key="u7") = (nil, *fmt.wrapError "lookup u7: not found")  TIME',
        "← main.handle  TIME",
    ]
    assert {line.split()[1] for line in text.splitlines()} == {"g1"}


@programs(one_c("shop"))
def test_c(glim, program):
    assert shape(glim.trace_text("handle", "price", "--", program)) == [
        '→ handle(path="/cart")',
        '  price(qty=3, user="ada", order=&{id: 42, item: "lamp"}) = 25  TIME',
        "← handle  TIME",
    ]


@programs(one_c("shop"))
def test_an_unavailable_value_gives_its_reason(glim, program):
    assert re.search(
        r"discount\(rate=\W*float register\W*, days=2\)", glim.trace_text("discount", "--", program)
    )


@programs(one_go("flow"))
def test_a_panic_is_named(glim, program):
    abandoned, ordinary = shape(glim.trace_text("main.middle", "--", program, "fault"))
    assert abandoned.startswith('main.middle(how="fault")') and "panic" in abandoned
    assert ordinary == 'main.middle(how="return") = 6  TIME'


@programs(one_c("convention"))
def test_an_overwritten_argument_is_shown_as_it_came(glim, program):
    assert shape(glim.trace_text("overwrite", "--", program)) == ['overwrite(n=10, text="banana") = 13  TIME']


@programs(one_c("service"), one_go("service"))
def test_a_running_call_is_shown_before_it_ends(glim, program, service):
    hold = program.fn("hold")
    process = glim.start_tracing("-p", service.pid, hold)
    service.hold()
    process.wait_for(lambda: "token=7" in process.stdout, "the open call was shown")
    service.release()
    service.quit()
    assert shape(finished(process).stdout) == [f"→ {hold}(token=7)", f"← {hold} = 8  TIME"]


@programs(one_c("shop"))
@pytest.mark.parametrize("no_color", [False, True], ids=["colour", "NO_COLOR"])
def test_colour_on_a_terminal(glim, program, no_color):
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    environment.update(TERM="xterm", **({"NO_COLOR": "1"} if no_color else {}))
    screen, terminal = pty.openpty()
    with open(screen, "rb", 0) as reader:
        with open(terminal, "wb", 0) as writer:
            glim.run("trace", "price", "--", program, stdout=writer, env=environment)
            writer.write(b"END")
            shown = b""
            while not shown.endswith(b"END"):
                shown += reader.read(4096)
    assert b"price" in shown
    assert (b"\033[" in shown) != no_color
