"""kafka-python as a `Library` of `client.py`."""

import signal
import sys
from collections.abc import Iterator
from contextlib import closing
from threading import Event
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, OffsetAndMetadata, TopicPartition
from kafka.admin import ConfigResource
from kafka.consumer.fetcher import ConsumerRecord


def produce(address: str, topic: str, codec: str) -> None:
    compression = None if codec == "none" else codec
    producer = KafkaProducer(bootstrap_servers=address, compression_type=compression)
    records = (line.rstrip(b"\n").split(b":") for line in sys.stdin.buffer)
    for answer in [producer.send(topic, value, key) for key, value in records]:
        answer.get()
    producer.close()


def consume(address: str, topic: str, group: str) -> None:
    consumer = new_consumer(address, group_id=group)
    consumer.subscribe([topic])
    for record in until_stopped(consumer):
        show(record)


def follow(address: str, topic: str, time: str) -> None:
    consumer = new_consumer(address, isolation_level="read_committed", max_partition_fetch_bytes=1)
    partition = TopicPartition(topic, 0)
    consumer.assign([partition])
    consumer.seek(partition, consumer.offsets_for_times({partition: int(time)})[partition].offset)
    for record in until_stopped(consumer):
        show(record)


def copy(address: str, topic: str, group: str) -> None:
    producer = KafkaProducer(bootstrap_servers=address, transactional_id=group)
    producer.init_transactions()
    consumer = new_consumer(address, group_id=group, enable_auto_commit=False)
    consumer.subscribe([topic])
    for record in until_stopped(consumer):
        producer.begin_transaction()
        producer.send(f"{topic}-copy", record.value, record.key).get()
        position = {TopicPartition(topic, 0): OffsetAndMetadata(record.offset + 1, "", -1)}
        producer.send_offsets_to_transaction(position, consumer.group_metadata())
        if record.value == b"commit":
            producer.commit_transaction()
        else:
            producer.abort_transaction()
        show(record)


def create(address: str, topic: str) -> None:
    with closing(KafkaAdminClient(bootstrap_servers=address)) as admin:
        admin.create_topics({topic: {"num_partitions": 2}}, wait_for_metadata=True)
        admin.create_partitions({topic: 3})
        admin.alter_configs([ConfigResource("topic", topic, {"retention.ms": "86400000"})])


def describe(address: str, topic: str) -> None:
    with closing(KafkaAdminClient(bootstrap_servers=address)) as admin:
        print(f"partitions:{len(admin.describe_topics([topic])[0]['partitions'])}")
        config = admin.describe_configs([ConfigResource("topic", topic)])["topic"][topic]
        print(f"retention.ms:{config['retention.ms']['value']}")
        for group in admin.list_groups():
            print(f"group:{group['group_id']}")


def delete(address: str, topic: str) -> None:
    with closing(KafkaAdminClient(bootstrap_servers=address)) as admin:
        admin.delete_topics([topic])


def new_consumer(address: str, **settings: Any) -> KafkaConsumer:
    return KafkaConsumer(bootstrap_servers=address, auto_offset_reset="earliest", **settings)


def until_stopped(consumer: KafkaConsumer) -> Iterator[ConsumerRecord]:
    stopping = Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())
    with closing(consumer):
        while not stopping.is_set():
            for records in consumer.poll(100).values():
                yield from records


def show(record: ConsumerRecord) -> None:
    print(record.key.decode(), record.value.decode(), sep=":", flush=True)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
