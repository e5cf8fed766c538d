"""Writes records of chosen partitions and times with librdkafka."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from harness.brokers import Broker
from harness.wait import PATIENCE_SECONDS

MAX_UNACKNOWLEDGED_RECORDS = 2000


class Outgoing(NamedTuple):
    partition: int
    timestamp_ms: int
    value: bytes
    key: bytes | None = None


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def write_topic(
    broker: Broker, topic: str, records: Iterable[Outgoing], codec: str = "none"
) -> None:
    """Returns once every record is acknowledged. Each partition gets its records in order."""
    producer = Producer(
        {
            "bootstrap.servers": broker.address,
            "compression.type": codec,
            "enable.idempotence": True,
            "delivery.timeout.ms": PATIENCE_SECONDS * 1000,
            "on_delivery": _raise_if_failed,
        }
    )
    for partition, timestamp_ms, value, key in records:
        producer.produce(topic, value, key, partition=partition, timestamp=timestamp_ms)
        while len(producer) > MAX_UNACKNOWLEDGED_RECORDS:
            producer.poll(1)
    producer.flush()


def _raise_if_failed(error: KafkaError | None, _: Message) -> None:
    if error is not None:
        raise KafkaException(error)
