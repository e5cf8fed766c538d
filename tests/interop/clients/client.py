"""What the tests ask of a client: a command that produces and a command that consumes."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from harness.process import Command, Process, run
from harness.wait import wait_for


class Record(NamedTuple):
    key: str
    value: str


def records(label: str, count: int = 200) -> list[Record]:
    """Distinct, sorted and compressible even alone, or librdkafka would drop the codec."""
    return [Record(f"{label}-{n:04}", f"value-{n}-" * 40) for n in range(count)]


class Member(Process):
    """A running member of a consumer group."""

    def received(self) -> list[Record]:
        return [Record(*line.split(":")) for line in self.lines()]

    def await_records(self, count: int) -> list[Record]:
        """All that it has received, once that is at least `count` records."""
        wait_for(f"{count} records", lambda: len(self.lines()), lambda seen: seen >= count)
        return self.received()


@dataclass(frozen=True)
class Client:
    """Both commands speak in `key:value` lines, and leave the client's defaults alone.

    `producer(address, topic, codec)` sends its stdin and fails unless all of it was acknowledged.
    `consumer(address, topic, group)` prints records, from the earliest offset if the group has
    committed none. On SIGTERM it commits and leaves the group.
    """

    name: str
    producer: Callable[[str, str, str], Command]
    consumer: Callable[[str, str, str], Command]

    def produce(
        self, address: str, topic: str, sent: Iterable[Record], codec: str = "none"
    ) -> None:
        lines = "".join(f"{key}:{value}\n" for key, value in sent)
        run(self.producer(address, topic, codec), lines)

    def join(self, address: str, topic: str, group: str) -> Member:
        return Member(self.consumer(address, topic, group))
