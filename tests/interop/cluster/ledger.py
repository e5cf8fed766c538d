"""Holds the usage ledger against the logs that it meters. Nothing may have been deleted."""

import json
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from confluent_kafka import Message

from cluster.batches import Batch
from cluster.history import Partition, Write

CHECKPOINT_MS = 5000
# Times are rounded to milliseconds, by the clients and by the broker.
ROUNDING_MS = 2

Row = dict[str, Any]


class Span(NamedTuple):
    """Something happened no sooner than `earliest_ms`, and no later than `latest_ms`."""

    earliest_ms: int
    latest_ms: int


class Ledger:
    def __init__(self, messages: Iterable[Message], outages: Sequence[Span]) -> None:
        """During `outages`, etcd or `__meter_state` may have been out of the bookkeeper's reach."""
        self._outages = outages
        self._versions: dict[object, list[bytes]] = defaultdict(list)
        for message in messages:
            self._versions[dict(message.headers() or [])["ce_id"]].append(message.value() or b"")
        self.rows: list[Row] = [json.loads(versions[0]) for versions in self._versions.values()]
        self.partitions: dict[Partition, list[Row]] = defaultdict(list)
        for row in sorted(self.rows, key=_start_ms):
            if row["kind"] == "partition":
                self.partitions[Partition(row["topic"], row["partition"])].append(row)

    def violations(self, through_ms: int) -> Iterator[str]:
        """Each partition must have each period once, up to that time."""
        for name, versions in self._versions.items():
            if len(set(versions)) > 1 and json.loads(versions[0])["kind"] == "partition":
                yield f"ledger: {name!r} was repeated with other bytes: {versions}"
        for partition, rows in self.partitions.items():
            for row, following in pairwise(rows):
                if _end_ms(row) != _start_ms(following):
                    yield f"ledger: {partition} goes from {_end_ms(row)} to {_start_ms(following)}"
            if _end_ms(rows[-1]) < through_ms:
                yield f"ledger: {partition} stops at {_end_ms(rows[-1])}, before {through_ms}"

    def misstatements(
        self, partition: Partition, log: Sequence[Batch], writes: Iterable[Write], quiet_ms: int
    ) -> Iterator[str]:
        """`log` is the whole partition, which has not changed since `quiet_ms`."""
        rows = self.partitions[partition]
        size = sum(len(batch.data) for batch in log)
        if (bytes_in := sum(int(row["bytes_in"]) for row in rows)) != size:
            yield f"ledger: {partition} took {size} bytes, but bytes_in sums to {bytes_in}"
        if rows and int(rows[-1]["retained_bytes"]) != size:
            yield f"ledger: {partition} holds {size} bytes, but its last row is {rows[-1]}"

        commits = _commits(log, writes, quiet_ms)
        failovers = _failovers(log, commits, self._outages)
        soonest = [commit.earliest_ms - ROUNDING_MS for commit in commits]
        latest = [it.latest_ms + ROUNDING_MS + _allowance_ms(it, failovers) for it in commits]
        for row in rows:
            least, most = _byte_ms(row, log, latest), _byte_ms(row, log, soonest)
            if not least <= int(row["retained_byte_ms"]) <= most:
                yield f"ledger: retained_byte_ms is outside {least}..={most} in {row}"


def time_ms(text: str) -> int:
    return round(datetime.fromisoformat(text).timestamp() * 1000)


def _start_ms(row: Row) -> int:
    return time_ms(row["period_start"])


def _end_ms(row: Row) -> int:
    return _start_ms(row) + int(row["period_ms"])


def _commits(log: Sequence[Batch], writes: Iterable[Write], quiet_ms: int) -> list[Span]:
    """When the high watermark passed each batch.

    That is after it and all before it were made, and before it or any later one was acknowledged.
    """
    acknowledged = [quiet_ms] * len(log)
    ends = [batch.end for batch in log]
    for write in writes:
        if write.offset is not None and write.acknowledged_ms is not None:
            index = bisect_left(ends, write.offset + 1)
            if index < len(log):
                acknowledged[index] = min(acknowledged[index], write.acknowledged_ms)
    earliest = accumulate((batch.timestamp_ms for batch in log), max)
    latest = reversed(list(accumulate(reversed(acknowledged), min)))
    return list(map(Span, earliest, latest))


def _failovers(
    log: Sequence[Batch], commits: Sequence[Span], outages: Sequence[Span]
) -> list[Span]:
    """Each change of leader epoch, from the checkpoint before it."""
    return [
        Span(_oldest_checkpoint_ms(before.earliest_ms, outages), after.latest_ms)
        for (old, before), (new, after) in pairwise(zip(log, commits, strict=True))
        if old.epoch != new.epoch
    ]


def _oldest_checkpoint_ms(at_ms: int, outages: Iterable[Span]) -> int:
    """One was due within the last interval, but an outage then may have prevented it."""
    recent = (it.earliest_ms for it in outages if it.latest_ms > at_ms - CHECKPOINT_MS)
    return min([at_ms, *recent]) - CHECKPOINT_MS


def _allowance_ms(commit: Span, failovers: Iterable[Span]) -> int:
    """How late a batch may begin to count: by the length of each failover that it fell in."""
    return sum(
        failover.latest_ms - failover.earliest_ms
        for failover in failovers
        if failover.earliest_ms <= commit.latest_ms and commit.earliest_ms <= failover.latest_ms
    )


def _byte_ms(row: Row, log: Sequence[Batch], since_ms: Sequence[int]) -> int:
    start, end = _start_ms(row), _end_ms(row)
    return sum(
        len(batch.data) * (end - max(since, start))
        for batch, since in zip(log, since_ms, strict=True)
        if since < end
    )
