"""Usage, invoices and what-if agree with the API, also for an account named in markup."""

import re
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path

import pytest
from playwright.sync_api import expect

from console.stage import MARKUP, Stage
from console.tab import Tab
from harness.tools import installed

pytestmark = pytest.mark.tierlog_only

PLAN = """
name = "default"
currency = "USD"
floor = 1234.5
stream.throughput_bytes.in.price = 1000
"""


def stage_at(folder: Path, moment: datetime) -> Stage:
    shift = {
        "LD_PRELOAD": str(installed("libfaketime")),
        "FAKETIME": f"{round(moment.timestamp() - time.time()):+}",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
    }
    return Stage(folder / "data", env=shift)


@pytest.fixture(scope="module")
def stage(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Stage]:
    folder = tmp_path_factory.mktemp("console")
    (folder / "plan.toml").write_text(PLAN)
    with stage_at(folder, datetime(2025, 11, 30, 18, 10, tzinfo=UTC)) as stage:
        stage.command("plan", "apply", folder / "plan.toml")
        stage.create("orders", billing_account=MARKUP)
        stage.write("orders", "x" * 500_000)
    with stage_at(folder, datetime(2025, 12, 1, 2, 30, tzinfo=UTC)) as stage:
        stage.command("invoice", "close", "last")
        yield stage


def test_a_closed_invoice_has_the_apis_own_figures(stage: Stage, tab: Tab) -> None:
    [invoice] = stage.api("invoices/2025-11")["invoices"]
    tab.go("invoices")
    tab.click("2025-11", "link")
    tab.shows(invoice["id"])
    tab.click(MARKUP, "link")
    tab.shows("1234.50 USD", invoice["seal"]["sha256"])
    amounts = tab.rows("Lines").locator("td:last-child")
    expect(amounts).to_have_text([it["amount"] for it in invoice["lines"]])
    expect(tab.main.locator("script, img")).to_have_count(0)

    printable = tab.main.get_by_role("link", name="Printable invoice").evaluate("it => it.href")
    answer = tab.page.request.get(printable)
    assert answer.headers["content-type"].startswith("text/html")
    assert invoice["id"] in answer.text()


def test_usage_is_exact_and_exports_what_is_chosen(stage: Stage, tab: Tab) -> None:
    [row] = stage.api("usage?from=2025-11-30&to=2025-12-01")
    exact = Decimal(row["retained_byte_ms"]) / (2**30 * 3_600_000)
    tab.go("usage")
    tab.choose("Range", "Other dates")
    tab.fill("From", "2025-11-30")
    tab.fill("Until before", "2025-12-01")
    tab.choose("Rows", "By account")
    cells = tab.rows("By account").get_by_role("cell")
    expect(cells.first).to_have_text(MARKUP)
    expect(cells.nth(1)).to_have_text(str(exact.quantize(Decimal("1e-6"), ROUND_HALF_UP)))
    expect(tab.main.get_by_role("img", name=re.compile("by hour.*highest 488"))).to_have_count(2)
    expect(tab.main.get_by_role("option", name="Minute")).to_have_count(0)

    with tab.page.expect_download() as download:
        tab.click("Export CSV", "link")
    november = ["--from=2025-11-30", "--to=2025-12-01", "--format=csv"]
    assert download.value.path().read_text() == stage.command("usage", "export", *november)


def test_what_if_compares_settings(stage: Stage, tab: Tab) -> None:
    stage.create("busy")
    for _ in range(3):
        stage.write("busy", "x" * 500_000)
    tab.page.set_viewport_size({"width": 375, "height": 700})
    tab.tolerate("status of 400")
    tab.go("what-if")
    tab.fill("Topic", "busy")
    tab.fill("Settings to try", "retension.ms=1m")
    tab.click("Compare")
    tab.shows("is it retention.ms?")
    with tab.page.expect_response(re.compile("what-if.*30d")) as asked:
        tab.click("Keep 30 days", "link")
    answer = asked.value.json()
    tab.shows(answer["headline"], *answer["findings"], *answer["commands"])
    sides = [answer[side]["total"]["lines"] for side in ("before", "after")]
    before, after = (next(it for it in lines if it["item"] == "storage") for lines in sides)
    assert before["quantity"] != after["quantity"]
    cells = tab.rows("By line").filter(has_text=after["title"]).get_by_role("cell")
    expect(cells).to_contain_text([after["title"], before["quantity"], after["quantity"]])
    assert tab.page.evaluate("document.documentElement.scrollWidth") == 375
