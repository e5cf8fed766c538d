"""MirrorMaker 2 moves topics and groups from Apache Kafka, with the file that the manual gives."""

import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pytest
from confluent_kafka import Consumer, Message, Producer, TopicPartition

from harness.brokers import Broker, Kafka, Tierlog
from harness.process import Process
from harness.reader import read_topic
from harness.tools import java
from harness.wait import PATIENCE_SECONDS, wait_for
from harness.writer import now_ms

pytestmark = pytest.mark.tierlog_only

PAGE = Path(__file__).parents[2] / "docs" / "moving-from-kafka.md"
TOPIC = "orders"
PARTITIONS = range(3)
RECORDS_EACH = 400
KEPT = {"retention.ms": "2592000000", "segment.bytes": "16777216", "max.message.bytes": "2000000"}
# Tierlog would refuse a topic with one of these.
LEFT_BEHIND = {"segment.index.bytes": "1048576", "unclean.leader.election.enable": "true"}
# How many records of each partition a group has read.
GROUPS = {"halfway": RECORDS_EACH // 2, "finished": RECORDS_EACH}


class Move(NamedTuple):
    kafka: Broker
    tierlog: Broker


@pytest.fixture(scope="module")
def move(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Move]:
    """Both brokers, with MirrorMaker running between them and the records copied."""
    folder = tmp_path_factory.mktemp("move")
    quick_start = ["offsets.topic.num.partitions=1", "transaction.state.log.num.partitions=1"]
    with (
        Kafka(folder / "kafka", quick_start) as kafka,
        Tierlog(folder / "tierlog", ["--set=auto.create.topics.enable=false"]) as tierlog,
    ):
        kafka.admin.create_topic(TOPIC, len(PARTITIONS), KEPT | LEFT_BEHIND)
        write_orders(kafka)
        for group, count in GROUPS.items():
            commit(kafka, group, count)

        [properties] = re.findall(r"```properties\n(clusters=.*?)```", PAGE.read_text(), re.DOTALL)
        properties = properties.replace("kafka.example.com:9092", kafka.address)
        properties = properties.replace("tierlog.example.com:9092", tierlog.address)
        (file := folder / "mm2.properties").write_text(properties)
        main = "org.apache.kafka.connect.mirror.MirrorMaker"
        with Process(java(main, file, jars="mirror-maker")):
            admin = tierlog.admin
            wait_for("the topic to arrive", lambda: TOPIC in admin.topics())
            wait_for(
                "the records to arrive",
                lambda: admin.end_offsets(TOPIC).values(),
                lambda ends: min(ends) >= RECORDS_EACH,
            )
            yield Move(kafka, tierlog)


def write_orders(kafka: Broker) -> None:
    """An aborted transaction comes first, so that no record has the same offset on both brokers."""
    producer = Producer({"bootstrap.servers": kafka.address, "transactional.id": "shop"})
    producer.init_transactions(PATIENCE_SECONDS)
    yesterday = now_ms() - 86_400_000
    for count, end in (50, producer.abort_transaction), (RECORDS_EACH, producer.commit_transaction):
        producer.begin_transaction()
        for partition in PARTITIONS:
            for n in range(count):
                producer.produce(
                    TOPIC,
                    key=f"{partition}-{n}",
                    value=f"order {n} of {count}" if n % 10 else None,
                    headers=[("number", str(n))],
                    partition=partition,
                    timestamp=yesterday + n,
                )
        producer.flush()
        end(PATIENCE_SECONDS)


def records(broker: Broker) -> dict[int, list[Message]]:
    messages = list(read_topic(broker, TOPIC))
    return {p: [it for it in messages if it.partition() == p] for p in PARTITIONS}


def consumer_in(group: str, broker: Broker) -> Consumer:
    settings = {"enable.auto.commit": False, "auto.offset.reset": "earliest"}
    return Consumer({"bootstrap.servers": broker.address, "group.id": group} | settings)


def commit(broker: Broker, group: str, count: int) -> None:
    last_read = {p: messages[count - 1] for p, messages in records(broker).items()}
    offsets = [TopicPartition(TOPIC, p, (it.offset() or 0) + 1) for p, it in last_read.items()]
    with closing(consumer_in(group, broker)) as consumer:
        consumer.commit(offsets=offsets, asynchronous=False)


def test_records_arrive_whole_and_in_order(move: Move) -> None:
    def contents(broker: Broker) -> list[list[object]]:
        return [
            [(it.key(), it.value(), it.headers(), it.timestamp()) for it in messages]
            for messages in records(broker).values()
        ]

    arrived = contents(move.tierlog)
    assert [len(partition) for partition in arrived] == [RECORDS_EACH] * len(PARTITIONS)
    assert arrived == contents(move.kafka)


def test_settings_arrive_and_follow_changes(move: Move) -> None:
    admin = move.tierlog.admin
    assert {key: admin.setting(TOPIC, key) for key in KEPT} == KEPT

    move.kafka.admin.configure(TOPIC, "retention.ms", "-1")
    wait_for("the change to arrive", lambda: admin.setting(TOPIC, "retention.ms") == "-1")


def test_a_group_that_had_caught_up_resumes_at_the_end(move: Move) -> None:
    admin = move.tierlog.admin
    ends = admin.end_offsets(TOPIC)
    assert ends != move.kafka.admin.committed_offsets("finished")
    wait_for("exact offsets", lambda: admin.committed_offsets("finished"), lambda it: it == ends)


def test_a_group_that_was_behind_skips_no_record(move: Move) -> None:
    admin = move.tierlog.admin
    wait_for("the group's offsets", lambda: admin.committed_offsets("halfway"))

    originals = records(move.kafka).values()
    unread = {it.key() for partition in originals for it in partition[GROUPS["halfway"] :]}
    last = {partition[-1].key() for partition in originals}
    resumed: set[bytes | None] = set()
    with closing(consumer_in("halfway", move.tierlog)) as consumer:
        consumer.assign([TopicPartition(TOPIC, partition) for partition in PARTITIONS])
        while not last <= resumed:
            message = consumer.poll(PATIENCE_SECONDS)
            assert message is not None
            resumed.add(message.key())
    assert unread <= resumed
    assert len(resumed) < RECORDS_EACH * len(PARTITIONS), "the group started over"


def test_no_topic_is_made_on_kafka(move: Move) -> None:
    assert set(move.kafka.admin.topics()) == {TOPIC, "__consumer_offsets", "__transaction_state"}
