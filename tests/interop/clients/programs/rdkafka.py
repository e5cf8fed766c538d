"""librdkafka as a `Library` of `client.py`. It runs on confluent-kafka 1.7 and on the current."""

import signal
import sys
from collections.abc import Iterator
from contextlib import closing
from threading import Event
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewPartitions, NewTopic


def produce(address: str, topic: str, codec: str) -> None:
    producer = Producer({"bootstrap.servers": address, "compression.type": codec})
    for line in sys.stdin:
        key, value = line.rstrip("\n").split(":")
        producer.produce(topic, key=key, value=value, on_delivery=raise_if_failed)
    producer.flush()


def consume(address: str, topic: str, group: str) -> None:
    consumer = new_consumer(address, {"group.id": group})
    consumer.subscribe([topic])
    for message in until_stopped(consumer):
        show(message)


def follow(address: str, topic: str, time: str) -> None:
    settings = {"group.id": "unused", "enable.auto.commit": False, "max.partition.fetch.bytes": 1}
    consumer = new_consumer(address, settings)
    consumer.assign(consumer.offsets_for_times([TopicPartition(topic, 0, int(time))]))
    for message in until_stopped(consumer):
        show(message)


def copy(address: str, topic: str, group: str) -> None:
    producer = Producer({"bootstrap.servers": address, "transactional.id": group})
    producer.init_transactions()
    consumer = new_consumer(address, {"group.id": group, "enable.auto.commit": False})
    consumer.subscribe([topic])
    for message in until_stopped(consumer):
        producer.begin_transaction()
        producer.produce(f"{topic}-copy", message.value(), message.key())
        producer.flush()
        position = consumer.position(consumer.assignment())
        producer.send_offsets_to_transaction(position, consumer.consumer_group_metadata())
        if message.value() == b"commit":
            producer.commit_transaction()
        else:
            producer.abort_transaction()
        show(message)


def create(address: str, topic: str) -> None:
    admin = AdminClient({"bootstrap.servers": address})
    admin.create_topics([NewTopic(topic, 2, 1)])[topic].result()
    admin.create_partitions([NewPartitions(topic, 3)])[topic].result()
    resource = ConfigResource("topic", topic, {"retention.ms": "86400000"})
    admin.alter_configs([resource])[resource].result()


def describe(address: str, topic: str) -> None:
    admin = AdminClient({"bootstrap.servers": address})
    print(f"partitions:{len(admin.list_topics(topic).topics[topic].partitions)}")
    resource = ConfigResource("topic", topic)
    config = admin.describe_configs([resource])[resource].result()
    print(f"retention.ms:{config['retention.ms'].value}")
    for group in admin.list_groups(timeout=60):
        print(f"group:{group.id}")


def delete(address: str, topic: str) -> None:
    admin = AdminClient({"bootstrap.servers": address})
    admin.delete_topics([topic])[topic].result()


def new_consumer(address: str, settings: dict[str, Any]) -> Consumer:
    return Consumer({"bootstrap.servers": address, "auto.offset.reset": "earliest"} | settings)


def until_stopped(consumer: Consumer) -> Iterator[Message]:
    stopping = Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    with closing(consumer):
        while not stopping.is_set():
            if (message := consumer.poll(0.1)) is not None:
                raise_if_failed(message.error(), message)
                yield message


def raise_if_failed(error: KafkaError | None, _: Message) -> None:
    if error is not None:
        raise KafkaException(error)


def show(message: Message) -> None:
    key, value = message.key() or b"", message.value() or b""
    print(key.decode(), value.decode(), sep=":", flush=True)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
