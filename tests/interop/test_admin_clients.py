"""Every library's admin client manages a topic and lists groups."""

import pytest

from clients import LIBRDKAFKA
from clients.client import Library, records
from harness.brokers import Broker
from harness.wait import wait_for

DAY_MS = "86400000"


@pytest.fixture(scope="module")
def idle_group(broker: Broker) -> str:
    LIBRDKAFKA.produce(broker.address, "once", records("once", 1))
    with LIBRDKAFKA.join(broker.address, "once", "idle") as member:
        member.await_records(1)
        member.stop()
    return "idle"


def test_a_topic_is_created_changed_described_and_deleted(
    broker: Broker, library: Library, topic: str, idle_group: str
) -> None:
    admin = broker.admin

    library.create(broker.address, topic)
    wait_for("three partitions", lambda: admin.topics().get(topic) == 3)
    wait_for("the new retention", lambda: admin.setting(topic, "retention.ms") == DAY_MS)

    described = library.describe(broker.address, topic)
    assert described == ["partitions:3", f"retention.ms:{DAY_MS}", f"group:{idle_group}"]

    library.delete(broker.address, topic)
    wait_for("the topic to go", lambda: topic not in admin.topics())
