"""Scripts that are wrong, too large, oddly saved, or that would alter the target."""

import re

import pytest
from harness.ask import lines
from harness.programs import one_c, one_go, programs


def complaint(process):
    assert (process.status, process.stdout) == (1, ""), process.stderr
    assert not re.search(r"verifier|libbpf|R\d+ (type|invalid)", process.stderr)
    return process.stderr


def underlined(message, line):
    """The part of the script's line that the carets mark."""
    shown = message.splitlines()
    (row,) = (row for row, text in enumerate(shown) if text.endswith(line))
    carets = re.search(r"\^[\^~]*", shown[row + 1])
    assert carets, message
    return shown[row][carets.start() : carets.end()]


@pytest.mark.parametrize(
    "line, culprit",
    [
        ("$a = 1 + ;", ";"),
        ("$a = $unset + 1;", "$unset"),
        ("$a = cuont();", "cuont"),
        ('$a = 1; $a = "text";', None),
        ('print("never closed);', None),
        ('printf("%d %d", 1);', None),
        ("@m[1] = 1; @m[1, 2] = 1;", None),
        ("@m = count(); @m = hist(1);", None),
    ],
)
def test_an_error_shows_its_place(glim, line, culprit):
    message = complaint(glim.run("ask", "-e", f"begin {{\n{line}\nexit(); }}"))
    assert re.search(r"stdin:2:\d+", message)
    assert underlined(message, line).startswith(culprit or "")


@programs(one_go("questions"))
@pytest.mark.parametrize(
    "expression, wrong, right",
    [("order.Custmer.Name", "Custmer", "Customer"), ("args.usr", "usr", "user"), ("order.id", "id", "ID")],
)
def test_a_wrong_name_brings_the_nearest(glim, program, expression, wrong, right):
    script = f"uprobe:main.price {{ print({expression}); }}"
    message = complaint(glim.run("ask", "-e", script, "--", program, "orders"))
    assert wrong in underlined(message, script) and right in message
    message = complaint(glim.run("trace", "--show", expression, "main.price", "--", program, "orders"))
    assert right in message


@programs(one_c("shop"))
def test_a_wrong_probe_keeps_the_command_from_running(glim, program):
    assert "price" in complaint(glim.run("ask", "-e", "uprobe:prise { @ = count(); }", "--", program))


@pytest.mark.parametrize(
    "start, newline",
    [("", "\r\n"), ("\ufeff", "\n"), ("#!/usr/bin/env bpftrace\n", "\n"), ("\ufeff#!/bin/glim\r\n", "\r\n")],
    ids=["crlf", "bom", "shebang", "all"],
)
def test_scripts_saved_in_other_ways(glim, tmp_path, start, newline):
    text = start + newline.join(["BEGIN // a comment", "{", "print(1);", "exit();", "}", ""])
    (tmp_path / "saved.bt").write_bytes(text.encode())
    assert lines(glim.output("ask", "-q", "saved.bt")) == ["1"]


TOO_MUCH = {
    "size": "begin { " + "$a = 1; " * 2_000_000 + "exit(); }",
    "parentheses": "begin { $a = " + "(" * 5000 + "1" + ")" * 5000 + "; exit(); }",
    "operators": "begin { $a = " + "!" * 20_000 + "1; exit(); }",
    "blocks": "begin { " + "if (1) { " * 2000 + "}" * 2000 + " exit(); }",
    "unroll": "begin { " + "unroll (100) { " * 5 + "@n++;" + "}" * 5 + " exit(); }",
}


@pytest.mark.parametrize("case", TOO_MUCH)
def test_limits_are_stated(glim, tmp_path, case):
    (tmp_path / "large.bt").write_text(TOO_MUCH[case])
    process = glim.run("ask", "-q", "-d", "1s", "large.bt")
    if case == "unroll" and process.status == 0:  # a limit on steps may also be met at run time
        assert "steps" in process.stderr
    else:
        assert re.search(r"limit|too |more than|at most|larger than|deep", complaint(process))


def test_an_endless_loop_is_cut_short(glim):
    process = glim.run("ask", "-q", "-d", "200ms", "-e", "begin { $n = 1; while ($n) { $n |= 1; } }")
    assert process.status in (0, 1) and "steps" in process.stderr


@programs(one_c("shop"))
@pytest.mark.parametrize("call", ['signal("KILL")', "override(0)", 'system("true")'])
def test_nothing_may_alter_the_target(glim, program, call):
    message = complaint(glim.run("ask", "-e", f"uprobe:price {{ {call}; }}", "--", program))
    assert call.partition("(")[0] in message.splitlines()[0]


def test_a_probe_needs_a_target(glim):
    process = glim.run("ask", "-d", "100ms", "-e", "uprobe:price { @ = count(); }")
    assert process.status in (1, 2) and "-p" in process.stderr and "--all" in process.stderr


@pytest.mark.guest_only
def test_a_kernel_probe_is_not_machine_wide_by_default(glim):
    process = glim.run("ask", "-d", "100ms", "-e", "tracepoint:syscalls:sys_enter_read { @ = count(); }")
    assert process.status in (1, 2) and "--all" in process.stderr


def test_a_missing_script(glim):
    assert "absent.bt" in complaint(glim.run("ask", "absent.bt"))


@programs(one_c("shop"))
def test_a_string_that_is_cut_before_use_is_counted(glim, program):
    script = "uprobe:price { @[user] = count(); }"
    process = glim.run("ask", "--max-string", "1", "-e", script, "--", program)
    assert "…]: " in process.stdout and "cut at --max-string" in process.stderr
