"""Headless Chromium, which can reach nothing but loopback."""

import json
import os
import re
import shutil

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from .process import wait_until

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server""".split()
ONLY_LOOPBACK = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
FRAME_HEIGHT = 19


def installed(name):
    path = shutil.which(name)
    assert path, f"{name} is not on PATH: scripts/test installs it"
    return path


class Browser:
    """Its methods take CSS selectors."""

    def __init__(self, profile):
        options = webdriver.ChromeOptions()
        options.binary_location = installed("chromium")
        for flag in [*FLAGS, ONLY_LOOPBACK, f"--user-data-dir={profile}"]:
            options.add_argument(flag)
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(service=Service(installed("chromedriver")), options=options)

    def reset(self):
        self.driver.get("about:blank")
        self.resize(1280, 1600)
        self.prefer("light")
        self.complaints()
        self.requests()

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def prefer(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def open(self, url):
        self.driver.get(url)
        wait_until(lambda: self.texts("main > *"), "the page to be drawn")

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def each(self, selector, expression):
        """A JavaScript expression for each match, `e`. No update can come between them."""
        return self.run(
            f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})", selector
        )

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def text(self, selector):
        return "".join(self.texts(selector))

    def rows(self, selector):
        return self.each(f"{selector} tbody tr", "[...e.cells].map(cell => cell.textContent)")

    def figures(self, selector):
        return dict(self.each(f"{selector} dl > div", "[e.firstChild.textContent, e.lastChild.textContent]"))

    def description(self, selector):
        return "".join(self.each(f"{selector} canvas", "e.ariaLabel"))

    def wait_for(self, selector, pattern):
        wait_until(lambda: re.search(pattern, self.text(selector)), f"{pattern!r} in {selector}")

    def find(self, selector, text=""):
        """The first that holds the text."""
        found = [e for e, held in self.each(selector, "[e, e.textContent]") if text in held]
        assert found, f"no {selector} holds {text!r}: {self.texts(selector)}"
        return found[0]

    def click(self, selector, text=""):
        self.find(selector, text).click()

    def type(self, selector, *keys):
        self.driver.find_element(By.CSS_SELECTOR, selector).send_keys(*keys)

    def point(self, selector, across, down, click=False):
        """Moves the mouse to a share of the element's width, and some pixels below its top."""
        box = self.each(selector, "(e.scrollIntoView({block: 'nearest'}), e.getBoundingClientRect())")[0]
        place = {"x": box["x"] + across * box["width"], "y": box["y"] + down}
        press = {"button": "left", "clickCount": 1} if click else {}
        for kind in ["mouseMoved", *(["mousePressed", "mouseReleased"] if click else [])]:
            self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", {"type": kind, **place, **press})

    def point_at_frame(self, across, depth, click=False):
        """Returns the frame's name, as the tooltip gives it."""
        self.point(".flame canvas", across, (depth + 0.5) * FRAME_HEIGHT, click)
        return self.text(".flame .tip:not([hidden]) strong")

    def complaints(self):
        """What the console has shown since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def requests(self):
        """The URLs that were asked for since the last call."""
        events = [json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance")]
        urls = [e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"]
        return [url for url in urls if not url.startswith(("data:", "chrome:"))]
