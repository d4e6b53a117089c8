"""Headless Chromium, for pages on loopback."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

FLAGS = [
    "--headless", "--disable-gpu", "--disable-quic", "--disable-dev-shm-usage", "--no-first-run",
    "--disable-sync", "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--window-size=1400,1000",
]


@contextmanager
def chromium() -> Iterator[Any]:
    driver = shutil.which("chromedriver")
    if not driver:
        raise FileNotFoundError("chromedriver is missing: install tests/lab/packages.txt")
    options: Any = webdriver.ChromeOptions()
    # Its sandbox refuses to start as root.
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    with webdriver.Chrome(service=Service(driver), options=options) as browser:
        yield browser
