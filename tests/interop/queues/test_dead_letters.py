"""A poison record goes to the dead-letter topic, is audited, and comes back when it is redriven."""

import json

import pytest

from harness.brokers import Tierlog
from queues.workers import EXPLICIT, Handling, JavaWorker, Letter, drained, enqueue, letters

pytestmark = pytest.mark.tierlog_only

RECORDS, POISON, ATTEMPTS = 20, 2, 3
DEAD_LETTERS = "dlq.jobs"


def test_a_poison_record_is_set_aside_and_redriven(broker: Tierlog) -> None:
    topic, group = "jobs", "workers"
    broker.admin.create_topic(topic)
    enqueue(broker, topic, ["release" if it == POISON else "accept" for it in range(RECORDS)])
    policy = (f"--dead-letters={DEAD_LETTERS}", f"--attempts={ATTEMPTS}", "--start=earliest")
    broker.command("queue", "alter", group, *policy)

    with JavaWorker(broker, topic, group, EXPLICIT) as worker:
        worker.until(Handling(POISON, ATTEMPTS, "release"))
        assert drained(broker, group)["dead_letters"] == 1
        # The others are all done before the poison's second attempt.
        assert worker.until(Handling(RECORDS - 1, 1, "accept")) == [
            *(Handling(it, 1, "release" if it == POISON else "accept") for it in range(RECORDS)),
            *(Handling(POISON, attempt, "release") for attempt in range(2, ATTEMPTS + 1)),
        ]

    headers = {
        "__dlq.errors.topic": topic,
        "__dlq.errors.partition": "0",
        "__dlq.errors.offset": str(POISON),
        "__dlq.errors.group": group,
        "__dlq.errors.delivery.count": str(ATTEMPTS),
        "__dlq.errors.message": "Offset delivery count exceeded the threshold.",
    }
    assert letters(broker, DEAD_LETTERS) == [Letter("release", headers)]

    audit = broker.command("audit", "--type=queue.dead_lettered", "--format=json")
    [event] = json.loads(audit)
    assert (event["data"]["group"], event["data"]["exhausted"]) == (group, [POISON])

    redriven = json.loads(broker.command("queue", "redrive", group, "--format=json"))
    assert (redriven["revived"], redriven["republished"], redriven["lost"]) == (1, 0, 0)
    with JavaWorker(broker, topic, group) as mended:
        assert mended.until(Handling(POISON, 1, "accept")) == [Handling(POISON, 1, "accept")]
        assert drained(broker, group)["dead_letters"] == 0
    assert broker.admin.end_offsets(topic) == {0: RECORDS}
