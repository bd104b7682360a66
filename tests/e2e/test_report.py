"""glim report: saved runs shown again, merged, and in the forms in which people bring them."""

import gzip
import json
import random
import re
from collections import Counter

from harness import settings
from harness.ask import entries, lines
from harness.caller import CALLER
from harness.glim import refusal
from harness.programs import one_c, one_go, programs
from harness.trace import parse_records

SUBJECT, SERVICE = one_c("subject"), one_c("service")
EVERY_KIND_OF_MAP = """uretprobe:price {
    @count[args.user] = count(); @sum = sum(retval); @min = min(retval); @max = max(retval);
    @avg = avg(retval); @stats[args.user] = stats(args.qty); @hist = hist(retval); @fine = hist(retval, 2);
    @lhist = lhist(args.qty, 2, 10, 4); @added[args.user]++; @set = args.qty; @stacks[ustack] = count();
    if (args.qty == 3) { printf("%s\\n", args.user); }
}"""


def save(path, host, *records, time="2026-01-01T00:00:00Z", summary=True):
    """A run as another program might write it, with no more than the format asks for."""
    start = {"event": "start", "format": 1, "version": "0.1.0", "time": time, "argv": [], "targets": []}
    end = [{"event": "summary", "events": len(records), "lost": 0, "overhead": 0, "probes": []}]
    whole = [{**start, "host": {"name": host}}, *records, *end[:summary]]
    path.write_text("".join(json.dumps(record) + "\n" for record in whole))
    return path


def merged(glim, *paths):
    return parse_records(glim.output("report", "--json", *paths))


def maps(records):
    return {record["name"]: record for record in records if record["event"] == "map"}


def page_state(html):
    return json.loads(re.search(r'<script type="application/json" id="state">(.*?)</script>', html, re.S)[1])


def without_times(text):
    return re.sub(r"^[\d:.]+ [tg]\d+|  [\d.]+.?s$", "", text, flags=re.M)


@programs(SUBJECT)
def test_a_saved_trace_reads_like_the_live_one(glim, program):
    for options in (["--stack"], ["--entry"], ["--show", "user"]):
        arguments = [*options, "outer", "middle", "price", "--", program]
        if "--show" in options:
            del arguments[2:4]
        glim.output("trace", "--json", "-o", "run", *arguments)
        live = glim.trace_text(*arguments).replace("=&{", "={")
        assert without_times(glim.output("report", "run")) == without_times(live)


@programs(SUBJECT)
def test_a_saved_script_reads_like_the_live_one(glim, program):
    arguments = ["ask", "-q", "-e", EVERY_KIND_OF_MAP, "--", program]
    glim.output(arguments[0], "--json", "-o", "run", *arguments[1:])
    assert lines(glim.output("report", "run")) == lines(glim.output(*arguments))


@programs(one_go("values"), one_c("values"))
def test_every_value_survives_being_read(glim, program, tmp_path):
    glim.output("trace", "--json", "-o", "run", "--max-items", "3", program.fn("*"), "--", program)
    saved = (tmp_path / "run").read_text()
    assert "$cut" in saved and glim.output("report", "--json", "run") == saved


def random_value(chance, depth=0):
    text = "".join(chance.choices('a"\\/\n\0\x1b<é\u2028\U0001f600', k=chance.randrange(6)))
    kinds = [
        lambda: chance.choice(
            [None, True, False, text, 2**63, -(2**63), 2**64 - 1, 2**64, -(2**63) - 1]
        ),
        lambda: chance.getrandbits(chance.randrange(1, 129)) * chance.choice([1, -1]),
        lambda: chance.uniform(-1, 1) * 10.0 ** chance.randrange(-300, 300),
        lambda: {"$bytes": chance.randbytes(3).hex()},
        lambda: {"$unavailable": chance.choice(["unreadable", "a later reason"])},
        lambda: [random_value(chance, depth + 1) for _ in range(chance.randrange(4))],
        lambda: {f"{i}{text}".replace("\0", ""): random_value(chance, depth + 1) for i in range(3)},
        lambda: {"$map": [[i, random_value(chance, depth + 1)] for i in range(chance.randrange(3))]},
        lambda: {"$value": random_value(chance, depth + 1), "$type": "T"},
        lambda: {"$cut": [random_value(chance, depth + 1)], "$len": 9},
    ]
    return chance.choice(kinds[: 5 if depth > 3 else None])()


def test_json_is_read_as_python_reads_it(glim, tmp_path):
    chance = random.Random(settings.SEED)
    samples = [{"event": "sample", "ts": i, "values": {"v": random_value(chance)}} for i in range(2000)]
    assert merged(glim, save(tmp_path / "run", "a", *samples))[1:-1] == samples


