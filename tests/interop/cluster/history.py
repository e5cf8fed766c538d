"""What clients wrote and read, and the rules that it must obey."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple


class Partition(NamedTuple):
    topic: str
    number: int

    def __str__(self) -> str:
        return f"{self.topic}-{self.number}"


class Outcome(Enum):
    COMMITTED = auto()
    ABORTED = auto()
    UNKNOWN = auto()


@dataclass(eq=False)
class Transaction:
    name: str
    outcome: Outcome = Outcome.UNKNOWN


@dataclass
class Write:
    """One record. Its name is its key, and `sequence` is its place among its writer's."""

    writer: str
    sequence: int
    partition: Partition
    sent_ms: int
    transaction: Transaction | None = None
    acknowledged_ms: int | None = None
    offset: int | None = None

    @property
    def name(self) -> str:
        return f"{self.writer}/{self.sequence}"


class Record(NamedTuple):
    offset: int
    name: str


Logs = Mapping[Partition, Sequence[Record]]


@dataclass
class Reading:
    """What a consumer got between one assignment and the next."""

    reader: str
    committed_only: bool
    logs: dict[Partition, list[Record]] = field(default_factory=lambda: defaultdict(list))


@dataclass
class History:
    """Clients add to it from their threads. It is judged once they have all stopped."""

    writes: dict[str, Write] = field(default_factory=dict)
    readings: list[Reading] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    """What a client was told that it should never be."""

    def violations(self, everything: Logs, committed: Logs) -> Iterator[str]:
        """Holds the history against the final logs, as read with each isolation level."""
        yield from self.errors
        yield from self._strays(everything)
        yield from self._losses(everything, committed)
        yield from self._broken_transactions(committed)
        for reading in self.readings:
            yield from _misreadings(reading, committed if reading.committed_only else everything)

    def _strays(self, everything: Logs) -> Iterator[str]:
        for partition, log in everything.items():
            latest: dict[str, int] = {}
            for offset, name in log:
                write = self.writes.get(name)
                if write is None or write.partition != partition:
                    yield f"phantom: {name} is at {partition}@{offset}"
                elif write.sequence <= latest.get(write.writer, -1):
                    yield f"duplicated or reordered: {name} at {partition}@{offset}"
                else:
                    latest[write.writer] = write.sequence

    def _losses(self, everything: Logs, committed: Logs) -> Iterator[str]:
        offsets = {name: offset for log in everything.values() for offset, name in log}
        visible = _names(committed)
        for name, write in self.writes.items():
            if write.acknowledged_ms is None:
                continue
            if name not in offsets:
                yield f"lost: {name}, acknowledged at {write.partition}@{write.offset}"
            elif write.offset not in (None, offsets[name]):
                yield f"moved: {name} from {write.partition}@{write.offset} to {offsets[name]}"
            elif write.transaction is None and name not in visible:
                yield f"hidden: {name} at {write.partition}@{write.offset}"

    def _broken_transactions(self, committed: Logs) -> Iterator[str]:
        visible = _names(committed)
        sizes = Counter(write.transaction for write in self.writes.values())
        shown = Counter(write.transaction for name, write in self.writes.items() if name in visible)
        for transaction, size in sizes.items():
            if transaction is None:
                continue
            allowed = {Outcome.COMMITTED: {size}, Outcome.ABORTED: {0}, Outcome.UNKNOWN: {0, size}}
            if shown[transaction] not in allowed[transaction.outcome]:
                yield f"not atomic: {shown[transaction]} of {size} records show of {transaction}"


def _names(logs: Logs) -> set[str]:
    return {record.name for log in logs.values() for record in log}


def _misreadings(reading: Reading, final: Logs) -> Iterator[str]:
    """A reading must be a stretch of the final log, with nothing added, changed or skipped."""
    for partition, seen in reading.logs.items():
        rest = (record for record in final[partition] if record.offset >= seen[0].offset)
        for record in seen:
            if record != (expected := next(rest, None)):
                yield f"misread: {reading.reader} got {record} of {partition}, not {expected}"
                break
