"""Twenty workers share one partition while they and the broker are killed."""

import signal
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from random import Random

import pytest

from harness.brokers import Tierlog
from harness.process import Process
from harness.tools import installed
from harness.wait import wait_for
from queues.history import Event, History, Outage
from queues.workers import drained, enqueue, letters

pytestmark = pytest.mark.tierlog_only

WORKERS, WORKER_KILLS, BROKER_KILLS = 20, 40, 4
LOCK_MS, ATTEMPTS = 1000, 5
# A worker always releases or rejects the poisons, and outstays its first lock on a `stall`.
RECORDS = {"accept": 2920, "stall": 20, "release": 30, "reject": 30}


class Crew(ExitStack):
    """The workers, each a process of franz-go."""

    def __init__(self, broker: Tierlog, topic: str, group: str) -> None:
        super().__init__()
        self._command = [
            str(installed("franz-go-worker")),
            broker.address,
            topic,
            group,
            str(LOCK_MS),
        ]
        self._living: list[Process] = []
        self._all: list[Process] = []

    def fill(self) -> None:
        while len(self._living) < WORKERS:
            self._living.append(self.enter_context(Process(self._command)))
            self._all.append(self._living[-1])

    def kill(self, index: int) -> None:
        self._living.pop(index).stop(signal.SIGKILL)

    def await_accepts(self, count: int) -> None:
        wait_for(
            f"{count} accepts",
            lambda: sum(worker.output().count("accepting") for worker in self._all),
            lambda sent: sent >= count,
        )

    def dismiss(self) -> list[list[Event]]:
        """Ends the workers, and returns what each that ever ran has noted."""
        while self._living:
            self.kill(0)
        return [[Event.parse(line) for line in worker.lines()] for worker in self._all]


def test_every_record_is_accepted_for_good_or_dead_lettered(
    broker: Tierlog, topic: str, group: str, seed: int, report: Callable[[str], None]
) -> None:
    random, dead_letters = Random(seed), f"dlq.{topic}"
    values = list(Counter(RECORDS).elements())
    random.shuffle(values)
    victims = [None] * BROKER_KILLS + random.choices(range(WORKERS), k=WORKER_KILLS)
    random.shuffle(victims)
    # A moment is a number of accepts, so that the kills fall amid the work on any machine.
    moments = sorted(random.sample(range(1, len(values) * 3 // 4), len(victims)))

    broker.admin.create_topic(topic)
    enqueue(broker, topic, values)
    policy = (f"--dead-letters={dead_letters}", f"--attempts={ATTEMPTS}", f"--lock={LOCK_MS}")
    broker.command("queue", "alter", group, "--start=earliest", *policy)

    outages = []
    with Crew(broker, topic, group) as crew:
        crew.fill()
        for moment, victim in zip(moments, victims, strict=True):
            crew.await_accepts(moment)
            if victim is None:
                began = time.monotonic_ns()
                broker.crash_and_restart()
                outages.append(Outage(began, time.monotonic_ns()))
            else:
                crew.kill(victim)
                crew.fill()
        queue = drained(broker, group)
        journals = crew.dismiss()

    events = [event for journal in journals for event in journal]
    written = letters(broker, dead_letters)
    given_up = {letter.offset: letter.attempts for letter in written}
    deliveries = Counter(it.offset for it in events if it.kind == "delivered")
    redeliveries = deliveries.total() - len(deliveries)
    confirmed = {it.offset for it in events if it.kind == "confirmed"}
    in_doubt = len(values) - len(confirmed | given_up.keys())
    interrupted = sum(journal[-1].kind == "delivered" for journal in journals if journal)
    report(
        f"seed {seed}: {len(values)} records, {len(confirmed)} confirmed, {in_doubt} accepted "
        f"without an answer, {len(given_up)} dead-lettered in {len(written)} letters; "
        f"{redeliveries} redeliveries; {len(outages)} kills of the broker, and "
        f"{len(journals) - WORKERS} of workers, {interrupted} of which held records"
    )

    assert (queue["dropped"], queue["missed"], queue["trouble"]) == (0, 0, None)
    assert History(values, ATTEMPTS, LOCK_MS, events, outages, given_up).violations() == []
    assert all(letter.value == values[letter.offset] for letter in written)
    assert queue["dead_letters"] >= len(given_up) >= RECORDS["release"] + RECORDS["reject"]

    # The run was a test: the kills hit work, work went on after them, and most is vouched for.
    assert interrupted > 0
    assert sum(map(bool, journals)) >= WORKERS
    assert any(values[offset] == "accept" and count > 1 for offset, count in deliveries.items())
    assert any(it.kind == "confirmed" and it.at > outages[-1].ended for it in events)
    assert len(confirmed) > len(values) * 0.8