@programs(SUBJECT)
def test_maps_of_every_kind_merge_exactly(glim, program, tmp_path):
    """Two runs that each saw some of the calls come to what one run saw of them all."""
    for name, condition in (("odd", "args.qty % 2"), ("even", "args.qty % 2 == 0"), ("all", "1")):
        script = EVERY_KIND_OF_MAP.replace("{", f"/{condition}/ {{", 1)
        glim.output("ask", "--json", "-o", name, "-e", script, "--", program)
    parts, whole = maps(merged(glim, "odd", "even")), maps(parse_records((tmp_path / "all").read_text()))
    assert sorted(entries(parts.pop("@set")).values()) == [10, 11] and whole.pop("@set")
    for key in ("kind", "entries", "sums", "stacks"):
        assert {name: parts[name].get(key) for name in parts} == {
            name: whole[name].get(key) for name in whole
        }
    assert whole["@hist"]["sums"] == [whole["@sum"]["entries"][0]["value"]]
    glim.output("report", "--json", "-o", "both", "odd", "even")
    again = merged(glim, "both", "all")
    assert entries(maps(again)["@count"]) == {("ada",): 12, ("grace",): 8, ("linus",): 4}
    assert len(again[0]["sources"]) == 3 and all(source["host"]["kernel"] for source in again[0]["sources"])


@programs(SUBJECT)
def test_latencies_merge(glim, program, tmp_path):
    for name in "ab":
        glim.output("trace", "--json", "-o", name, "--hist", "price", "--", program)
    a, b, both = (entries(maps(merged(glim, *names))["@latency"])["price",] for names in ("a", "b", "ab"))
    assert (both["calls"], both["errors"], both["sum"]) == (24, 6, a["sum"] + b["sum"])
    counts = [Counter({(low, high): count for low, high, count in row["buckets"]}) for row in (a, b, both)]
    assert counts[0] + counts[1] == counts[2] and both["max"] == max(a["max"], b["max"])
    assert re.search(r"^ +24 +6 .* price$", glim.output("report", "a", "b"), re.M)


@programs(SERVICE)
def test_what_is_printed_again_and_again_is_counted_once(glim, service, tmp_path):
    script = """uprobe:step { @kept = count(); @cleared = hist(arg0); @late = count(); @unseen = count(); }
        interval:ms:30 { print(@kept); print(@late); print(@cleared); clear(@cleared); zero(@late);
                         clear(@unseen); }"""
    arguments = ["--json", "--every", "20ms", "-o", "run", "-p", service.pid, "--budget", "off", "-e", script]
    asking = glim.start_tracing(*arguments, command="ask")
    path = tmp_path / "run"
    for _ in range(3):
        printed = path.read_text().count('"event":"map"')
        service.work(100)
        asking.wait_for(lambda: path.read_text().count('"event":"map"') > printed + 9, "it printed")
    asking.popen.kill()
    asking.wait()
    totals = maps(merged(glim, "run", save(tmp_path / "empty", "b")))
    assert sum(count for _, _, count in entries(totals["@cleared"])[()]) == 300
    assert entries(totals["@kept"]) == entries(totals["@unseen"]) == {(): 300}
    assert 0 < entries(totals["@late"])[()] <= 300  # zero() is not atomic
    state = page_state(glim.output("report", "--format", "html", "run"))
    (heat,) = next(record["heat"] for record in state["maps"] if record["name"] == "@cleared")
    assert (
        sum(sum(column[1::2]) for column in heat["columns"]) == 300 and sum(map(bool, heat["columns"])) >= 3
    )
    assert "cut off" in state["gaps"][0]


def call(time, number, **more):
    return {"event": "call", "ts": time, "pid": 7, "tid": 7, "id": number, "fn": "f", "args": {}, **more}


