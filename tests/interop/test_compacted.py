"""Every client reads a compacted topic to its end, past gaps and empty batches."""

import pytest

from clients.client import Client, Library, Record, records
from harness.brokers import Broker
from harness.reader import read_topic
from harness.segments import batches
from harness.wait import wait_for
from harness.writer import Outgoing, now_ms, write_topic

TOPIC = "compacted"
SETTINGS = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}


@pytest.fixture(scope="module")
def survivors(broker: Broker) -> list[Record]:
    """What is left of the topic once it is compacted."""
    churned, thinned, last = records("churned", 6), records("thinned", 6), records("last", 1)
    # Each has its own producer, whose last batch is kept even when it is left with no record.
    written = [churned, thinned, churned, churned, churned + thinned[1::2], last]
    left = [[], thinned[::2], [], [], churned + thinned[1::2], last]

    broker.admin.create_topic(TOPIC, settings=SETTINGS)
    for batch in written:
        time = now_ms()
        outgoing = [Outgoing(0, time, value.encode(), key.encode()) for key, value in batch]
        write_topic(broker, TOPIC, outgoing, "gzip")

    survivors = [record for batch in left for record in batch]
    wait_for("compaction", lambda: len(list(read_topic(broker, TOPIC))) == len(survivors))
    sizes = [batch.records for segment in broker.segments(TOPIC, 0) for batch in batches(segment)]
    assert sizes.count(0) == left.count([])
    return survivors


def test_a_group_reads_to_the_end(
    broker: Broker, client: Client, group: str, survivors: list[Record]
) -> None:
    with client.join(broker.address, TOPIC, group) as member:
        assert member.await_records(len(survivors)) == survivors


def test_a_follower_reads_to_the_end(
    broker: Broker, library: Library, survivors: list[Record]
) -> None:
    with library.follow(broker.address, TOPIC) as reader:
        assert reader.await_records(len(survivors)) == survivors
