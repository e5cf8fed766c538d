"""librdkafka as a `Client`: `produce ADDRESS TOPIC CODEC` or `consume ADDRESS TOPIC GROUP`."""

import signal
import sys
from contextlib import closing
from threading import Event

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer


def raise_if_failed(error: KafkaError | None, _: Message) -> None:
    if error is not None:
        raise KafkaException(error)


def produce(address: str, topic: str, codec: str) -> None:
    producer = Producer({"bootstrap.servers": address, "compression.type": codec})
    for line in sys.stdin:
        key, value = line.rstrip("\n").split(":")
        producer.produce(topic, key=key, value=value, on_delivery=raise_if_failed)
    producer.flush()


def consume(address: str, topic: str, group: str) -> None:
    stopping = Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    settings = {"bootstrap.servers": address, "group.id": group, "auto.offset.reset": "earliest"}
    with closing(Consumer(settings)) as consumer:
        consumer.subscribe([topic])
        while not stopping.is_set():
            if (message := consumer.poll(0.1)) is not None:
                raise_if_failed(message.error(), message)
                key, value = message.key() or b"", message.value() or b""
                print(key.decode(), value.decode(), sep=":", flush=True)


if __name__ == "__main__":
    {"produce": produce, "consume": consume}[sys.argv[1]](*sys.argv[2:])
