"""The Java client and librdkafka with `group.protocol=consumer`, and a live migration to it."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager

import pytest
from confluent_kafka import Consumer, KafkaException

from clients import CONSOLE, LIBRDKAFKA
from clients.client import Member, Record, records
from harness.brokers import Broker
from harness.process import run
from harness.tools import kafka_script
from harness.wait import wait_for

# Returns all that a member has read. The member commits and leaves at the end of its block.
Poll = Callable[[], list[Record]]
Join = Callable[[Broker, str, str, str], AbstractContextManager[Poll]]


@contextmanager
def java(broker: Broker, topic: str, group: str, protocol: str) -> Iterator[Poll]:
    command = CONSOLE.consumer(broker.address, topic, group)
    with Member([*command, f"--command-property=group.protocol={protocol}"]) as member:
        yield member.received
        member.stop()


@contextmanager
def librdkafka(broker: Broker, topic: str, group: str, protocol: str) -> Iterator[Poll]:
    settings = {"bootstrap.servers": broker.address, "auto.offset.reset": "earliest"}
    received: list[Record] = []

    def poll() -> list[Record]:
        while (message := consumer.poll(0.01)) is not None:
            if error := message.error():
                raise KafkaException(error)
            key, value = message.key() or b"", message.value() or b""
            received.append(Record(key.decode(), value.decode()))
        return list(received)

    with closing(Consumer(settings | {"group.id": group, "group.protocol": protocol})) as consumer:
        consumer.subscribe([topic])
        yield poll


def read(count: int, *members: Poll) -> list[Record]:
    return wait_for(
        f"{count} records",
        lambda: sorted(record for poll in members for record in poll()),
        lambda seen: len(seen) >= count,
    )


def groups_tool(broker: Broker, *arguments: str) -> str:
    address = f"--bootstrap-server={broker.address}"
    return run(kafka_script("kafka-consumer-groups", address, *arguments))


@pytest.mark.parametrize(("old", "new"), [(java, librdkafka), (librdkafka, java)])
def test_a_group_migrates_up_and_down_and_reads_each_record_once(
    broker: Broker, topic: str, group: str, old: Join, new: Join
) -> None:
    admin = broker.admin
    sent: list[Record] = []

    def produce_once_settled(label: str, *members: Poll) -> None:
        def shares() -> list[int]:
            read(0, *members)
            return [len(share) for share in admin.assignments(group)]

        wait_for("even shares", shares, lambda seen: seen == [4 // len(members)] * len(members))
        LIBRDKAFKA.produce(broker.address, topic, records(label))
        sent.extend(records(label))

    admin.create_topic(topic, 4)
    with old(broker, topic, group, "classic") as veteran:
        LIBRDKAFKA.produce(broker.address, topic, records("1-classic"))
        sent.extend(records("1-classic"))
        read(len(sent), veteran)

        with new(broker, topic, group, "consumer") as newcomer:
            produce_once_settled("2-mixed", veteran, newcomer)
            assert read(len(sent), veteran, newcomer) == sent
            taken_over = newcomer()
            assert taken_over

            members = groups_tool(broker, "--describe", "--members", "--verbose", "--group", group)
            upgraded = re.findall(rf"{topic}:\d,\d\s+(true|false)", members)
            assert sorted(upgraded) == ["false", "true"], members

        produce_once_settled("3-classic-again", veteran)
        assert read(len(sent), veteran, lambda: taken_over) == sent
        assert group in groups_tool(broker, "--list", "--type=classic").split()


def test_a_pattern_finds_a_new_topic_after_a_restart(
    broker: Broker, topic: str, group: str
) -> None:
    def fill(suffix: str) -> list[Record]:
        broker.admin.create_topic(f"{topic}-{suffix}", 2)
        LIBRDKAFKA.produce(broker.address, f"{topic}-{suffix}", records(suffix))
        return records(suffix)

    sent = fill("1")
    fill("unwanted")
    with librdkafka(broker, rf"^{topic}-\d+", group, "consumer") as member:
        assert read(len(sent), member) == sent
        broker.restart()
        sent += fill("2")
        assert read(len(sent), member) == sent

        state = groups_tool(broker, "--describe", "--state", "--group", group)
        assert re.search(r"uniform\s+Stable\s+1", state), state


def test_kafka_configs_changes_and_describes_a_group(broker: Broker, group: str) -> None:
    def configs(*arguments: str) -> str:
        address = f"--bootstrap-server={broker.address}"
        return run(kafka_script("kafka-configs", address, "--entity-type=groups", *arguments))

    configs("--alter", f"--entity-name={group}", "--add-config=consumer.session.timeout.ms=50000")

    described = configs("--describe")
    assert re.search(rf"{group} are:\s+consumer.session.timeout.ms=50000 ", described), described
