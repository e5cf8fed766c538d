"""What the workers of a queue saw, and whether a correct broker could have shown them that.

Times are nanoseconds of `CLOCK_MONOTONIC`, which all processes share.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self


class Event(NamedTuple):
    """A worker's line: `delivered`, `accepting` before it sends an accept, or `confirmed` after."""

    kind: str
    offset: int
    attempt: int
    # When the poll for the record began. The broker handed it over no earlier.
    asked: int
    at: int

    @classmethod
    def parse(cls, line: str) -> Self:
        kind, *numbers = line.split()
        return cls(kind, *map(int, numbers))


class Outage(NamedTuple):
    """From before the broker's kill until after its restart."""

    began: int
    ended: int


@dataclass
class History:
    """A run that ended with an empty queue, which dropped and missed nothing."""

    values: Sequence[str]
    attempts: int
    lock_ms: int
    events: Sequence[Event]
    outages: Sequence[Outage]
    # The delivery count in the dead letter of each offset that has one.
    letters: dict[int, int]

    def violations(self) -> list[str]:
        by_offset = defaultdict(list)
        for event in self.events:
            by_offset[event.offset].append(event)
        return [
            f"{violation}: offset {offset} ({value}), {by_offset[offset]}"
            for offset, value in enumerate(self.values)
            for violation in self._judge(value, by_offset[offset], self.letters.get(offset))
        ]

    def _judge(self, value: str, events: list[Event], letter: int | None) -> Iterator[str]:
        delivered, accepting, confirmed = (
            [it for it in events if it.kind == kind]
            for kind in ("delivered", "accepting", "confirmed")
        )
        # An accept that was sent may have counted, though a kill kept the answer from its worker.
        if letter is None and not accepting:
            yield "lost"
        if letter is not None and confirmed:
            yield "accepted and dead-lettered"
        if letter is not None and letter < self.attempts and value != "reject":
            yield "given up early"
        if any(it.attempt > self.attempts for it in delivered):
            yield "too many attempts"
        # As in Kafka, an accept after its lock has ended succeeds if the record is finished.
        if sum(it.at - it.asked < self.lock_ms * 1_000_000 for it in confirmed) > 1:
            yield "accepted twice"
        if any(self._follows(delivery, accept) for delivery in delivered for accept in confirmed):
            yield "delivered after its accept"

    def _follows(self, delivery: Event, accept: Event) -> bool:
        """Whether the broker handed the record over after it had confirmed the accept."""
        if delivery.at < accept.at:
            return False
        if delivery.asked > accept.at:
            return True
        # The poll spans the accept, so a slow worker may have noted an earlier delivery late. That
        # has a lower count, unless a broker that has since been killed made it.
        killed = any(delivery.asked < it.ended and it.began < accept.at for it in self.outages)
        return delivery.attempt >= accept.attempt and not killed
