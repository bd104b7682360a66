"""The page in Chromium: live, and as a report that is opened from a file."""

import re
import signal

import pytest
from harness.browser import Browser
from harness.glim import finished, totals
from harness.process import wait_until
from harness.programs import example, one_c, programs
from harness.trace import parse_records
from selenium.webdriver.common.keys import Keys

PICTURED = one_c("pictured")
MARKUP = "</script><img src=x onerror=alert(1)>"
NAMES = [MARKUP, "__proto__", '"quoted"\\n\\u202ereversed', "plain"]
MAPS = """uprobe:note {
    @kinds[name] = sum(kind + 1); @sizes[name] = hist(kind * 100); @notes = count();
    @serial = item->serial; @mean = avg(kind * 2);
}"""


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.driver.quit()


@pytest.fixture
def page(chromium):
    chromium.reset()
    yield chromium
    # Requests fail once a test has ended its glim.
    assert [text for text in chromium.complaints() if "net::ERR_" not in text] == []
    assert chromium.each("img, body script:not([type])", "e.outerHTML") == []


@pytest.fixture
def target(program, processes):
    return processes.start_ready(program)


@pytest.fixture
def watch(glim, page):
    def start(command, *arguments, **options):
        process = glim.start(command, "--web", "0", *arguments, **options)
        process.wait_for(lambda: re.search(r"http://\S+\n", process.stderr), "it served the page")
        page.open(re.search(r"http://\S+", process.stderr)[0])
        return process

    return start


@pytest.fixture
def report(glim, page, tmp_path):
    def show(*arguments):
        path = tmp_path / "report.html"
        glim.output("report", "--format", "html", "-o", path, *arguments)
        page.open(path.as_uri())
        assert page.requests() == [path.as_uri()]

    return show


def do_rounds(target, count):
    done = target.stdout.count("\n") + count
    for _ in range(count):
        target.send("round")
    target.wait_for(lambda: target.stdout.count("\n") == done, "its rounds")


def saved_rounds(glim, target, count, *arguments):
    recording = glim.attach(target, *arguments)
    do_rounds(target, count)
    recording.stop()
    return recording.path


def columns(page):
    found = re.search(r"in (\d+) columns", page.description(".histogram"))
    return int(found[1]) if found else 0


def depth_of(page, name):
    return [page.point_at_frame(0.1, depth) for depth in range(7)].index(name)


@programs(PICTURED)
def test_live_maps(page, watch, target):
    process = watch("ask", "-p", target.pid, "--budget", "off", "-e", MAPS)
    assert (page.text(".status"), page.text(".lost")) == ("live", "0 lost")
    do_rounds(target, 2)
    wait_until(lambda: [row[1] for row in page.rows(".map")] == ["8", "6", "4", "2"], "the sums")
    assert [row[0] for row in page.rows(".map")] == NAMES[::-1]
    wait_until(lambda: columns(page), "a heatmap")
    before = columns(page)

    page.click(".map th button", "sum")
    page.click(".histogram tbody tr", "plain")
    page.type(".map input", "R")
    do_rounds(target, 1)
    wait_until(lambda: page.rows(".map") == [[MARKUP, "3"], [NAMES[1], "6"], [NAMES[2], "9"]], "sorted rows")
    wait_until(lambda: columns(page) > before, "more columns")
    assert page.run("return document.activeElement.value") == "R"
    assert page.figures(".histogram")["count"] == "3" and page.figures(".histogram")["p50"] == "256 to 511"
    assert page.each(".histogram select", "e.selectedOptions[0].text") == ["plain"]
    page.point(".histogram canvas", 0.99, 100)
    assert page.text(".histogram .tip") == "256 to 511count3share100.0%up to here100.0%"
    figures = dict(
        page.each(".tiles > div", "[e.firstChild.textContent, e.querySelector('.number').textContent]")
    )
    assert figures == {"@notes": "12", "@serial": f"{2**64 - 1:,}", "@mean": "3"}

    process.signal(signal.SIGINT)
    page.wait_for(".status", "ended")
    assert finished(process).status == 0 and len(page.rows(".map")) == 3


@programs(PICTURED)
def test_live_calls_and_stacks_keep_what_the_reader_did(page, watch, target):
    process = watch("trace", "-p", target.pid, "--budget", "off", "--stack", "note")
    assert "Waiting" in page.text(".empty")
    do_rounds(target, 1)
    page.wait_for(".events", "= -22")
    depth = depth_of(page, "often")
    assert page.point_at_frame(0.9, depth, click=True) == "seldom"
    assert page.text(".flame .tip") == "seldomwith callees1, 25.0%own0"
    page.type(".flame input", "OFT")
    page.click(".event summary", "plain")
    wait_until(lambda: page.texts(".unfolded .label"), "the call to unfold")
    page.click(".unfolded .head", "serial")

    do_rounds(target, 2)
    page.wait_for(".events .badge", "paused; 16 events since")
    assert len(page.texts(".event")) == 4
    page.click(".events button", "Resume")
    assert len(page.texts(".event")) == 12
    assert f"serial{2**64 - 1}" in page.texts(".event[open] .head")
    assert (page.text(".matched"), page.text(".zoomed")) == (
        "75.0% matched",
        "zoomed to seldom, 25.0% of all",
    )
    assert page.point_at_frame(0.1, depth) == "seldom"
    page.click(".flame button", "Reset zoom")
    assert page.point_at_frame(0.1, depth) == "often"

    process.signal(signal.SIGKILL)
    page.wait_for(".status", "disconnected")
    assert len(page.texts(".event")) == 12 and "does not answer" in page.text(".trouble")


