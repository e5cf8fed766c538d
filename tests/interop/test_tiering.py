"""2 GiB move to MinIO, leave the local disk, and can still be read, searched and billed."""

import random
import shutil
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pytest

from harness.brokers import Tierlog
from harness.bucket import Bucket, minio_bucket
from harness.reader import read_topic
from harness.wait import wait_for
from harness.writer import Outgoing, write_topic

pytestmark = pytest.mark.tierlog_only

MIB = 1 << 20
TOTAL_BYTES = 2048 * MIB
VALUE_BYTES = 16 * 1024
PARTITIONS = 2
END_OFFSET = TOTAL_BYTES // VALUE_BYTES // PARTITIONS

ARCHIVE = "archive"
NOISE = random.Random(0).randbytes(PARTITIONS * END_OFFSET + VALUE_BYTES)
START_MS = int(time.time() * 1000) - 3_600_000
STEP_MS = 10


def record_at(partition: int, offset: int) -> Outgoing:
    """Each record holds its own window of the noise, so none needs to be remembered."""
    window = partition * END_OFFSET + offset
    return Outgoing(partition, START_MS + offset * STEP_MS, NOISE[window : window + VALUE_BYTES])


def allocated_bytes(folder: Path) -> int:
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):  # evicted since it was listed
            total += path.stat().st_blocks * 512
    return total


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Path]:
    """Too large to keep, even after a failure."""
    folder = tmp_path_factory.mktemp("tiering")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def bucket(folder: Path) -> Iterator[Bucket]:
    with minio_bucket(folder / "minio") as bucket:
        yield bucket


@pytest.fixture(scope="module")
def tiered(folder: Path, bucket: Bucket) -> Iterator[Tierlog]:
    """A broker that has taken the archive and dropped the local copy of most of it."""
    flags = ["--bucket", bucket.url, "--set", "journal.bytes=64MiB"]
    with Tierlog(folder / "tierlog", flags, bucket.env) as broker:
        settings = {"segment.bytes": str(16 * MIB), "local.retention.bytes": str(16 * MIB)}
        broker.admin.create_topic(ARCHIVE, PARTITIONS, settings)
        sent = (record_at(p, offset) for offset in range(END_OFFSET) for p in range(PARTITIONS))
        write_topic(broker, ARCHIVE, sent)
        wait_for(
            "all but the last few segments to leave the disk",
            lambda: [len(broker.segments(ARCHIVE, p)) for p in range(PARTITIONS)],
            lambda counts: max(counts) <= 3,
        )
        yield broker


def test_the_disk_holds_under_a_tenth_and_the_bucket_the_rest(
    tiered: Tierlog, bucket: Bucket
) -> None:
    local = allocated_bytes(tiered.data_dir)
    remote = sum(bucket.segments(tiered.admin.topic_id(ARCHIVE)).values())

    print(f"{local // MIB} MiB on disk, {remote // MIB} MiB in the bucket")
    assert local < TOTAL_BYTES / 10
    assert remote == pytest.approx(TOTAL_BYTES, rel=0.05)


def test_every_record_reads_back_from_offset_zero(tiered: Tierlog) -> None:
    next_offsets = [0] * PARTITIONS
    for message in read_topic(tiered, ARCHIVE):
        partition = message.partition()
        assert partition is not None
        offset = next_offsets[partition]
        assert message.offset() == offset
        read = Outgoing(partition, message.timestamp()[1], message.value() or b"")
        assert read == record_at(partition, offset)
        next_offsets[partition] += 1

    assert next_offsets == [END_OFFSET] * PARTITIONS
    assert allocated_bytes(tiered.data_dir) < TOTAL_BYTES / 10


def test_time_lookups_span_both_tiers_after_a_restart(tiered: Tierlog) -> None:
    tiered.restart()

    admin = tiered.admin
    assert admin.start_offsets(ARCHIVE) == {0: 0, 1: 0}
    assert admin.end_offsets(ARCHIVE) == {0: END_OFFSET, 1: END_OFFSET}
    for offset in (0, 1, 1234, END_OFFSET // 2, END_OFFSET - 5000, END_OFFSET - 1):
        exactly = record_at(0, offset).timestamp_ms
        assert admin.offsets_at(ARCHIVE, exactly) == {0: offset, 1: offset}
        assert admin.offsets_at(ARCHIVE, exactly - STEP_MS + 1) == {0: offset, 1: offset}
    assert admin.offsets_at(ARCHIVE, START_MS + END_OFFSET * STEP_MS) == {0: -1, 1: -1}


def test_usage_counts_the_requests_and_the_bytes_in_the_bucket(
    tiered: Tierlog, bucket: Bucket
) -> None:
    objects = bucket.segments(tiered.admin.topic_id(ARCHIVE))
    tiered.restart()  # With empty caches, the read below must go to the bucket.

    outer_start = time.monotonic()
    before = tiered.usage(ARCHIVE)
    inner_start = time.monotonic()
    served = sum(map(len, islice(read_topic(tiered, ARCHIVE), 10_000)))
    inner_ms = (time.monotonic() - inner_start) * 1000
    after = tiered.usage(ARCHIVE)
    outer_ms = (time.monotonic() - outer_start) * 1000

    assert int(after["bytes_in"]) == pytest.approx(TOTAL_BYTES, rel=0.01)
    assert int(after["bytes_out"]) - int(before["bytes_out"]) >= served
    assert int(after["requests"]["put"]) >= len(objects)
    assert int(after["requests"]["get"]) > int(before["requests"]["get"])
    # Each report is taken at some moment within its command, which bounds the time between them.
    held_ms = (int(after["remote_byte_ms"]) - int(before["remote_byte_ms"])) / sum(objects.values())
    assert inner_ms * 0.95 < held_ms < outer_ms * 1.05


def test_retention_deletes_objects(tiered: Tierlog, bucket: Bucket, topic: str) -> None:
    admin = tiered.admin
    admin.create_topic(topic, settings={"segment.bytes": str(MIB), "local.retention.bytes": "1"})
    topic_id = admin.topic_id(topic)
    write_topic(tiered, topic, (record_at(0, offset) for offset in range(20 * MIB // VALUE_BYTES)))
    wait_for("eviction", lambda: len(tiered.segments(topic, 0)), lambda count: count <= 2)
    uploaded = bucket.segments(topic_id)

    admin.configure(topic, "retention.bytes", str(8 * MIB))

    kept = wait_for(
        "the oldest objects to go",
        lambda: bucket.segments(topic_id),
        lambda objects: sum(objects.values()) < 10 * MIB,
    )
    assert sum(uploaded.values()) > 17 * MIB
    assert sum(kept.values()) > 6 * MIB
    [start], [end] = admin.start_offsets(topic).values(), admin.end_offsets(topic).values()
    assert (end - start) * VALUE_BYTES == pytest.approx(8.5 * MIB, abs=0.6 * MIB)

    admin.configure(topic, "retention.ms", "1000")

    wait_for("every object to go", lambda: bucket.segments(topic_id), lambda objects: not objects)
    assert admin.start_offsets(topic) == admin.end_offsets(topic) == {0: end}
