"""Queues are found and looked into, and their dead letters are redriven and discarded."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import pytest
from playwright.sync_api import Locator, Route, expect

from console.stage import MARKUP, Stage
from console.tab import Tab
from harness.wait import wait_for
from queues.workers import EXPLICIT, JavaWorker

pytestmark = pytest.mark.tierlog_only

TOPIC, LETTERS, GROUP = "mail", "dlq.mail", f"a/b#c?d=%20&{MARKUP}"
PAGE = f"queues/{quote(GROUP, safe='')}"
DESCRIBE = f"queues/describe?group={quote(GROUP)}"
NOTHING = {"revived": 0, "republished": 0, "lost": 0, "discarded": 0, "is_waiting": False}
UNTIL = [{"topic": LETTERS, "partition": 0, "offset": 5000}]


@pytest.fixture(scope="module")
def stage(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Stage]:
    """Has a queue, whose one worker does what each record's value says."""
    soon = [f"--set=group.share.{it}heartbeat.interval.ms=500" for it in ("min.", "")]
    with Stage(tmp_path_factory.mktemp("console"), soon) as stage:
        stage.create(TOPIC)
        stage.command("queue", "alter", GROUP, "--start=earliest", f"--dead-letters={LETTERS}")
        with JavaWorker(stage, TOPIC, GROUP, EXPLICIT, "client.id=mailer", "fetch.max.wait.ms=50"):
            stage.write(TOPIC, "accept")
            wait_for("the worker", lambda: [it for it in stage.api("queues") if it["topics"]])
            yield stage


@pytest.fixture(autouse=True)
def _two_letters(stage: Stage) -> None:
    def settles(letters: int) -> None:
        wait_for(
            "the queue to settle",
            lambda: stage.api(DESCRIBE),
            lambda it: (
                it["depth"] == it["in_flight"] == it["dead_letters_due"] == 0
                and it["dead_letters"] >= letters
            ),
        )

    settles(0)
    stage.api("queues/redrive", {"group": GROUP, "discard": True})
    stage.write(TOPIC, "reject", "reject")
    settles(2)


def figure(tab: Tab, label: str) -> Locator:
    return tab.main.locator(f"dt:text-is('{label}') + dd")


def test_a_queue_is_found_and_leads_to_its_letters(tab: Tab) -> None:
    tab.go("queues")
    cells = [GROUP, "Stabledead letters", "1", TOPIC, "0", "0", "\N{EN DASH}", "2"]
    expect(tab.rows().get_by_role("cell")).to_have_text(cells)
    tab.fill("Search queues", "absent")
    tab.shows("No queue matches")
    tab.go("groups")
    tab.shows("No groups yet", "Share groups are under Queues")

    tab.go(f"topics/{TOPIC}/groups")
    tab.card("Queues").get_by_role("link", name=GROUP).click()
    expect(tab.main.get_by_role("heading", level=1)).to_have_text(GROUP)
    expect(tab.rows("Workers")).to_contain_text(["mailer"])
    expect(tab.rows("Partitions")).to_contain_text([TOPIC])
    expect(tab.main.locator("script, img")).to_have_count(0)
    tab.click(LETTERS, "link")
    tab.rows().filter(has_text="reject").first.click()
    tab.shows("__dlq.errors.group", GROUP)


def test_letters_are_redriven_and_discarded_after_a_confirmation(stage: Stage, tab: Tab) -> None:
    written = stage.api(f"topics/{LETTERS}")["records"]
    tab.go(PAGE)
    tab.click("Discard")
    tab.click("Cancel")
    expect(tab.dialog).to_have_count(0)
    tab.click("Redrive")
    tab.choose("For records of", f"{TOPIC} (2 letters)")
    tab.click("Redrive")
    tab.shows("Done: 2 revived.")

    # The worker rejects them again.
    wait_for("new letters", lambda: stage.api(DESCRIBE)["dead_letters"] == 2)
    assert stage.api(f"topics/{LETTERS}")["records"] == written + 2
    tab.refresh()
    expect(figure(tab, "Dead letters")).to_have_text("2")
    tab.click("Discard")
    tab.click("Discard")
    tab.shows("Done: 2 discarded.")
    expect(figure(tab, "Dead letters")).to_have_text("0")
    expect(tab.main.get_by_role("button", name="Redrive")).to_be_disabled()
    tab.click("In the audit trail", "link")
    expect(tab.rows().first).to_contain_text("queue.redriven")


