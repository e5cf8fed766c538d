"""Kafka's `KafkaShareConsumer` acknowledges in each way, and acquires in each mode."""

import pytest

from harness.brokers import Broker
from harness.wait import wait_for
from queues.workers import EXPLICIT, Handling, JavaWorker, create_queue, enqueue

LOCK_MS = 3000


def test_only_a_released_record_comes_back(broker: Broker, topic: str, group: str) -> None:
    create_queue(broker, topic, group, ["accept", "release,release,accept", "reject"])
    with JavaWorker(broker, topic, group, EXPLICIT) as worker:
        assert sorted(worker.until(Handling(1, 3, "accept"))) == [
            Handling(0, 1, "accept"),
            Handling(1, 1, "release"),
            Handling(1, 2, "release"),
            Handling(1, 3, "accept"),
            Handling(2, 1, "reject"),
        ]

    # A restart frees every lock, so whatever is not finished would come before the new record.
    broker.restart()
    enqueue(broker, topic, ["accept"])
    with JavaWorker(broker, topic, group) as successor:
        assert successor.until(Handling(3, 1, "accept")) == [Handling(3, 1, "accept")]


@pytest.mark.parametrize(("mode", "most"), [("batch_optimized", 10), ("record_limit", 3)])
def test_implicit_acknowledgement_splits_a_batch_only_at_a_record_limit(
    broker: Broker, topic: str, group: str, mode: str, most: int
) -> None:
    create_queue(broker, topic, group, ["accept"] * 10)
    settings = (f"share.acquire.mode={mode}", "max.poll.records=3")
    with JavaWorker(broker, topic, group, *settings) as worker:
        handled = worker.until(Handling(9, 1, "accept"))
        assert handled == [Handling(offset, 1, "accept") for offset in range(10)]
        assert max(map(len, worker.polls())) == most


def test_a_lock_lapses_unless_it_is_renewed(broker: Broker, topic: str, group: str) -> None:
    too_long = LOCK_MS + 1000
    broker.admin.configure_group(group, "share.record.lock.duration.ms", str(LOCK_MS))
    create_queue(broker, topic, group, [f"renew:{too_long}"])
    with JavaWorker(broker, topic, group, EXPLICIT) as worker:
        *renewals, _ = worker.until(Handling(0, 1, "accept"))
        assert set(renewals) == {Handling(0, 1, "renew")}

        enqueue(broker, topic, [f"stall:{too_long},accept"])
        # The late accept may succeed, if the client has by then fetched the record again.
        again = wait_for(
            "a second attempt", lambda: worker.polls()[len(renewals) + 1 :], lambda it: len(it) > 1
        )
        assert [(it.offset, it.attempt) for [it] in again] == [(1, 1), (1, 2)]