@programs(PICTURED)
def test_a_report_of_calls(glim, page, report, target):
    report(saved_rounds(glim, target, 2, "often", "seldom", "note"))
    assert (page.text(".status"), page.text(".lost"), page.text(".warnings")) == ("report", "0 lost", "")
    assert page.texts(".event .v-function") == ["often", "note", "note", "note", "seldom", "note"] * 2
    assert page.each(".event .what", "e.style.paddingLeft")[:2] == ["0ch", "2ch"]
    assert page.texts(".event .result")[:6] == ["", "= 0", "= 1", "= 2", "", "= -22"]
    calls = page.texts(".event .what")
    assert f'name="{MARKUP}"' in calls[1] and r'name="\"quoted\"\n\u202ereversed"' in calls[3]
    assert {row[0]: row[1:3] for row in page.rows(".histogram")} == {
        "note": ["8", "2"],
        "often": ["2", "0"],
        "seldom": ["2", "0"],
    }

    page.type(".event summary", Keys.ENTER)
    wait_until(lambda: page.texts(".unfolded .label"), "the call to unfold")
    page.type(".unfolded .fold", Keys.ENTER)
    page.click(".branches .head", "size")
    fields = page.each(".branches .head", "[e.children[1].textContent, e.children[2].textContent]")
    assert dict(fields) == {
        "serial": str(2**64 - 1),
        "label": '"a label"',
        "size": "{width: 640, height: 480}",
        "width": "640",
        "height": "480",
        "__proto__": "7",
        "raw": "bytes ff fe",
        "opaque": "0x1234",
    }

    page.type(".events input", "OnError")
    assert page.texts(".event .result") == ["= 0"] * 2
    page.type(".events input", Keys.ESCAPE)
    page.click(".events button", "Errors")
    assert page.texts(".event .result") == ["= -22"] * 2
    page.click(".events button", "Errors")
    page.click(".events button", "Slowest")
    assert page.texts(".event .v-function")[0] == "seldom" and len(page.texts(".event")) == 12


@programs(example("shop")[:1])
def test_maps_interfaces_and_cut_values(glim, page, report, processes, program):
    shop = processes.start_ready(program, "-load", "50")
    recording = glim.attach(shop, "--max-string", "5", "main.checkout")
    for text in ("linus", "SPRIN", "wrapError"):
        recording.wait_for_text(text)
    recording.stop()
    report(recording.path)
    assert 'main.checkout(order={User: "linus", Items: map["mug": 2], Coupon: ""})' in page.texts(".what")
    assert 'Coupon: "SPRIN"… (6 in all)' in page.text(".what")
    assert "*fmt.wrapError " in page.text(".failed .result")
    page.click(".event summary", "linus")
    wait_until(lambda: page.texts(".unfolded .label"), "the call to unfold")
    page.click(".unfolded .head", "order")
    page.click(".branches .head", "Items")
    assert page.texts(".branches .branches .head") == ['"mug"2']


@programs(one_c("ring"))
def test_a_live_profile_tells_the_kernel_apart(page, watch, ring):
    watch("profile", "--off-cpu", "-p", ring.pid)
    page.wait_for(".flame tbody", "clock_nanosleep")
    assert page.text(".flame h2") == "Off CPU" and page.rows(".flame")[0][0].endswith("kernel")
    assert "spin" in [row[0] for row in page.rows(".flame")]


