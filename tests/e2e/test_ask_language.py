"""What Debian's bpftrace cannot be asked for comparison: newer syntax, targets, and saved runs."""

import re

import pytest
from harness.ask import Run, answer, entries, failures, lines
from harness.glim import finished
from harness.programs import c, one_c, programs
from harness.service import Service

SUBJECT = one_c("subject")
# Statements, and the lines that they print.
NEWER = {
    "delete": ("@m[1] = 1; @m[2] = 2; delete(@m, 1);", ["@m[2]: 2"]),
    "delete_tuple": ('@m[1, "a"] = 1; @m[1, "b"] = 2; delete(@m, (1, "a"));', ["@m[1, b]: 2"]),
    "has_key": ('@m[1] = 0; printf("%d %d", has_key(@m, 1), has_key(@m, 2)); clear(@m);', ["1 0"]),
    "len": ('@m[1] = 1; @m[5] = 2; printf("%d", len(@m)); clear(@m);', ["2"]),
    "range": ("for ($i : 1..4) { print($i); }", ["1", "2", "3"]),
    "empty_range": ('$n = 0; for ($i : 0..$n) { print($i); } print("end");', ["end"]),
    "let": ("let $a = 1; let $b; $b = $a + 1; print($b);", ["2"]),
    "print_element": ("@m[1] = 7; print(@m[1]); clear(@m);", ["7"]),
    "durations": ('printf("%ld %ld %ld %ld", 7ns, 3us, 5ms, 2s);', ["7 3000 5000000 2000000000"]),
    "signed_division": ('$a = -7; printf("%d %d %d", $a / 2, $a % 2, 7 / -2);', ["-3 -1 -3"]),
    "negative_extremes": ("@a = max(-5); @a = max(-3); @b = min(2); @b = min(-4);", ["@a: -3", "@b: -4"]),
}


@pytest.mark.parametrize("case", NEWER)
def test_newer_syntax(glim, case):
    statements, expected = NEWER[case]
    assert answer(glim, f"begin {{ {statements} exit(); }}") == expected


def test_a_duration_ends_a_script_in_order(glim):
    assert answer(glim, 'begin { @n = 1; } end { print("end"); }', "-d", "100ms") == ["end", "@n: 1"]


@programs(SUBJECT, guest=True)
@pytest.mark.parametrize("qty, user", [("args.qty", "args.user"), ("args->qty", "str(args->user)")])
def test_c_arguments_by_name(glim, program, qty, user):
    script = f'uprobe:price /{qty} < 2/ {{ printf("%d %s %s\\n", {qty}, {user}, order->item); }}'
    assert answer(glim, script, "--", program) == ["0 ada mug", "1 grace lamp"]


@programs(c("subject", "gcc-O2-pie", "clang-O2-nopie", "gcc-O2-nopie-fp"), guest=True)
def test_ustack_with_and_without_frame_pointers(glim, program):
    output = answer(glim, "uprobe:leaf { @[ustack] = count(); }", "--", program)
    stacks = "\n".join(output).split("@[")[1:]
    assert sum(int(stack.rpartition("]: ")[2]) for stack in stacks) == 2
    for stack in stacks:
        frames = re.findall(r"^\s+(\w+)\+\d+", stack, re.M)
        assert frames[:3] == ["leaf", "middle", "outer"] and "main" in frames


@programs(one_c("service"))
def test_only_the_target_is_counted(glim, program, service, processes):
    bystander = Service(processes.start(program))
    script = "uprobe:step { @[pid] = count(); }"
    process = glim.start_tracing("--json", "-p", service.pid, "-e", script, command="ask")
    bystander.work(5)
    service.work(3)
    service.quit()
    assert entries(Run(process).only_map()) == {(service.pid,): 3}


@programs(SUBJECT)
def test_a_saved_run(glim, program):
    script = """uprobe:price { @n[user] = count(); @mean = avg(qty); @all = stats(qty); @h = hist(qty); }
        uprobe:six { printf("six\\n"); }"""
    run = Run(glim.start("ask", "--json", "-e", script, "--", program))
    assert [record["text"].strip() for record in run.of_kind("print")] == ["six"]
    assert entries(run.map("n")) == {("ada",): 6, ("grace",): 4, ("linus",): 2}
    assert entries(run.map("mean")) == entries(run.map("all")) == {(): {"sum": 66, "count": 12}}
    buckets = entries(run.map("h"))[()]
    assert [(low, count) for low, _, count in buckets] == [(0, 1), (1, 1), (2, 2), (4, 4), (8, 4)]
    assert all(record["watched"] == 1 and not record.get("partial") for record in run.of_kind("map"))


@programs(one_c("service"))
def test_a_full_map_is_reported(glim, program, service):
    calls = 100_000
    script = "uprobe:step { @seen[i] = count(); }"
    process = glim.start_tracing("--json", "--budget", "off", "-p", service.pid, "-e", script, command="ask")
    service.work(calls)
    service.quit()
    run = Run(process)
    kept = len(run.only_map()["entries"])
    assert 0 < kept < calls and kept + failures(run.messages, "is full") == calls


@programs(one_c("service"))
@pytest.mark.parametrize(
    "question",
    [
        ["ask", "-e", "uprobe:step /i > 1/ { @tally = count(); }"],
        ["trace", "--if", "i > 1", "--hist", "step"],
        ["peek", "--at", "step", "i"],
    ],
    ids=lambda question: question[0],
)
def test_explain_attaches_nothing(glim, service, question):
    code = service.code()
    plan = glim.output(*question, "--explain", "-p", service.pid)
    assert "step" in plan and re.search(r"\d ?(ns|µs)", plan), "no site, or no cost"
    assert "@tally" in plan or question[0] != "ask"
    service.check_unharmed(code)


# Kernel probes, and the lines that they print of what `subject kernel` does.
KERNEL = {
    "fentry": ("fentry:vfs_write { print(args.count); }", ["5", "2"]),
    "fexit": ('fexit:vfs_read /args.count == 7/ { printf("%d", retval); }', ["-9"]),
    "tracepoint": (
        "tracepoint:syscalls:sys_enter_write { print(str(args.buf, args.count)); }",
        ["hello", "hi"],
    ),
    "rawtracepoint": ("rawtracepoint:sys_enter /arg1 == 1/ { @writes = count(); }", ["@writes: 2"]),
}


@pytest.mark.guest_only
@programs(SUBJECT)
@pytest.mark.parametrize("case", KERNEL)
def test_the_target_filters_kernel_probes(glim, processes, program, case):
    script, expected = KERNEL[case]
    processes.start("sh", "-c", "while echo noise; do sleep 0.1; done")
    assert answer(glim, script, "--", program, "kernel") == expected


@pytest.mark.guest_only
@programs(SUBJECT)
def test_tracepoints_without_tracefs(glim, program):
    unmounted = 'umount -l /sys/kernel/tracing /sys/kernel/debug && "$@" && ! grep tracefs /proc/mounts'
    wrapper = ["unshare", "--mount", "sh", "-c", unmounted, "sh"]
    script, expected = KERNEL["tracepoint"]
    process = finished(glim.start("ask", "-q", "-e", script, "--", program, "kernel", wrapper=wrapper))
    assert (process.status, lines(process.stdout)) == (0, expected), process.stderr
