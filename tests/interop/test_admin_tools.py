"""Kafka's command-line tools administer topics and groups."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path

from clients import LIBRDKAFKA
from clients.client import records
from harness.brokers import Broker
from harness.process import run
from harness.tools import kafka_script
from harness.writer import Outgoing, now_ms, write_topic


def tool(broker: Broker, script: str, *arguments: str) -> str:
    return run(kafka_script(script, f"--bootstrap-server={broker.address}", *arguments))


def table(output: str) -> list[dict[str, str]]:
    """The rows of a tool's table, by column heading."""
    headings, *rows = (line.split() for line in output.splitlines() if line.strip())
    return [dict(zip(headings, row, strict=True)) for row in rows]


def test_kafka_topics_creates_describes_grows_and_deletes(broker: Broker, topic: str) -> None:
    def topics(*arguments: str) -> str:
        return tool(broker, "kafka-topics", f"--topic={topic}", *arguments)

    topics("--create", "--partitions=2", "--config=retention.ms=86400000")
    topics("--alter", "--partitions=3")

    summary, *partitions = topics("--describe").splitlines()
    assert f"TopicId: {broker.admin.topic_id(topic)}" in summary
    assert "retention.ms=86400000" in summary
    placement = r"Partition: (\d)\s+Leader: 1\s+Replicas: 1\s+Isr: 1"
    assert re.findall(placement, "".join(partitions)) == ["0", "1", "2"]

    assert topics("--list").split() == [topic]
    topics("--delete")
    assert topics("--list").split() == []


def test_kafka_configs_changes_and_describes_a_topic(broker: Broker, topic: str) -> None:
    broker.admin.create_topic(topic)

    def alter(change: str) -> None:
        tool(broker, "kafka-configs", f"--topic={topic}", "--alter", change)

    alter("--add-config=retention.ms=7000,cleanup.policy=[compact,delete]")
    alter("--delete-config=cleanup.policy")

    described = tool(broker, "kafka-configs", "--entity-type=topics", "--describe")
    assert re.search(rf"{topic} are:\s+retention.ms=7000 ", described), described


def test_kafka_configs_changes_the_default_for_all_brokers(broker: Broker) -> None:
    def configs(*arguments: str) -> str:
        return tool(broker, "kafka-configs", "--broker-defaults", *arguments)

    configs("--alter", "--add-config=log.retention.ms=864000000")

    assert "DYNAMIC_DEFAULT_BROKER_CONFIG:log.retention.ms=864000000" in configs("--describe")


def test_kafka_log_dirs_gives_the_bytes_on_disk(broker: Broker, topic: str) -> None:
    broker.admin.create_topic(topic)
    LIBRDKAFKA.produce(broker.address, topic, records("sized", 30))

    report = tool(broker, "kafka-log-dirs", "--describe", f"--topic-list={topic}")

    [node] = json.loads(report.splitlines()[-1])["brokers"]
    [partition] = node["logDirs"][0]["partitions"]
    [segment] = broker.segments(topic, 0)
    assert (partition["partition"], partition["size"]) == (f"{topic}-0", segment.stat().st_size)


def test_kafka_delete_records_moves_the_start(broker: Broker, topic: str, tmp_path: Path) -> None:
    broker.admin.create_topic(topic)
    LIBRDKAFKA.produce(broker.address, topic, records("trimmed", 30))
    plan = tmp_path / "offsets.json"
    plan.write_text(json.dumps({"partitions": [{"topic": topic, "partition": 0, "offset": 12}]}))

    report = tool(broker, "kafka-delete-records", f"--offset-json-file={plan}")

    assert "low_watermark: 12" in report
    assert broker.admin.start_offsets(topic) == {0: 12}


def test_kafka_get_offsets_finds_the_ends_and_a_time(broker: Broker, topic: str) -> None:
    start = now_ms() - 60_000
    broker.admin.create_topic(topic)
    write_topic(broker, topic, (Outgoing(0, start + ms, b"value") for ms in (0, 10, 30, 20)))

    expected = {"earliest": 0, "latest": 4, "max-timestamp": 2, str(start + 5): 1}
    for when, offset in expected.items():
        found = tool(broker, "kafka-get-offsets", f"--topic={topic}", f"--time={when}")
        assert found.split() == [f"{topic}:0:{offset}"], when


def test_kafka_consumer_groups_describes_lists_and_deletes(
    broker: Broker, topic: str, group: str
) -> None:
    def groups(*arguments: str) -> str:
        return tool(broker, "kafka-consumer-groups", *arguments)

    broker.admin.create_topic(topic)
    LIBRDKAFKA.produce(broker.address, topic, records("read", 30))
    with LIBRDKAFKA.join(broker.address, topic, group) as member:
        member.await_records(30)
        [row] = table(groups("--describe", "--members", f"--group={group}"))
        assert (row["CLIENT-ID"], row["#PARTITIONS"]) == ("rdkafka", "1")
        member.stop()
    LIBRDKAFKA.produce(broker.address, topic, records("unread", 12))

    [row] = table(groups("--describe", f"--group={group}"))
    assert (row["CURRENT-OFFSET"], row["LOG-END-OFFSET"], row["LAG"]) == ("30", "42", "12")

    assert group in groups("--list").split()
    groups("--delete", f"--group={group}")
    assert group not in groups("--list").split()


def test_kafka_consumer_groups_resets_and_deletes_offsets(
    broker: Broker, topic: str, group: str
) -> None:
    def offsets_after(*arguments: str) -> dict[int, int]:
        tool(broker, "kafka-consumer-groups", f"--group={group}", f"--topic={topic}", *arguments)
        return broker.admin.committed_offsets(group)

    start = now_ms() - 60_000
    broker.admin.create_topic(topic)
    write_topic(broker, topic, (Outgoing(0, start + 1000 * n, b"value") for n in range(10)))
    between_3_and_4 = datetime.fromtimestamp(start / 1000 + 3.5, UTC)

    resets = {
        "--to-latest": 10,
        "--shift-by=-3": 7,
        f"--to-datetime={between_3_and_4.isoformat(timespec='milliseconds')}": 4,
        "--to-earliest": 0,
        "--to-offset=5": 5,
    }
    for reset, offset in resets.items():
        assert offsets_after("--reset-offsets", "--execute", reset) == {0: offset}, reset
    assert offsets_after("--delete-offsets") == {}
