"""Polling, so that nothing waits longer than it must."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Each raises when there is no longer any point in waiting for anything.
alarms: list[Callable[[], None]] = []


def wait_for(what: str, probe: Callable[[], T | None], timeout: float = 90, interval: float = 0.2) -> T:
    """Returns the first true value of `probe`."""
    deadline = time.monotonic() + timeout
    while True:
        value = probe()
        if value:
            return value
        for alarm in alarms:
            alarm()
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(interval)


def holds_for(seconds: float, probe: Callable[[], object], interval: float = 0.3) -> bool:
    """Whether `probe` stays true throughout."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if not probe():
            return False
        time.sleep(interval)
    return bool(probe())
