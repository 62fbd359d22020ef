"""Headless Chromium, and what it sees when it opens a file."""

import contextlib
import json
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from selenium import webdriver

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
DRIVER = shutil.which("chromedriver")
LAPTOP, PHONE = 1280, 390

_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
    # No name resolves, so the browser reaches nothing whatever a page asks for.
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@dataclass(frozen=True)
class Visit:
    """What opening a page did.

    Attributes:
        requests: The addresses asked for, besides the page's own and `data:` ones.
        log: Errors and warnings in the console. A load that the page's policy blocks is one.
        overflow: Pixels by which the page is wider than the window.
        text: What a reader sees, figures included.
        tags: The names of its elements.
    """

    requests: list[str]
    log: list[str]
    overflow: int
    text: str
    tags: set[str]


class Browser:
    def __init__(self, driver: webdriver.Chrome) -> None:
        self.driver = driver

    def open(self, page: Path, width: int = LAPTOP, *, scale: float = 1) -> Visit:
        metrics = {"width": width, "height": 900, "deviceScaleFactor": scale, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.driver.get("about:blank")
        for kind in ("performance", "browser"):
            self.driver.get_log(kind)
        self.driver.get(page.as_uri())
        overflow, text, tags = self.run(
            "[document.documentElement.scrollWidth - document.documentElement.clientWidth,"
            "document.body.innerText, [...document.querySelectorAll('*')].map(e => e.localName)]"
        )
        log = self.driver.get_log("performance")
        events = [json.loads(entry["message"])["message"] for entry in log]
        urls = [
            event["params"]["request"]["url"]
            for event in events
            if event["method"] == "Network.requestWillBeSent"
        ]
        return Visit(
            requests=[url for url in urls if url != page.as_uri() and not url.startswith("data:")],
            log=[entry["message"] for entry in self.driver.get_log("browser")],
            overflow=overflow,
            text=text,
            tags=set(tags),
        )

    def run(self, expression: str):
        """Returns the value of JavaScript on the open page."""
        return self.driver.execute_script(f"return {expression}")


@contextlib.contextmanager
def start_browser() -> Iterator[Browser]:
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    for flag in _FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING", "performance": "ALL"})
    # Given the driver's path, Selenium does not try to download one.
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver:
        yield Browser(driver)
