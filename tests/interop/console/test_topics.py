"""Topics and groups are found, made, changed and deleted, by mouse and by keyboard."""

import re
from urllib.parse import quote

import pytest
from playwright.sync_api import Locator, expect

from console.stage import MARKUP, Stage
from console.tab import Tab
from harness.wait import wait_for

pytestmark = pytest.mark.tierlog_only


def test_the_search_and_the_order_are_in_the_link(stage: Stage, tab: Tab) -> None:
    for name, partitions in {"find-a": 2, "find-b": 10, "other": 1}.items():
        stage.create(name, partitions)
    tab.go("topics")
    tab.fill("Search topics", "FIND")
    tab.click("Partitions")
    tab.page.reload()
    expect(tab.rows().get_by_role("link")).to_have_text(["find-b", "find-a"])
    tab.fill("Search topics", "__audit")
    tab.shows("No topic matches")
    tab.main.get_by_label("Internal topics").check()
    expect(tab.rows().get_by_role("link")).to_have_text(["__audit"])


def test_a_setting_that_removes_records_asks_first(stage: Stage, tab: Tab, topic: str) -> None:
    def edit(key: str, value: str) -> None:
        tab.click(f"Edit {key}")
        tab.fill("Value", value)
        tab.click("Save")

    stage.create(topic)
    stage.write(topic, "one", "two")
    stage.commit("slow", topic, "1")
    tab.tolerate("status of 400")
    tab.go(f"topics/{topic}/settings")
    edit("retention.ms", "soon")
    expect(tab.dialog.get_by_role("alert")).to_contain_text("soon")
    tab.click("Cancel")
    edit("retention.ms", "2d")
    tab.shows("Retention: 2d")

    edit("retention.ms", "1")
    tab.shows("2 records (", "The group slow has not read 1 record.")
    assert stage.api(f"topics/{topic}")["retention_ms"] == 2 * 86_400_000
    tab.click("Remove and save")
    tab.shows("Retention: 1ms")


def test_a_topics_life_by_keyboard_alone(stage: Stage, tab: Tab) -> None:
    keys = tab.page.keyboard

    def reach(target: Locator) -> None:
        expect(target).to_be_visible()
        for _ in range(30):
            keys.press("Tab")
            if target.evaluate("it => it === document.activeElement"):
                return expect(target).to_have_css("outline-style", "solid")
        pytest.fail(f"Tab does not lead to {target}")

    def press(name: str) -> None:
        reach(tab.page.get_by_role("button", name=name, exact=True))
        keys.press("Enter")

    tab.go("topics")
    keys.press("Tab")
    expect(tab.page.get_by_role("link", name="Skip to content")).to_be_in_viewport()
    keys.press("Enter")
    expect(tab.main).to_be_focused()
    press("Create topic")
    keys.press("Escape")
    expect(tab.main.get_by_role("button", name="Create topic")).to_be_focused()
    keys.type("\ntyped")
    keys.press("Tab")
    keys.type("3\n")
    tab.shows("in 3 partitions")

    press("Write a record")
    keys.type("a key")
    keys.press("Tab")
    keys.type("a value")
    press("Write")
    press("Details")
    expect(tab.main.locator("pre")).to_have_text(["a key", "a value"])

    press("Delete topic")
    keys.type("type\n")
    assert stage.api("topics/typed")["records"] == 1
    keys.type("d\n")
    tab.shows("Deleted typed.")
    assert "typed" not in [it["topic"] for it in stage.api("topics")]


def test_a_refresh_keeps_what_is_being_typed(stage: Stage, tab: Tab, topic: str) -> None:
    stage.create(topic)
    tab.go(f"topics/{topic}")
    field = tab.main.get_by_role("textbox", name="Partitions")
    field.press_sequentially("02")
    field.press("ArrowLeft")
    stage.write(topic, *["x"] * 1234)
    tab.shows("1,234")
    tab.page.keyboard.type("-")
    expect(field).to_have_value("0-2")


@pytest.mark.parametrize("name", ["..", f"a/b#c?d=%20&{MARKUP}"], ids=["dots", "markup"])
def test_a_group_is_moved_and_deleted(stage: Stage, tab: Tab, topic: str, name: str) -> None:
    stage.create(topic)
    stage.write(topic, *"abcde")
    stage.commit(name, topic, "start")
    tab.go(f"topics/{topic}/groups")
    tab.click(name, "link")
    expect(tab.main.get_by_role("heading", level=1)).to_have_text(name)

    tab.click("Move offsets")
    tab.fill("Move to", "-2")
    tab.click("Preview")
    expect(tab.dialog.get_by_role("cell")).to_have_text([f"{topic}-0", "0", "3", "2"])
    assert stage.api(f"groups/describe?group={quote(name)}")["lag"] == 5
    tab.click("Move")
    expect(tab.rows("Partitions").get_by_role("link").last).to_have_text("3")

    tab.click("Delete group")
    tab.click("Delete")
    tab.shows(f"Deleted {name}.")
    assert stage.api(f"groups?topic={topic}") == []


def test_lost_offsets_are_named_and_audited(stage: Stage, tab: Tab, topic: str) -> None:
    stage.create(topic)
    stage.write(topic, *"abcdefgh")
    stage.commit("late", topic, "2")
    stage.remove_before(topic, 6)
    tab.go("groups/late")
    expect(tab.rows("Missed offsets")).to_have_text([re.compile("2 to 5.*Removed")])
    tab.shows("missed 4")

    wait_for("the event", lambda: stage.api("audit?group=late&type=group.records_lost"))
    tab.go("audit")
    tab.fill("Topic", topic)
    tab.click("Filter")
    expect(tab.rows().last).to_contain_text("topic.created")
    tab.rows().filter(has_text="group.records_lost").click()
    tab.shows('"start_offset": 2')
    tab.fill("Group", "nobody")
    tab.click("Filter")
    tab.shows("No events")


def test_partitions_show_their_replicas(stage: Stage, tab: Tab) -> None:
    tab.tolerate("status of 400")
    tab.go("topics")
    tab.click("Create topic")
    for label, text in {"Name": "spread", "Partitions": "2", "Replicas": "3"}.items():
        tab.fill(label, text)
    tab.click("Create")
    expect(tab.dialog.get_by_role("alert")).to_contain_text("replication factor of 3")
    tab.click("Cancel")

    stage.create("spread", 2)
    topic = stage.api("topics/spread")
    topic["partitions"][0].update(leader=2, replicas=[3, 2, 1], in_sync=[1, 2])
    topic["partitions"][1].update(leader=-1, replicas=[3], in_sync=[3])
    tab.page.route("**/v1/topics/spread", lambda route: route.fulfill(json=topic))
    tab.go("topics/spread/partitions")
    expect(tab.rows().first.locator("td")).to_contain_text(["0", "2", "3, 2, 1", "2, 1 not 3"])
    expect(tab.rows().last).to_contain_text("none")