def test_a_long_redrive_goes_on_until_it_is_done_refused_or_cancelled(tab: Tab) -> None:
    """The answers are made up, since a real one is cut short only after seconds of work."""
    asked: list[Any] = []
    answers: list[dict[str, Any]] = []

    def answer(route: Route) -> None:
        asked.append(route.request.post_data_json)
        body = answers.pop(0)
        route.fulfill(json=body, status=409 if "error" in body else 200)

    def redrive(*then: dict[str, Any]) -> None:
        asked.clear()
        answers[:] = [NOTHING | {"revived": 1000, "until": UNTIL} | it for it in then]
        tab.click("Redrive")
        tab.click("Redrive")

    tab.tolerate("status of 409")
    tab.page.route("**/v1/queues/redrive", answer)
    tab.page.clock.install()
    tab.go(PAGE)
    redrive({"lost": 1}, {}, {"republished": 2, "until": None})
    tab.shows("Done: 3,000 revived, 2 republished, 1 lost.")
    assert [it["until"] for it in asked] == [None, UNTIL, UNTIL]

    redrive({}, {"error": "no room"})
    expect(tab.dialog.get_by_role("alert")).to_contain_text("No room. Stopped with 1,000 revived.")
    tab.click("Cancel")
    expect(tab.dialog).to_have_count(0)

    tab.page.clock.pause_at(tab.page.evaluate("Date.now()") / 1000 + 60)
    redrive({"is_waiting": True}, {"is_waiting": True})
    tab.shows("So far: 1,000 revived. Waiting for the workers")
    tab.page.clock.run_for(1000)
    tab.shows("So far: 2,000 revived.")
    tab.click("Cancel")
    expect(tab.page.locator("dialog")).to_have_count(0)
    tab.page.clock.run_for(1000)
    expect(tab.page.locator("#toast")).to_contain_text("Stopped with 2,000 revived.")
    assert len(asked) == 2


def test_letters_that_cannot_be_written_say_why_until_that_is_mended(
    stage: Stage, tab: Tab
) -> None:
    key = "errors.deadletterqueue.topic.name"
    stage.api("groups/settings", {"group": GROUP, "settings": {key: "dlq.absent"}})
    stage.write(TOPIC, "reject")
    wait_for("the trouble", lambda: stage.api(DESCRIBE)["trouble"])
    tab.page.set_viewport_size({"width": 375, "height": 700})
    for address in ("queues", PAGE):
        tab.go(address)
        tab.shows("letters stuck", "1 dead letter cannot be written: ", "dlq.absent")
        assert tab.page.evaluate("document.documentElement.scrollWidth") == 375, address

    tab.click(f"Edit {key}")
    tab.fill("Value", LETTERS)
    tab.click("Save")
    wait_for("the letter", lambda: stage.api(DESCRIBE)["dead_letters"] == 3)
    tab.refresh()
    expect(figure(tab, "Dead letters")).to_have_text("3")
    expect(tab.main).not_to_contain_text("cannot be written")


def test_the_worst_off_come_first(stage: Stage, tab: Tab) -> None:
    """The queues are a real one's answer, made over."""
    [model] = stage.api("queues")
    changes: dict[str, dict[str, Any]] = {
        "well": {},
        "alone": {"depth": 5, "worker_count": 0, "state": "Empty"},
        "lossy": {"dropped": 1200, "missed": 3},
        "unsure": {"trouble": MARKUP},
    }
    queues = [model | {"group": name, "dead_letters": 0} | it for name, it in changes.items()]
    tab.page.route("**/v1/queues", lambda route: route.fulfill(json=queues))
    tab.go("queues")
    rows = [f"Figures may be off: {MARKUP}", "dropped 1,200missed 3", "aloneEmpty", "well"]
    expect(tab.rows()).to_contain_text(rows)


def test_usage_has_the_queues_requests(stage: Stage, tab: Tab) -> None:
    wait_for("the meter", lambda: any(it["queue_requests"] for it in stage.api("usage")))
    tab.go("usage")
    expect(figure(tab, "Queue requests")).to_have_text(re.compile(r"^[1-9]\d*$"))
    expect(tab.main.get_by_role("columnheader", name="Queue requests")).to_be_visible()
