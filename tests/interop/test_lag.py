"""What `tierlog group` says of real consumers: rates, the time to drain, and losses."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import cycle, islice, repeat
from pathlib import Path
from threading import Event, Thread
from typing import Any

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from harness.brokers import Tierlog
from harness.wait import wait_for

pytestmark = pytest.mark.tierlog_only

TICK_SECONDS = 0.02
COMMIT_SECONDS = 0.1


@contextmanager
def paced(per_second: int, work: Callable[[int], int]) -> Iterator[None]:
    """Offers `work` its due on a thread, which says how much it took. The clock sets the pace, so
    a busy machine does not; but nothing is saved up before the first record."""
    stop = Event()

    def keep_pace() -> None:
        began, done = time.monotonic(), 0
        while not stop.wait(TICK_SECONDS):
            done += work(max(1, int((time.monotonic() - began) * per_second) - done))
            if done == 0:
                began = time.monotonic()

    thread = Thread(target=keep_pace)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@contextmanager
def member(broker: Tierlog, per_second: int) -> Iterator[None]:
    consumer = Consumer(
        {
            "bootstrap.servers": broker.address,
            "group.id": "g",
            "auto.offset.reset": "earliest",
            "auto.commit.interval.ms": int(COMMIT_SECONDS * 1000),
            "heartbeat.interval.ms": 250,
            "fetch.wait.max.ms": 50,
        }
    )
    consumer.subscribe(["t"])
    with paced(per_second, lambda due: len(consumer.consume(due, timeout=TICK_SECONDS))):
        yield
    consumer.close()


def write(producer: Producer, count: int, partitions: Iterator[int]) -> int:
    for partition in islice(partitions, count):
        producer.produce("t", b"x", partition=partition)
    producer.poll(0)
    return count


def standing(broker: Tierlog) -> dict[str, Any]:
    groups: list[dict[str, Any]] = json.loads(broker.command("group", "list", "--format=json"))
    return groups[0] if groups else {"trend": None}


def test_a_backlog_grows_as_it_is_said_to_and_drains_when_it_is_said_to(tmp_path: Path) -> None:
    flags = ["--set=group.lag.window.ms=24s", "--set=group.initial.rebalance.delay.ms=0"]
    with Tierlog(tmp_path, flags) as broker, ExitStack() as running:
        broker.command("topic", "create", "t", "--partitions=12")
        producer = Producer({"bootstrap.servers": broker.address})
        running.callback(producer.close)
        partitions = cycle(range(12))
        running.enter_context(paced(4000, lambda due: write(producer, due, partitions)))
        for _ in range(3):
            running.enter_context(member(broker, 1000))
        behind = wait_for(
            "a backlog", lambda: standing(broker), lambda it: it.get("lag", 0) > 36_000
        )
        print(broker.command("group", "list"))
        assert (behind["trend"], behind["drain_ms"]) == ("falling_behind", None)
        assert behind["growth_per_second"] == pytest.approx(1000, rel=0.15)
        assert "never" in broker.command("group", "list")

        for _ in range(3):
            running.enter_context(member(broker, 1000))
        wait_for("six members", lambda: standing(broker)["member_count"] == 6)
        forecast = wait_for(
            "a forecast",
            lambda: standing(broker),
            lambda it: it["trend"] == "draining" and it["lag"] < 24_000,
        )
        made = time.monotonic()
        # What arrives between two commits always waits.
        wait_for("the end", lambda: standing(broker)["lag"] < 4000 * COMMIT_SECONDS)
        took = time.monotonic() - made
        print(f"forecast {forecast['drain_ms'] / 1000:.1f} s, took {took:.1f} s")
        assert forecast["drain_ms"] / 1000 == pytest.approx(took, rel=0.2)


def test_a_consumer_that_is_overtaken_and_jumps_is_audited_with_what_it_missed(
    tmp_path: Path,
) -> None:
    with Tierlog(tmp_path, ["--set=group.initial.rebalance.delay.ms=0"]) as broker:
        broker.command("topic", "create", "t")
        producer = Producer({"bootstrap.servers": broker.address})
        consumer = Consumer({"bootstrap.servers": broker.address, "group.id": "g"})
        broker.command("group", "seek", "g", "--topic=t", "--to=start")
        consumer.subscribe(["t"])
        write(producer, 5, repeat(0))
        producer.flush()
        assert len(consumer.consume(5, timeout=30)) == 5
        consumer.pause([TopicPartition("t", 0)])

        write(producer, 20, repeat(0))
        producer.flush()
        broker.command("topic", "alter", "t", "--set=retention.ms=1", "--yes")
        wait_for("retention", lambda: broker.admin.start_offsets("t") == {0: 25})
        broker.command("topic", "alter", "t", "--unset=retention.ms")
        write(producer, 7, repeat(0))
        producer.flush()
        consumer.resume([TopicPartition("t", 0)])

        def events() -> list[tuple[str, int, int]]:
            assert consumer.poll(0.1) is None
            found = json.loads(broker.command("audit", "--type=group.records", "--format=json"))
            return [
                (it["type"], it["data"]["start_offset"], it["data"]["end_offset"]) for it in found
            ]

        missed = wait_for("two events", events, lambda it: len(it) == 2)
        consumer.close()
        assert missed == [("group.records_lost", 5, 25), ("group.records_skipped", 25, 32)]
