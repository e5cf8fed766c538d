"""The console with nothing to show, a broker down, a tenant's rights, and very much to show."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
from playwright.sync_api import expect

from console.stage import Stage
from console.tab import Tab
from harness.loopback import HOST, free_ports
from harness.secured import PASSWORD
from harness.wait import wait_for

pytestmark = pytest.mark.tierlog_only

MAX_ELEMENTS = 1500
RATES = "import('./console/shell/cluster.js').then((it) => it.throughput().map((r) => r.produced))"
DOWN: dict[str, Any] = {"state": "down", "uptime_ms": 0, "produced_bytes": 0, "leaders": 0}
COUNT_FETCHES = """() => {
    const real = fetch;
    window.asked = 0;
    window.fetch = (...it) => (asked++, real(...it));
}"""


def test_a_new_broker_says_what_is_missing(tmp_path: Path, open_tab: Callable[..., Tab]) -> None:
    states = {
        "": "No warnings",
        "topics": "No topics yet",
        "groups": "No groups yet",
        "queues": "tierlog queue alter GROUP",
        "usage": "No usage",
        "invoices": "No plans yet",
        "invoices/nobody": "has no invoice",
        "topics/absent": 'There is no topic "absent".',
        "groups/absent": "Not found",
        "queues/absent": "Not found",
        "nowhere/%E0": "The console has no such page",
    }
    with Stage(tmp_path) as stage:
        tab = open_tab(stage.url)
        tab.tolerate("status of 404")
        for address, text in states.items():
            tab.go(address)
            tab.shows(text)
        expect(tab.page.get_by_text("Sample data")).to_have_count(0)
        tab.page.close()


def test_a_broker_goes_and_comes_back(stage: Stage, tab: Tab) -> None:
    """The cluster is a lone broker's answer, made over."""
    lone = stage.api("cluster")
    cluster: dict[str, Any] = {}

    def up(seconds: int, produced: int) -> dict[str, Any]:
        return {"uptime_ms": 1000 * seconds, "produced_bytes": produced}

    def report(second: int, other: dict[str, Any]) -> None:
        """Broker 1 takes 100 bytes a second throughout."""
        own = [up(second, 100 * second) | {"node": 1}, other | {"node": 2}]
        cluster.update(lone, time=f"2026-01-01T00:00:{second}Z", under_replicated_partitions=second)
        cluster.update(controller=1, brokers=[lone["brokers"][0] | it for it in own])

    report(10, up(10, 9000))
    tab.page.route("**/v1/cluster", lambda route: route.fulfill(json=cluster))
    tab.go("")
    tab.shows("2 of 2", "1 is the controller")
    silent = DOWN | {"state": "unreachable"}
    for second, other in enumerate([up(11, 9010), silent, up(13, 9030), DOWN, up(1, 10), DOWN], 11):
        report(second, other)
        tab.refresh()
        tab.shows(f"Under-replicated{second}")
    assert tab.page.evaluate(RATES) == [110, 100, 110, 100, 110, 100]

    tab.page.set_viewport_size({"width": 375, "height": 700})
    tab.shows("1 of 2")
    expect(tab.rows("Brokers")).to_contain_text(["upcontroller", "down"])
    tab.rows("Brokers").last.click()
    tab.shows("Node 2 down")
    assert tab.page.evaluate("document.documentElement.scrollWidth") == 375


def test_a_hidden_tab_stops_asking(tab: Tab) -> None:
    def hide(is_hidden: bool) -> None:
        tab.page.evaluate(
            """(value) => {
                Object.defineProperty(document, "hidden", { value, configurable: true });
                document.dispatchEvent(new Event("visibilitychange"));
            }""",
            is_hidden,
        )

    tab.page.clock.install()
    tab.go("")
    hide(True)
    tab.page.evaluate(COUNT_FETCHES)
    tab.page.clock.fast_forward("10:00")
    assert tab.page.evaluate("asked") == 0
    hide(False)
    wait_for("a request", lambda: tab.page.evaluate("asked"))


def test_a_tenant_has_its_own_part(tmp_path: Path, open_tab: Callable[..., Tab]) -> None:
    password = tmp_path / "password"
    password.write_text(PASSWORD)
    with Stage(tmp_path / "data") as stage:
        for topic in ("acme.orders", "rival.orders"):
            stage.create(topic, billing_account=topic.split(".")[0])
            stage.write(topic, f"in {topic}")
            stage.commit(f"{topic}.readers", topic, "start")
        stage.command("user", "set", "alice", "--password-file", password)
        stage.command("account", "set", "acme", "--user=alice")
    settings = [
        f"listeners=SASL_PLAINTEXT://{HOST}:{free_ports(1)[0]}",
        "sasl.enabled.mechanisms=SCRAM-SHA-512",
        "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users=User:admin",
        "bootstrap.user.name=admin",
        f"bootstrap.user.password.file={password}",
    ]
    with Stage(tmp_path / "data", [f"--set={it}" for it in settings]) as stage:
        stage.login = f"admin:{PASSWORD}"
        acl = {"pattern": "Prefixed", "name": "acme.", "principal": "User:alice", "host": "*"}
        reading = {**acl, "operation": "Read", "permission": "Allow"}
        stage.api("acls", [{**reading, "resource_type": it} for it in ("Topic", "Group")])

        tab = open_tab(stage.url, http_credentials={"username": "alice", "password": PASSWORD})
        tab.tolerate("status of 403")
        views = {
            "": "may not see the whole cluster",
            "topics": "acme.orders",
            "topics/acme.orders": "in acme.orders",
            "topics/acme.orders/settings": "It takes DescribeConfigs",
            "groups": "acme.orders.readers",
            "queues": "No queues yet",
            "usage": "acme.orders",
            "invoices": "No plan prices the usage of acme",
            "audit": "topic.created",
            "what-if?topic=acme.orders&set=retention.ms=1d": "You are not allowed to see this",
        }
        for address, text in views.items():
            tab.go(address)
            tab.shows(text)
            expect(tab.main).not_to_contain_text("rival")
        assert tab.requests.count(f"{stage.url}/v1/cluster") == 1
        tab.page.close()


def test_ten_thousand_partitions_make_small_pages(
    tmp_path: Path, open_tab: Callable[..., Tab]
) -> None:
    with Stage(tmp_path) as stage:
        stage.create("wide", 10_000)
        stage.write("wide", {"value": "far out", "partition": 9999})
        tab = open_tab(stage.url)
        tab.go("topics/wide/partitions")
        tab.click("Last")
        tab.shows("9,951\N{EN DASH}10,000 of 10,000")
        assert tab.page.locator("*").count() < MAX_ELEMENTS
        tab.click("9999", "link")
        tab.shows("far out")
        tab.go("topics/wide")
        tab.shows("so this is only 0-3999", "No records here")
        tab.page.close()


def test_ten_thousand_topics_make_small_pages(stage: Stage, tab: Tab) -> None:
    # To create that many takes minutes, so the broker's answer for one is multiplied.
    stage.create("model")
    [model] = stage.api("topics")
    topics = [{**model, "topic": f"t{it}", "retained_bytes": it} for it in range(10_000)]
    tab.page.route("**/v1/topics", lambda route: route.fulfill(json=topics))
    for address, text in {"": "t9999", "topics": "of 10,000"}.items():
        tab.go(address)
        tab.shows(text)
        assert tab.page.locator("*").count() < MAX_ELEMENTS
    tab.fill("Search topics", "t9999")
    expect(tab.rows().get_by_role("link")).to_have_text(["t9999"])