def test_events_interleave_by_the_clock(glim, tmp_path):
    ms = 1_000_000
    a = save(tmp_path / "a", "web1", call(0, 1), call(900 * ms, 2, later_key=[1]))
    b = save(tmp_path / "b", "web\x1b2", call(0, 1), call(600 * ms, 2), time="2026-01-01T01:00:00.5+01:00")
    start, *records, summary = merged(glim, b, a, a)
    assert [(record["source"], record["ts"] // ms) for record in records] == [
        *[("web1", 0)] * 2,
        ("web\x1b2", 500),
        *[("web1", 900)] * 2,
        ("web\x1b2", 1100),
    ]
    assert len({(record["source"], record["id"]) for record in records}) == summary["events"] == 6
    assert records[3]["later_key"] == [1] and start["time"] == "2026-01-01T00:00:00.000000000Z"
    assert [line.split()[1] for line in lines(glim.output("report", a, b))] == ["web1", "web\\x1b2"] * 2


def test_unlike_histograms_are_not_passed_off_as_one(glim, tmp_path):
    def run(name, *buckets):
        record = {"event": "map", "name": "@", "kind": "lhist", "entries": [{"key": [], "value": buckets}]}
        return save(tmp_path / name, name, record)

    report = glim.run("report", run("a", [0, 9, 1], [10, None, 2]), run("b", [0, 4, 3]))
    assert "other buckets" in report.stderr
    assert re.findall(r"(\[.*\)) +(\d)", report.stdout) == [
        ("[0, 5)", "3"),
        ("[0, 10)", "1"),
        ("[10, ...)", "2"),
    ]


def test_loss_and_gaps_reach_the_merged_summary(glim, tmp_path):
    lost = {"event": "lost", "ts": 1, "count": 5, "reason": "the ring was full"}
    cut = save(tmp_path / "cut", "a", lost, {"event": "from_a_later_release"}, summary=False)
    summary = merged(glim, cut, save(tmp_path / "whole", "b", lost))[-1]
    assert (summary["lost"], summary["partial"], len(summary["gaps"])) == (10, True, 1)
    assert "left out 1 record" in glim.run("report", cut).stderr
    assert "10 events were lost" in glim.run("report", cut, cut).stderr


def test_a_mistake_empties_no_file(glim, tmp_path):
    run, kept = save(tmp_path / "run", "a", call(0, 1)), tmp_path / "kept"
    kept.write_text("precious")
    (tmp_path / "packed").write_bytes(gzip.compress(run.read_bytes()))
    (tmp_path / "wide").write_text(run.read_text(), encoding="utf-16")
    (tmp_path / "nothing").touch()
    for arguments, complaint, status in [
        (["--format", "pprof", run], "no stacks", 1),
        ([run, "missing"], "cannot read missing", 1),
        (["packed"], "zcat", 1),
        (["wide"], "iconv", 1),
        (["nothing"], "nothing is not a saved run", 1),
        (["/dev/zero"], "not a saved run", 1),
        (["."], "directory", 1),
        (["--format", "svg", run], "html", 2),
        (["--compare", run], "two", 2),
    ]:
        assert complaint in refusal(glim.run("report", "-o", kept, *arguments), status)
    assert kept.read_text() == "precious"


@programs(SUBJECT)
def test_damaged_runs_never_crash_it(glim, program, tmp_path):
    glim.output("ask", "--json", "-o", "a", "-e", EVERY_KIND_OF_MAP, "--", program)
    glim.output("trace", "--json", "-o", "b", "--stack", "--syscalls", "price", "--", program)
    start, *records = lines((tmp_path / "a").read_text()) + lines((tmp_path / "b").read_text())[1:]
    chance = random.Random(settings.SEED)
    oddities = [
        "null",
        "-1",
        "0",
        "1e999",
        '"x"',
        "[]",
        "{}",
        str(2**63 - 1),
        str(2**64 - 1),
        str(-(2**63)),
    ]

    def damage(line):
        token = chance.choice(list(re.finditer(r'-?\d+|"[^"]*"|\[\]', line)))
        return line[: token.start()] + chance.choice(oddities) + line[token.end() :]

    (tmp_path / "run").write_text("\n".join([start, *(damage(chance.choice(records)) for _ in range(3000))]))
    for form in ("text", "json", "html", "folded", "perfetto"):
        for files in (["run"], ["run", "a"]):
            report = glim.run("report", "--format", form, "-o", "out", *files)
            assert report.status == 0 and "damaged" in report.stderr
    assert glim.run("report", "--compare", "-o", "out", "a", "run").status == 0


@programs(CALLER)
def test_report_takes_runs_as_people_save_them(glim, program, tmp_path):
    glim.output("syscalls", "--json", "-o", "run", "--", program, "open \x1b[2J", "quit")
    saved, whole = (tmp_path / "run").read_bytes(), glim.output("report", "run")
    assert whole.endswith("+++ exited with 0 +++\n") and '"\\33[2J"' in whole

    def report(content):
        (tmp_path / "variant").write_bytes(content)
        return glim.run("report", "variant")

    assert report(b"\xef\xbb\xbf" + saved.replace(b"\n", b"\r\n\r\n")).stdout == whole
    cut = report(saved[: saved.rindex(b'{"event":"exit"') + 20])
    assert cut.stdout + "+++ exited with 0 +++\n" == whole and "cut off" in cut.stderr
    assert "\x1b" not in report(saved.replace(b"exited with", b"\\u001b[2J")).stdout
    assert "newer" in refusal(report(saved.replace(b'"format":1', b'"format":2')))
    assert "variant is not a saved run" in refusal(report(b"hello\n"))
    assert "overwrite" in refusal(glim.run("report", "-o", "run", "run"))


@programs(SUBJECT)
def test_counts_of_system_calls_merge_into_the_table(glim, program):
    glim.output("syscalls", "-c", "--json", "-o", "run", "-e", "trace=write", "--", program, "kernel")
    assert re.search(r"^100.00 +[\d.]+ +\d+ +4 +write$", glim.output("report", "run", "run"), re.M)


def test_joined_runs_add_up_even_if_one_was_cut_off(glim, tmp_path):
    def stack(weight):
        return {"event": "stack", "frames": [{"fn": "f"}], "weight": weight, "unit": "samples"}

    run = save(tmp_path / "run", "a", *map(stack, (5, -1, "7", 2**64 - 1)))
    whole = glim.output("report", "--json", save(tmp_path / "whole", "a", stack(5)))
    (tmp_path / "joined").write_text(whole[:-30] + whole)
    joined, damaged = (glim.run("report", "--format", "folded", path) for path in ("joined", run))
    assert joined.stdout == "f 10\n" and "cut off" in joined.stderr
    assert damaged.stdout == "f 5\n" and "left out 3 records" in damaged.stderr
