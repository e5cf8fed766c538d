"""Waiting for a condition, within a limit."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

PATIENCE_SECONDS = 90
POLL_SECONDS = 0.1


def wait_for(what: str, probe: Callable[[], T], accept: Callable[[T], bool] = bool) -> T:
    """Returns the first result of `probe` that is accepted, or fails with the last one."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not accept(seen := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}; last saw {seen!r:.500}")
        time.sleep(POLL_SECONDS)
    return seen
