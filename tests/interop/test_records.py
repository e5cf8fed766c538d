"""Every client writes and reads every codec."""

import pytest

from clients import LIBRDKAFKA
from clients.client import Client, records
from harness.brokers import Broker
from harness.reader import read_topic
from harness.segments import CODECS, batch_codecs


@pytest.mark.parametrize("codec", CODECS)
def test_records_are_stored_in_the_producers_codec(
    broker: Broker, client: Client, topic: str, codec: str
) -> None:
    sent = records(codec)
    broker.admin.create_topic(topic)

    client.produce(broker.address, topic, sent, codec)

    [segment] = broker.segments(topic, 0)
    assert set(batch_codecs(segment)) == {codec}
    read = [(message.key(), message.value()) for message in read_topic(broker, topic)]
    assert read == [(key.encode(), value.encode()) for key, value in sent]


def test_a_consumer_reads_a_log_of_mixed_codecs(
    broker: Broker, client: Client, topic: str, group: str
) -> None:
    broker.admin.create_topic(topic)
    for codec in CODECS:
        LIBRDKAFKA.produce(broker.address, topic, records(codec), codec)
    sent = [record for codec in CODECS for record in records(codec)]

    with client.join(broker.address, topic, group) as member:
        assert member.await_records(len(sent)) == sent


def test_a_consumer_reads_what_the_broker_compressed(
    broker: Broker, client: Client, topic: str, group: str
) -> None:
    broker.admin.create_topic(topic)
    codecs = [codec for codec in CODECS if codec != "none"]
    for codec in codecs:
        broker.admin.configure(topic, "compression.type", codec)
        LIBRDKAFKA.produce(broker.address, topic, records(codec))
    sent = [record for codec in codecs for record in records(codec)]

    [segment] = broker.segments(topic, 0)
    assert set(batch_codecs(segment)) == set(codecs)
    with client.join(broker.address, topic, group) as member:
        assert member.await_records(len(sent)) == sent


def test_producing_creates_the_topic(broker: Broker, client: Client, topic: str) -> None:
    sent = records("first")

    client.produce(broker.address, topic, sent)

    assert broker.admin.end_offsets(topic) == {0: len(sent)}
