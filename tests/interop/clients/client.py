"""What the tests ask of a client: commands that produce and consume, and more of a library."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

from harness.process import Command, Process, run
from harness.segments import CODECS
from harness.wait import wait_for


class Record(NamedTuple):
    key: str
    value: str


def records(label: str, count: int = 200) -> list[Record]:
    """Distinct, sorted and compressible even alone, or librdkafka would drop the codec."""
    return [Record(f"{label}-{n:04}", f"value-{n}-" * 40) for n in range(count)]


class Member(Process):
    """A running consumer."""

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
    codecs: tuple[str, ...] = CODECS

    def produce(
        self, address: str, topic: str, sent: Iterable[Record], codec: str = "none"
    ) -> None:
        lines = "".join(f"{key}:{value}\n" for key, value in sent)
        run(self.producer(address, topic, codec), lines)

    def join(self, address: str, topic: str, group: str) -> Member:
        return Member(self.consumer(address, topic, group))


@dataclass(frozen=True, kw_only=True)
class Library(Client):
    """A client that we wrote a program for: `program() COMMAND ADDRESS TOPIC [ARGUMENT]`.

    Its commands are `produce`, `consume`, and one for each method here.
    """

    program: Callable[[], Command]

    @classmethod
    def of(
        cls, name: str, program: Callable[[], Command], codecs: tuple[str, ...] = CODECS
    ) -> Self:
        return cls(
            name,
            producer=lambda *arguments: [*program(), "produce", *arguments],
            consumer=lambda *arguments: [*program(), "consume", *arguments],
            codecs=codecs,
            program=program,
        )

    def follow(self, address: str, topic: str, time_ms: int = 0) -> Member:
        """Prints the committed records of partition 0, from the first at or after the time.

        All but KafkaJS fetch one batch at a time, so they meet answers that hold no record.
        """
        return Member([*self.program(), "follow", address, topic, str(time_ms)])

    def copy(self, address: str, topic: str, group: str) -> Member:
        """Copies each record to `TOPIC-copy` in a transaction that includes the group's offset.

        It commits if the value is `commit` and aborts otherwise, and then prints the record.
        """
        return Member([*self.program(), "copy", address, topic, group])

    def create(self, address: str, topic: str) -> None:
        """Creates 2 partitions, adds a third, and sets `retention.ms` to a day."""
        run([*self.program(), "create", address, topic])

    def describe(self, address: str, topic: str) -> list[str]:
        """`partitions:COUNT`, `retention.ms:VALUE`, and `group:ID` for each of the broker's."""
        return run([*self.program(), "describe", address, topic]).splitlines()

    def delete(self, address: str, topic: str) -> None:
        run([*self.program(), "delete", address, topic])