@programs(PICTURED)
def test_hostile_functions_themes_keys_and_a_narrow_window(glim, page, report, processes, program, tmp_path):
    renamed = tmp_path / "renamed"
    hostile = f"{MARKUP}\"'\n<!--"
    processes.output(
        "objcopy", "--strip-debug", f"--redefine-sym=often={hostile.replace('=', ':')}", program, renamed
    )
    shown = hostile.replace("=", ":").replace("\n", "\\n")
    report(saved_rounds(glim, processes.start_ready(renamed), 1, "--stack", "note"))
    assert page.texts(".event .what") == ["note(<no debug info>)"] * 4
    depth = depth_of(page, shown)
    page.point(".top", 0.5, 1)
    page.type(".flame canvas", Keys.DOWN * depth, Keys.RIGHT, Keys.ENTER)
    assert page.text(".zoomed").startswith("zoomed to seldom")
    page.type(".flame canvas", Keys.ESCAPE, "/")
    assert page.text(".zoomed") == "" and page.run("return document.activeElement.type") == "search"
    page.type(".flame input", "/^(main|seldom)$/")
    assert page.text(".matched") == "100.0% matched"

    def brightness():
        return int(re.search(r"\d+", page.each("body", "getComputedStyle(e).backgroundColor")[0])[0])

    light = page.each(".flame canvas", "e.toDataURL()")
    assert brightness() > 200
    page.prefer("dark")
    wait_until(lambda: brightness() < 50, "the dark theme")
    assert page.each(".flame canvas", "e.toDataURL()") != light
    page.click(".theme")
    assert brightness() > 200

    page.resize(380, 800)
    assert page.each("html", "e.scrollWidth <= e.clientWidth") == [True]
    blocked = "return fetch('http://127.0.0.1:1/').catch(() => 'blocked')"
    assert page.run(blocked) == "blocked" and "Content Security Policy" in "".join(page.complaints())


@programs(one_c("service"))
def test_loss_stays_in_sight(page, watch, service):
    process = watch("trace", "-p", service.pid, "--budget", "off", "step")
    process.signal(signal.SIGSTOP)
    service.work(300_000)  # more than the ring holds
    process.signal(signal.SIGCONT)
    page.wait_for(".lost", "^[1-9]")
    process.signal(signal.SIGINT)
    page.wait_for(".status", "ended")
    lost = totals(finished(process).stderr)[1]
    assert page.text(".lost") == f"{lost:,} lost" and f"{lost:,} events were lost" in page.text(".warnings")
    assert "earlier events are not kept" in page.text(".events .foot")
    page.resize(1280, 400)
    page.run("scrollTo(0, 9999)")
    assert page.each(".top", "[scrollY > 0, e.getBoundingClientRect().top]") == [[True, 0]]


@programs(one_c("ring"))
def test_throttling_is_shown(page, watch, processes, program):
    hot = processes.start_ready(program, "hot")
    watch("ask", "-p", hot.pid, "--budget", "2%", "-e", "uprobe:mix { @calls = count(); }")
    page.wait_for(".throttled", "^1 throttled")
    page.wait_for(".tiles", "partial: watched")
    assert re.search("The budget took off .*mix", page.text(".warnings")) and "@calls" in page.text(
        ".warnings"
    )


@programs(PICTURED)
def test_samples_are_a_line_chart(page, watch, target):
    watch("peek", "-p", target.pid, "--every", "20ms", "rounds")
    do_rounds(target, 3)
    page.wait_for("figcaption", "^rounds3$")
    page.point(".series canvas", 0.999, 50)
    assert page.text(".series .tip").endswith("value3") and "rounds=3" in page.texts(".event .what")


def test_bench_runs_and_their_comparison(glim, page, report, tmp_path):
    for name, seconds, files in (("a", 0.02, 100), ("b", 0.3, 200)):
        arguments = ["bench", "--json", "-o", tmp_path / name, "--runs", "2", "--", "sleep", seconds]
        assert glim.run(*arguments, wrapper=["prlimit", f"--nofile={files}"]).status == 0
    records = parse_records((tmp_path / "b").read_text())
    walls = [record["values"]["wall_ns"] for record in records if record["event"] == "counters"]
    report(tmp_path / "b")
    number, unit = next(row for row in page.rows(".runs") if row[0] == "wall")[1].split()
    assert float(number) * {"ms": 1e6, "s": 1e9}[unit] == pytest.approx(sum(walls) / 2, rel=0.01)
    assert "memory" in page.texts("figcaption") and page.texts(".series .key") == ["run 1", "run 2"]
    assert page.figures(".configuration")["kernel"] == records[0]["host"]["kernel"]

    report("--compare", tmp_path / "a", tmp_path / "b")
    wall = next(row for row in page.rows(".results") if row[0].startswith("wall"))
    assert "±" in wall[1] and wall[2].startswith(f"{number} {unit} ±")
    assert ["100", "200"] in [row[1:] for row in page.rows(".settings")]


@programs(PICTURED)
def test_a_differential_flame_graph(glim, page, report, target):
    before = saved_rounds(glim, target, 1, "--stack", "note")
    after = saved_rounds(glim, target, 1, "--stack", "--if", "kind >= 2", "note")
    report("--compare", before, after)
    page.type(".flame input", "seldom")
    assert page.text(".matched") == "25.0% → 50.0% matched"
    page.point_at_frame(0.9, depth_of(page, "often"))
    assert page.text(".flame .tip") == "seldombefore1, 25.0%after1, 50.0%change+25.0 points"


@programs(PICTURED)
def test_a_report_of_nothing(glim, page, report, target):
    report(saved_rounds(glim, target, 0, "note"))
    assert "Nothing was recorded" in page.text(".empty") and page.text(".lost") == "0 lost"
