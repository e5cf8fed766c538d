"""Kafka's own readers understand what the broker stores."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from clients import LIBRDKAFKA
from clients.client import Record, records
from harness.brokers import Broker
from harness.process import Process, run
from harness.segments import CODECS
from harness.tools import kafka_script
from harness.wait import wait_for


def test_kafka_dump_log_reads_a_segment(broker: Broker, topic: str) -> None:
    broker.admin.create_topic(topic)
    for codec in CODECS:
        LIBRDKAFKA.produce(broker.address, topic, records(codec), codec)
    sent = [record for codec in CODECS for record in records(codec)]
    [segment] = broker.segments(topic, 0)

    dump = run(kafka_script("kafka-dump-log", "--print-data-log", "--files", segment))

    batches = re.findall(r"compresscodec: (\w+) crc: \d+ isvalid: (\w+)", dump)
    assert set(batches) == {(codec, "true") for codec in CODECS}
    dumped = re.findall(r"^\| offset: (\d+) .* key: (\S+) payload: (\S+)$", dump, re.MULTILINE)
    assert dumped == [(str(offset), *record) for offset, record in enumerate(sent)]
    assert "invalid bytes" not in dump


def test_kafka_dump_log_reads_a_compacted_segment(broker: Broker, topic: str) -> None:
    settings = {"cleanup.policy": "compact", "max.compaction.lag.ms": "100"}
    broker.admin.create_topic(topic, settings=settings)
    LIBRDKAFKA.produce(
        broker.address, topic, [Record("key", "old"), Record("key", "new")], "snappy"
    )

    def dumped() -> list[Any]:
        compacted = [path for path in broker.segments(topic, 0) if len(path.suffixes) > 1]
        dumps = (
            kafka_script("kafka-dump-log", "--print-data-log", "--files", p) for p in compacted
        )
        return re.findall(r"offset: (\d+) .* payload: (\S+)$", "".join(map(run, dumps)), re.M)

    assert wait_for("a compacted segment", dumped) == [("1", "new")]


def test_kafkas_formatters_read_the_offsets_topic(broker: Broker, topic: str, group: str) -> None:
    broker.admin.create_topic(topic)
    LIBRDKAFKA.produce(broker.address, topic, records("read", 42))
    with LIBRDKAFKA.join(broker.address, topic, group) as member:
        member.await_records(42)
        member.stop()

    commit = first_formatted(broker, "OffsetsMessageFormatter", group, having="offset")
    assert commit["key"]["data"] == {"group": group, "topic": topic, "partition": 0}
    assert commit["value"]["data"]["offset"] == 42

    metadata = first_formatted(broker, "GroupMetadataMessageFormatter", group, having="members")
    generation = metadata["value"]["data"]
    assert (generation["protocolType"], generation["protocol"]) == ("consumer", "range")
    assert [member["clientId"] for member in generation["members"]] == ["rdkafka"]


def first_formatted(broker: Broker, formatter: str, group: str, having: str) -> Any:
    """The group's first record in `__consumer_offsets` whose field `having` is not empty."""
    consumer = kafka_script(
        "kafka-console-consumer",
        f"--bootstrap-server={broker.address}",
        "--topic=__consumer_offsets",
        "--from-beginning",
        f"--formatter=org.apache.kafka.tools.consumer.{formatter}",
    )

    def is_wanted(record: Any) -> bool:
        return record["key"]["data"]["group"] == group and bool(record["value"]["data"][having])

    with Process(consumer) as process:
        return wait_for(
            f"{formatter} to print {group}",
            lambda: next(filter(is_wanted, json_objects(process.output())), None),
        )


def json_objects(text: str) -> Iterator[Any]:
    """The formatters print objects back to back, and the last may not be whole yet."""
    position = 0
    with suppress(json.JSONDecodeError):
        while position < len(text):
            value, position = json.JSONDecoder().raw_decode(text, position)
            yield value
