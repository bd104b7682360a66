"""The live page, open in Chromium while a target makes 100,000 events a second."""

import os
import re
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterator

from .lab import Lab
from .process import TIMEOUT_SECONDS, Failure, output_of
from .programs import SOURCES
from .report import Target, at_most, milliseconds, number, over, print_table, under, unit

EVENTS_PER_SECOND = 100_000
SECONDS = 10
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server --window-size=1400,1200"""
ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"

# The browser reports only tasks of 50 ms or more. A timer's lateness shows the shorter ones too.
OBSERVE = """
const seen = window.seen = {began: performance.now(), states: 0, stall: 0, input: 0};
let last = seen.began;
setInterval(() => {
  seen.stall = Math.max(seen.stall, performance.now() - last - 4);
  last = performance.now();
}, 4);
document.addEventListener("statedrawn", () => seen.states++);
document.addEventListener("keydown", (event) => {
  requestAnimationFrame(() => seen.input = Math.max(seen.input, performance.now() - event.timeStamp));
});
"""
COLLECT = "return {...seen, seconds: (performance.now() - seen.began) / 1000}"

tenths = unit("{:.1f}")


@dataclass(frozen=True)
class Watched:
    events_per_second: float
    lost: int
    states_per_second: float
    stall_seconds: float
    input_seconds: float  # from a key to the next frame


@contextmanager
def chromium(profile: Path) -> Iterator[Any]:
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service

    options: Any = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in [*FLAGS.split(), ONLY_LOOPBACK, f"--user-data-dir={profile}"]:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    driver = webdriver.Chrome(service=Service(str(shutil.which("chromedriver"))), options=options)
    try:
        yield driver
    finally:
        driver.quit()


def found_in(log: Path, pattern: str, glim: "subprocess.Popen[bytes]") -> re.Match[str]:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while True:
        is_over = glim.poll() is not None or time.monotonic() > deadline
        if match := re.search(pattern, log.read_text()):
            return match
        if is_over:
            raise Failure(f"glim did not say {pattern!r}, but {log.read_text()[-200:]!r}")
        time.sleep(0.05)


def use(driver: Any, url: str) -> Any:
    """Types into the filter of the calls, five keys a second. Returns what OBSERVE saw."""
    driver.get(url)
    driver.implicitly_wait(TIMEOUT_SECONDS)
    box = driver.find_element("css selector", ".events input")
    box.click()
    driver.execute_script(OBSERVE)
    deadline = time.monotonic() + SECONDS
    while time.monotonic() < deadline:
        for key in "ada\b\b\b":
            box.send_keys(key)
            time.sleep(0.2)
    return driver.execute_script(COLLECT)


def watch(lab: Lab, program: Path, driver: Any) -> Watched:
    log = lab.directory / "page.log"
    command = [lab.glim, "trace", "--web", "0", "-o", os.devnull, "price", "--", program]
    with log.open("wb") as sink:
        glim = subprocess.Popen(
            [*map(str, command), str(EVENTS_PER_SECOND // 2), str(SECONDS + 5)],
            stderr=sink,
            start_new_session=True,
        )
    try:
        seen = use(driver, found_in(log, r"(http://\S+)\n", glim)[1])
        seconds = float(found_in(log, r"seconds (\S+)\n", glim)[1])
        summary = found_in(log, r"glim: ([\d,]+) events?, ([\d,]+) lost", glim)
    finally:
        if glim.poll() is None:
            os.killpg(glim.pid, signal.SIGKILL)
        glim.wait()
    events, lost = (int(text.replace(",", "")) for text in summary.groups())
    states = seen["states"] / seen["seconds"]
    return Watched((events + lost) / seconds, lost, states, seen["stall"] / 1e3, seen["input"] / 1e3)


def run(lab: Lab) -> list[Target]:
    """The live page at 100,000 events a second: loss, updates and delays."""
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        lab.absent["chromium"] = "not found"
        return []
    program = lab.directory / "paced"
    output_of(["gcc", "-O2", "-g", "-o", program, SOURCES / "paced.c"])
    with lab.scratch() as profile, chromium(profile) as driver:
        seen = watch(lab, program, driver)
    row = [number(seen.events_per_second), number(seen.lost), tenths(seen.states_per_second)]
    print_table(
        f"The live page, for {SECONDS} s of typing in its filter",
        ["Events per second", "Lost", "Updates per second", "Longest stall", "Slowest key"],
        [[*row, milliseconds(seen.stall_seconds), milliseconds(seen.input_seconds)]],
        labels=0,
    )
    return [
        over("Page, events per second", seen.events_per_second, 0.99 * EVENTS_PER_SECOND, number),
        at_most("Page, lost", seen.lost, 0, number),
        over("Page, updates per second", seen.states_per_second, 1, tenths),
        under("Page, slowest key", seen.input_seconds, 0.2, milliseconds),
    ]
