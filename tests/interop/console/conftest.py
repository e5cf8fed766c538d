"""Chromium, and tabs that fail their test on any error or any request to elsewhere."""

from collections.abc import Callable, Iterator
from typing import Any

import pytest
from playwright.sync_api import Browser, expect, sync_playwright

from console.stage import Stage
from console.tab import Tab
from harness.loopback import HOST
from harness.process import environment
from harness.tools import installed
from harness.wait import PATIENCE_SECONDS

OFFLINE = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}",
]


# Playwright keeps an event loop running, which must be gone before another file's tests begin.
@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    expect.set_options(timeout=PATIENCE_SECONDS * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=installed("chromium"), args=OFFLINE, env={**environment({})}
        )


@pytest.fixture(scope="module")
def stage(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Stage]:
    with Stage(tmp_path_factory.mktemp("console")) as stage:
        yield stage


@pytest.fixture
def open_tab(browser: Browser) -> Iterator[Callable[..., Tab]]:
    """Takes the console's URL, and Playwright's options for a context."""
    tabs: list[Tab] = []

    def opened(url: str, **options: Any) -> Tab:
        context = browser.new_context(**options)
        context.set_default_timeout(PATIENCE_SECONDS * 1000)
        tabs.append(Tab(context.new_page(), url))
        return tabs[-1]

    yield opened
    problems = [problem for tab in tabs for problem in tab.problems]
    for tab in tabs:
        tab.page.context.close()
    assert problems == []


@pytest.fixture
def tab(stage: Stage, open_tab: Callable[..., Tab]) -> Tab:
    return open_tab(stage.url)
