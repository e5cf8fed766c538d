"""Every library commits and aborts transactions with offsets in them, and reads what committed."""

from clients import LIBRDKAFKA
from clients.client import Library, Record
from harness.brokers import Broker
from harness.reader import read_topic
from harness.wait import wait_for

OUTCOMES = ("abort", "commit", "commit", "abort", "abort", "commit", "abort")


def test_only_committed_records_and_offsets_count(
    broker: Broker, library: Library, topic: str, group: str
) -> None:
    admin, copies = broker.admin, f"{topic}-copy"
    sent = [Record(str(offset), outcome) for offset, outcome in enumerate(OUTCOMES)]
    committed = [record for record in sent if record.value == "commit"]
    admin.create_topic(topic)
    admin.create_topic(copies)
    LIBRDKAFKA.produce(broker.address, topic, sent)

    with library.copy(broker.address, topic, group) as copier:
        assert copier.await_records(len(sent)) == sent

    wait_for("a marker after each record", lambda: admin.end_offsets(copies) == {0: 2 * len(sent)})
    assert admin.committed_offsets(group) == {0: int(committed[-1].key) + 1}
    keys = [message.key() for message in read_topic(broker, copies)]
    assert keys == [record.key.encode() for record in committed]

    last = Record("last", "outside any transaction")
    LIBRDKAFKA.produce(broker.address, copies, [last])
    with library.follow(broker.address, copies) as reader:
        assert reader.await_records(len(committed) + 1) == [*committed, last]
