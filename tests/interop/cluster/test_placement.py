"""Kafka's tools move replicas and leaders, and a consumer reads from its own rack."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from random import Random
from typing import Any

import pytest
from confluent_kafka import Consumer, TopicPartition

from harness.admin import Placement
from harness.bucket import minio_bucket
from harness.cluster import Cluster, local_cluster
from harness.process import run
from harness.reader import read_topic
from harness.tools import kafka_script
from harness.wait import wait_for
from harness.writer import Outgoing, now_ms, write_topic

pytestmark = pytest.mark.tierlog_only

MIB = 1 << 20
VALUE_BYTES = 16 * 1024
NOISE = Random(0).randbytes(MIB + VALUE_BYTES)
SETTINGS = {"replica.selector.class": "org.apache.kafka.common.replica.RackAwareReplicaSelector"}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Cluster]:
    folder = tmp_path_factory.mktemp("placement")
    with (
        minio_bucket(folder / "minio") as bucket,
        local_cluster(folder, SETTINGS, bucket) as cluster,
    ):
        yield cluster
    shutil.rmtree(folder / "minio")  # Too large to keep, even after a failure.


def value_at(offset: int) -> bytes:
    return NOISE[offset % MIB : offset % MIB + VALUE_BYTES]


def fill(cluster: Cluster, topic: str, count: int) -> None:
    records = (Outgoing(0, now_ms(), value_at(offset)) for offset in range(count))
    write_topic(cluster.members[0], topic, records)


def count_intact(cluster: Cluster, topic: str) -> int:
    count = 0
    for message in read_topic(cluster.members[0], topic):
        assert (message.offset(), message.value()) == (count, value_at(count))
        count += 1
    return count


def tool(cluster: Cluster, script: str, *arguments: str) -> str:
    return run(kafka_script(script, f"--bootstrap-server={cluster.address}", *arguments))


def reassign(cluster: Cluster, *arguments: str) -> str:
    return tool(cluster, "kafka-reassign-partitions", *arguments)


def write_plan(folder: Path, topic: str, replicas: list[int]) -> str:
    """Returns the flag that names the plan."""
    partitions = [{"topic": topic, "partition": 0, "replicas": replicas}]
    (folder / "plan.json").write_text(json.dumps({"version": 1, "partitions": partitions}))
    return f"--reassignment-json-file={folder / 'plan.json'}"


def await_placement(cluster: Cluster, topic: str, leader: int, replicas: list[int]) -> None:
    admin, wanted = cluster.admin, Placement(leader, replicas, set(replicas))
    wait_for(str(wanted), lambda: admin.placement(topic), lambda found: found == wanted)


def test_kafka_reassign_partitions_generates_executes_lists_and_verifies(
    cluster: Cluster, topic: str, tmp_path: Path
) -> None:
    cluster.admin.place_topic(topic, [[1]])
    fill(cluster, topic, 20)
    topics = tmp_path / "topics.json"
    topics.write_text(json.dumps({"version": 1, "topics": [{"topic": topic}]}))

    generated = reassign(
        cluster, "--generate", f"--topics-to-move-json-file={topics}", "--broker-list=2,3"
    )
    [proposed] = json.loads(generated.splitlines()[-1])["partitions"]
    assert proposed["replicas"] in ([2], [3])
    plan = write_plan(tmp_path, topic, proposed["replicas"])

    # The move cannot end while its source is down.
    source = cluster.member(1)
    source.stop()
    try:
        assert "Successfully started" in reassign(cluster, "--execute", plan)
        listed = reassign(cluster, "--list")
    finally:
        source.launch()
        cluster.await_health()

    assert f"{topic}-0: replicas: " in listed
    assert f"adding: {proposed['replicas'][0]}. removing: 1." in listed
    assert f"{topic}-0 is completed" in reassign(cluster, "--verify", plan)
    assert cluster.admin.placement(topic).replicas == proposed["replicas"]
    assert count_intact(cluster, topic) == 20
    wait_for("the old replica to go", lambda: not source.segments(topic, 0))


def test_kafka_leader_election_elects_the_preferred_leader(
    cluster: Cluster, topic: str, tmp_path: Path
) -> None:
    cluster.admin.place_topic(topic, [[1, 2, 3]])
    fill(cluster, topic, 20)
    reassign(cluster, "--execute", write_plan(tmp_path, topic, [2, 3, 1]))
    await_placement(cluster, topic, 1, [2, 3, 1])

    flags = ("--election-type=preferred", f"--topic={topic}", "--partition=0")
    elected = tool(cluster, "kafka-leader-election", *flags)

    assert "Successfully completed leader election (PREFERRED)" in elected
    await_placement(cluster, topic, 2, [2, 3, 1])
    assert count_intact(cluster, topic) == 20


def test_librdkafka_reads_from_the_follower_in_its_rack(cluster: Cluster, topic: str) -> None:
    cluster.admin.place_topic(topic, [[1, 2, 3]])
    fill(cluster, topic, 200)
    cluster.await_health()
    received: dict[int, int] = {}
    values: list[bytes | None] = []

    def note(statistics: str) -> None:
        brokers: dict[str, Any] = json.loads(statistics)["brokers"]
        received.update({broker["nodeid"]: broker["rxbytes"] for broker in brokers.values()})

    settings = {
        "bootstrap.servers": cluster.address,
        "group.id": "unused",
        "enable.auto.commit": False,
        "client.rack": cluster.member(3).rack,
        "statistics.interval.ms": 100,
        "stats_cb": note,
    }
    with closing(Consumer(settings)) as consumer:
        consumer.assign([TopicPartition(topic, 0, 0)])

        def has_read_all() -> bool:
            values.extend(message.value() for message in consumer.consume(200, 0.1))
            return len(values) >= 200 and sum(received.values()) > 200 * VALUE_BYTES

        wait_for("every record", has_read_all)

    assert values == [value_at(offset) for offset in range(200)]
    assert received[3] > 200 * VALUE_BYTES
    assert received.get(1, 0) < VALUE_BYTES


@pytest.mark.timeout(1800)
def test_a_move_copies_only_what_is_not_in_the_bucket(
    cluster: Cluster, topic: str, tmp_path: Path, long: bool, report: Callable[[str], None]
) -> None:
    segment_bytes = (64 if long else 1) * MIB
    # The last half segment is not sealed, so there is something to copy.
    count = int(80.5 * segment_bytes) // VALUE_BYTES
    settings = {"segment.bytes": str(segment_bytes), "local.retention.bytes": str(segment_bytes)}
    cluster.admin.place_topic(topic, [[1]], settings)
    source, target = cluster.member(1), cluster.member(2)
    fill(cluster, topic, count)
    wait_for("the uploads", lambda: len(source.segments(topic, 0)), lambda local: local <= 3)
    before = target.metric("tierlog_replicated_bytes_total")

    reassign(cluster, "--execute", write_plan(tmp_path, topic, [2]))
    await_placement(cluster, topic, 2, [2])

    copied = target.metric("tierlog_replicated_bytes_total") - before
    size = count * VALUE_BYTES
    report(f"The move copied {copied / MIB:.1f} of {size / MIB:.0f} MiB: {copied / size:.2%}")
    assert 0 < copied < 0.05 * size
    assert count_intact(cluster, topic) == count
