"""Fills a queue, works on it with `KafkaShareConsumer`, and looks at what is left.

With explicit acknowledgement, a record's value tells `JavaWorker` what to do at each attempt, as in
`release,accept`. The last step repeats. `stall:MS` accepts after that long, and `renew:MS` also
renews the lock meanwhile. With implicit acknowledgement it accepts everything.
"""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from harness.brokers import Broker, Tierlog
from harness.process import Process
from harness.reader import read_topic
from harness.tools import java
from harness.wait import wait_for
from harness.writer import Outgoing, now_ms, write_topic

EXPLICIT = "share.acknowledgement.mode=explicit"


class Handling(NamedTuple):
    """What a worker answered to a record, and what `commitSync` said: `ok` or an exception."""

    offset: int
    attempt: int
    answer: str
    outcome: str = "ok"


class JavaWorker(Process):
    def __init__(self, broker: Broker, topic: str, group: str, *settings: str) -> None:
        super().__init__(java("JavaWorker", broker.address, topic, group, *settings))

    def polls(self) -> list[list[Handling]]:
        polls: dict[str, list[Handling]] = {}
        for poll, offset, attempt, answer, outcome in map(str.split, self.lines()):
            polls.setdefault(poll, []).append(Handling(int(offset), int(attempt), answer, outcome))
        return list(polls.values())

    def until(self, last: Handling) -> list[Handling]:
        """All that was handled, in order, once `last` is among it."""
        return wait_for(
            str(last),
            lambda: [handling for poll in self.polls() for handling in poll],
            lambda handled: last in handled,
        )


class Letter(NamedTuple):
    value: str
    headers: dict[str, str]

    @property
    def offset(self) -> int:
        return int(self.headers["__dlq.errors.offset"])

    @property
    def attempts(self) -> int:
        return int(self.headers["__dlq.errors.delivery.count"])


def enqueue(broker: Broker, topic: str, values: Iterable[str]) -> None:
    write_topic(broker, topic, [Outgoing(0, now_ms(), value.encode()) for value in values])


def create_queue(broker: Broker, topic: str, group: str, values: Iterable[str]) -> None:
    """A topic of one partition, which the group reads from its start."""
    broker.admin.create_topic(topic)
    broker.admin.configure_group(group, "share.auto.offset.reset", "earliest")
    enqueue(broker, topic, values)


def drained(broker: Tierlog, group: str) -> dict[str, Any]:
    """What `tierlog queue describe` says, once every record is finished."""
    queue: dict[str, Any] = wait_for(
        f"{group} to drain",
        lambda: json.loads(broker.command("queue", "describe", group, "--format=json")),
        lambda it: (
            it["depth"] == it["in_flight"] == it["dead_letters_due"] == 0
            and [row["start_offset"] for row in it["partitions"]]
            == [*broker.admin.end_offsets(it["topics"][0]).values()]
        ),
    )
    return queue


def letters(broker: Broker, topic: str) -> list[Letter]:
    def text(data: str | bytes | None) -> str:
        assert isinstance(data, bytes)
        return data.decode()

    return [
        Letter(
            text(it.value()), {key: text(value) for key, value in dict(it.headers() or ()).items()}
        )
        for it in read_topic(broker, topic)
    ]
