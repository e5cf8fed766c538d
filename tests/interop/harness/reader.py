"""Reads a whole topic with librdkafka, outside any group."""

from collections.abc import Iterator
from contextlib import closing

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from harness.brokers import Broker
from harness.wait import PATIENCE_SECONDS


def read_topic(broker: Broker, topic: str) -> Iterator[Message]:
    """Every committed record from offset 0. A bad CRC or a missing offset 0 is an error."""
    settings = {
        "bootstrap.servers": broker.address,
        "group.id": "unused",
        "enable.auto.commit": False,
        "enable.partition.eof": True,
        "auto.offset.reset": "error",
        "check.crcs": True,
        # The default idles for a second whenever the client's queue fills.
        "fetch.queue.backoff.ms": 10,
    }
    unfinished = set(broker.admin.end_offsets(topic))
    with closing(Consumer(settings)) as consumer:
        consumer.assign([TopicPartition(topic, partition, 0) for partition in unfinished])
        while unfinished:
            message = consumer.poll(PATIENCE_SECONDS)
            if message is None:
                raise TimeoutError(f"partitions {unfinished} of {topic} stalled")
            if (error := message.error()) is None:
                yield message
            elif error.code() == KafkaError._PARTITION_EOF:
                unfinished -= {message.partition()}
            else:
                raise KafkaException(error)
