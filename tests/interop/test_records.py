"""Every client writes and reads every codec that it has, and every library seeks by time."""

import pytest

from clients import CLIENTS, LIBRDKAFKA
from clients.client import Client, Library, records
from harness.brokers import Broker
from harness.reader import read_topic
from harness.segments import batch_codecs
from harness.writer import Outgoing, now_ms, write_topic


@pytest.mark.parametrize(
    ("client", "codec"),
    [
        pytest.param(client, codec, id=f"{client.name}-{codec}")
        for client in CLIENTS
        for codec in client.codecs
    ],
)
def test_records_are_stored_in_the_producers_codec(
    broker: Broker, client: Client, topic: str, codec: str
) -> None:
    sent = records(codec)
    broker.admin.create_topic(topic)

    client.produce(broker.address, topic, sent, codec)

    [segment] = broker.segments(topic, 0)
    assert batch_codecs(segment) == {codec}
    read = [(message.key(), message.value()) for message in read_topic(broker, topic)]
    assert read == [(key.encode(), value.encode()) for key, value in sent]


def test_a_consumer_reads_a_log_of_mixed_codecs(
    broker: Broker, client: Client, topic: str, group: str
) -> None:
    broker.admin.create_topic(topic)
    for codec in client.codecs:
        LIBRDKAFKA.produce(broker.address, topic, records(codec), codec)
    sent = [record for codec in client.codecs for record in records(codec)]

    with client.join(broker.address, topic, group) as member:
        assert member.await_records(len(sent)) == sent


def test_a_consumer_reads_what_the_broker_compressed(
    broker: Broker, client: Client, topic: str, group: str
) -> None:
    broker.admin.create_topic(topic)
    codecs = [codec for codec in client.codecs if codec != "none"]
    for codec in codecs:
        broker.admin.configure(topic, "compression.type", codec)
        LIBRDKAFKA.produce(broker.address, topic, records(codec))
    sent = [record for codec in codecs for record in records(codec)]

    [segment] = broker.segments(topic, 0)
    assert batch_codecs(segment) == set(codecs)
    with client.join(broker.address, topic, group) as member:
        assert member.await_records(len(sent)) == sent


def test_producing_creates_the_topic(broker: Broker, client: Client, topic: str) -> None:
    sent = records("first")

    client.produce(broker.address, topic, sent)

    assert broker.admin.end_offsets(topic) == {0: len(sent)}


def test_a_consumer_seeks_by_time(broker: Broker, library: Library, topic: str) -> None:
    sent, start = records("timed", 5), now_ms() - 60_000
    timed = [
        Outgoing(0, start + ms, value.encode(), key.encode())
        for ms, (key, value) in zip((0, 10, 30, 20, 40), sent, strict=True)
    ]
    broker.admin.create_topic(topic)
    write_topic(broker, topic, timed[:1])
    write_topic(broker, topic, timed[1:], "gzip")

    with library.follow(broker.address, topic, start + 15) as reader:
        assert reader.await_records(3) == sent[2:]
