"""Every page shows the demo's data: narrow, in both themes, and behind a path prefix."""

import re
from collections.abc import Callable, Iterator

import pytest
from playwright.sync_api import expect

from console.stage import demo
from console.tab import Tab

pytestmark = pytest.mark.tierlog_only

PAGES = {
    "": "of 512 MiB",
    "topics": "sample.clicks",
    "topics/sample.orders": '"product"',
    "topics/sample.orders/tail": '"product"',
    "topics/sample.orders/partitions": "On disk from",
    "topics/sample.orders/groups": "sample.shipping",
    "topics/sample.orders/settings": "local.retention.ms",
    "groups": "1 idle",
    "groups/sample.shipping": "1 of 4 members have nothing to read",
    "usage?by=account": "sample-marketing",
    "invoices?forecast=true": "sample-shop",
    "invoices/sample-shop": "Bytes in",
    "audit?type=topic.created": "sample.stock",
}


@pytest.fixture(scope="module")
def url() -> Iterator[str]:
    with demo() as url:
        yield url


def test_every_page_fits_a_phone_and_says_that_it_is_a_demo(
    url: str, open_tab: Callable[..., Tab]
) -> None:
    tab = open_tab(url, viewport={"width": 375, "height": 700})
    for address, text in PAGES.items():
        tab.go(address)
        tab.shows(text, "Sample data.")
        assert tab.page.evaluate("document.documentElement.scrollWidth") == 375, address


def test_the_charts_are_live_and_have_words(url: str, open_tab: Callable[..., Tab]) -> None:
    tab = open_tab(url)
    tab.go("")
    flowing = re.compile(r"^Throughput\. Produced: latest [\d.]+ KiB")
    expect(tab.main.get_by_role("img", name=flowing)).to_be_visible()
    tab.card("Groups that are worst off").get_by_role("link", name="sample.reports").click()
    expect(tab.main.get_by_role("img", name=re.compile(r"^Lag\..* latest [1-9]"))).to_be_visible()
    tab.shows("stalled", "never")
    tab.click("Usage", "link")
    expect(tab.main.get_by_role("img", name="Traffic, by minute")).to_be_visible()


def test_the_theme_follows_the_system_until_it_is_switched(
    url: str, open_tab: Callable[..., Tab]
) -> None:
    light, dark = "rgb(245, 246, 249)", "rgb(15, 18, 24)"
    tab = open_tab(url, color_scheme="light")
    tab.go("topics")
    body = expect(tab.page.locator("body"))
    body.to_have_css("background-color", light)
    tab.page.emulate_media(color_scheme="dark")
    body.to_have_css("background-color", dark)
    tab.click("Use light theme")
    tab.page.reload()
    tab.shows("Use dark theme")
    body.to_have_css("background-color", light)


def test_it_works_behind_a_path_prefix(url: str, open_tab: Callable[..., Tab]) -> None:
    tab = open_tab(f"{url}/behind")
    tab.page.route("**/*", lambda it: it.fallback(url=it.request.url.replace("/behind", "", 1)))
    tab.go("topics/sample.orders/tail")
    tab.shows('"product"', "Sample data.")
