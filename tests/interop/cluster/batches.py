"""Record batches byte for byte, as a replica stores them and as a leader serves them."""

import socket
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cluster.history import Partition
from harness.cluster import Cluster
from harness.wait import PATIENCE_SECONDS, wait_for

# Base offset, length, leader epoch; magic, CRC and attributes, skipped; last offset delta; first
# time, skipped; latest time.
HEADER = struct.Struct(">qii7xi8xq")
BYTES_BEFORE_LENGTH_COUNTS = 12
FETCH_BYTES = 8 << 20


class Batch(NamedTuple):
    start: int
    end: int
    epoch: int
    timestamp_ms: int
    data: bytes

    def __str__(self) -> str:
        return f"{self.start}..{self.end} of epoch {self.epoch} in {len(self.data)} bytes"


class Fetched(NamedTuple):
    error: int
    end: int
    stable_end: int
    log: bytes


def split(log: bytes) -> Iterator[Batch]:
    """Leaves out a last batch that is not whole."""
    position = 0
    while position + HEADER.size <= len(log):
        start, length, epoch, last, timestamp_ms = HEADER.unpack_from(log, position)
        following = position + BYTES_BEFORE_LENGTH_COUNTS + length
        if length <= 0 or following > len(log):
            return
        yield Batch(start, start + last + 1, epoch, timestamp_ms, log[position:following])
        position = following


def stored(folder: Path) -> list[Batch]:
    """The batches in a partition's folder, which may be in use."""
    batches: list[Batch] = []
    for segment in sorted(folder.glob("*.log")):
        with suppress(FileNotFoundError):  # evicted since it was listed
            batches += split(segment.read_bytes())
    return batches


def served(cluster: Cluster, partition: Partition) -> list[Batch]:
    """Every batch up to the high watermark, markers too, which no client library would show."""
    batches: list[Batch] = []
    leader = cluster.leader(*partition)

    def reach_the_end() -> bool:
        nonlocal leader
        while True:
            offset = batches[-1].end if batches else 0
            error, end, _, log = _fetch(leader.address, partition, offset)
            if error:
                leader = cluster.leader(*partition)
                return False
            if offset >= end:
                return True
            if not log:
                return False
            batches.extend(split(log))

    wait_for(f"the batches of {partition}", reach_the_end)
    return batches


def is_stable(cluster: Cluster, partition: Partition) -> bool:
    """Whether no transaction is open in the partition."""
    fetched = _fetch(cluster.leader(*partition).address, partition, 0)
    return not fetched.error and fetched.stable_end == fetched.end


def _fetch(address: str, partition: Partition, offset: int) -> Fetched:
    """Fetch, version 4."""
    topic = partition.topic.encode()
    header = struct.pack(">hhih", 1, 4, 0, -1)
    limits = struct.pack(">iiiib", -1, 500, 0, FETCH_BYTES, 0)
    wanted = struct.pack(
        f">ih{len(topic)}siiqi", 1, len(topic), topic, 1, partition.number, offset, FETCH_BYTES
    )
    request = header + limits + wanted
    host, port = address.split(":")
    with socket.create_connection((host, int(port)), PATIENCE_SECONDS) as connection:
        connection.sendall(len(request).to_bytes(4) + request)
        with connection.makefile("rb") as stream:
            response = stream.read(int.from_bytes(stream.read(4)))
    # All up to the partition's error code is skipped.
    fields = struct.Struct(f">{22 + len(topic)}xhqqi")
    error, end, stable_end, aborted = fields.unpack_from(response)
    return Fetched(error, end, stable_end, response[fields.size + 16 * max(aborted, 0) + 4 :])
