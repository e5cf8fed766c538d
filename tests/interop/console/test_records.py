"""The record browser and the live tail."""

import re
from datetime import UTC, datetime

import pytest
from confluent_kafka import Producer
from playwright.sync_api import Locator, Request, expect

from console.stage import MARKUP, Stage
from console.tab import OUTAGE, Tab

pytestmark = pytest.mark.tierlog_only


def is_tail(request: Request) -> bool:
    return request.resource_type == "eventsource"


def values(tab: Tab) -> Locator:
    return tab.rows().locator("code")


def test_reading_starts_anywhere_and_turns_pages(stage: Stage, tab: Tab, topic: str) -> None:
    stage.create(topic, 2)
    stage.write(topic, *(f"v{it}" for it in range(120)))
    stage.remove_before(topic, 10)
    tab.go(f"topics/{topic}")
    between = datetime.now(UTC).isoformat()
    expect(values(tab)).to_have_text([f"v{it}" for it in range(119, 69, -1)])

    tab.choose("Start at", "From the start")
    expect(values(tab).first).to_have_text("v10")
    tab.click("Next page")
    expect(values(tab).first).to_have_text("v60")
    tab.choose("Start at", "An offset")
    tab.fill("Offset", "4")
    tab.click("Read")
    tab.shows("Partition 0: 4 to 9")

    stage.write(topic, "later", {"value": "elsewhere", "partition": 1})
    tab.choose("Start at", "A time")
    tab.fill("Time or age", between)
    tab.click("Read")
    expect(values(tab)).to_have_text(["later", "elsewhere"])
    tab.fill("Partitions", "1")
    tab.click("Read")
    expect(values(tab)).to_have_text(["elsewhere"])


def test_the_latest_are_reached_past_large_records(stage: Stage, tab: Tab, topic: str) -> None:
    stage.create(topic)
    for letter in "abc":
        stage.write(topic, letter * 600_000)
    tab.go(f"topics/{topic}")
    expect(values(tab)).to_have_text([letter * 200 for letter in "cba"])


def test_every_kind_of_record_is_shown_as_it_is(stage: Stage, tab: Tab, topic: str) -> None:
    stage.create(topic)
    stage.write(topic, '{"id":12345678901234567891,"a":["x\\",{",{}]}')
    tab.go(f"topics/{topic}")
    for value, form in {"/wBB": "Base64", "": "None: write a tombstone"}.items():
        tab.click("Write a record")
        tab.fill("Value", value)
        tab.choose("Format", form)
        tab.click("Write")
        expect(tab.dialog).to_have_count(0)
    settings = {"compression.type": "zstd", "message.max.bytes": 20 << 20}
    producer = Producer({"bootstrap.servers": stage.address, **settings})
    producer.produce(topic, bytes(17 << 20))
    producer.flush()
    tab.click("Refresh")

    kinds = ["too large to show", "tombstone", "binary"]
    expect(tab.rows().locator(".badge")).to_have_text(kinds)
    for place in (3, 2):
        tab.main.get_by_role("button", name="Details").nth(place).click()
    expect(tab.main.locator("pre")).to_have_count(3)
    dump, base64, pretty = tab.main.locator("pre").all_inner_texts()
    assert (dump.split(), base64) == (["0000", "ff", "00", "41", "..A"], "/wBB")
    assert pretty == '{\n  "id": 12345678901234567891,\n  "a": [\n    "x\\",{",\n    {}\n  ]\n}'


def test_markup_stays_text(stage: Stage, tab: Tab, topic: str) -> None:
    stage.create(topic)
    header = {"key": MARKUP, "value": MARKUP}
    stage.write(topic, {"key": MARKUP, "value": f'["{MARKUP}"]', "headers": [header]})
    tab.page.set_viewport_size({"width": 375, "height": 700})
    tab.go(f"topics/{topic}")
    tab.click("Details")
    expect(tab.main.locator("pre")).to_have_text([MARKUP, f'[ "{MARKUP}" ]', MARKUP])
    tab.shows(f"Header {MARKUP}")
    expect(tab.main.locator("script, img")).to_have_count(0)
    assert tab.page.evaluate("document.documentElement.scrollWidth") == 375


def test_the_tail_pauses_stays_small_and_closes(stage: Stage, tab: Tab, topic: str) -> None:
    stage.create(topic)
    stage.write(topic, "old")
    tab.go(f"topics/{topic}/tail")
    expect(tab.main.get_by_role("status")).to_have_text("Live")
    stage.write(topic, "first")
    expect(values(tab)).to_have_text(["first"])

    with tab.page.expect_event("requestfailed", is_tail):
        tab.click("Pause")
    stage.write(topic, *map(str, range(300)))
    tab.click("Resume")
    tab.shows("301 records, of which")
    expect(values(tab)).to_have_text([str(it) for it in range(299, 199, -1)])

    with tab.page.expect_event("requestfailed", is_tail):
        tab.click("Audit", "link")


def test_the_tail_misses_nothing_across_a_restart(stage: Stage, tab: Tab, topic: str) -> None:
    stage.create(topic)
    tab.tolerate(*OUTAGE)
    tab.go(f"topics/{topic}/tail")
    expect(tab.main.get_by_role("status")).to_have_text("Live")
    stage.write(topic, "before")
    expect(values(tab)).to_have_text(["before"])
    with stage.stopped():
        expect(tab.main.get_by_role("status")).to_have_text("Connecting")
        expect(tab.page.get_by_role("alert")).to_contain_text("The broker does not answer.")
    stage.write(topic, "after")
    expect(values(tab)).to_have_text(["after", "before"])
    expect(tab.page.get_by_role("alert")).to_have_count(0)


def test_a_tail_that_fails_says_why(stage: Stage, tab: Tab, topic: str) -> None:
    stage.create(topic)
    tab.tolerate("status of 400", "status of 404")
    tab.go(f"topics/{topic}/tail?partitions=7")
    expect(tab.main.get_by_role("status")).to_have_text("Ended")
    expect(tab.card("Live tail")).to_contain_text(re.compile(r"partition.*\b7\b"))

    # Or the page would notice the deletion first, and take the tail away.
    tab.page.route(f"**/v1/topics/{topic}", lambda _: None)
    tab.fill("Partitions", "0")
    tab.click("Follow")
    expect(tab.main.get_by_role("status")).to_have_text("Live")
    stage.command("topic", "delete", topic, "--yes")
    expect(tab.main.get_by_role("status")).to_have_text("Ended")
    expect(tab.card("Live tail")).to_contain_text(topic)


def test_the_latest_of_large_records_are_the_newest(stage: Stage, tab: Tab, topic: str) -> None:
    stage.create(topic, 1)
    for number in range(12):
        stage.write(topic, f"v{number} {'x' * 900_000}")
    tab.go(f"topics/{topic}")
    expect(values(tab).first).to_contain_text("v11 x")


def test_control_characters_show_as_bytes(stage: Stage, tab: Tab, topic: str) -> None:
    stage.create(topic, 1)
    stage.write(topic, "\0\0\0\1")
    tab.go(f"topics/{topic}")
    expect(values(tab)).to_have_text(["00 00 00 01"])
