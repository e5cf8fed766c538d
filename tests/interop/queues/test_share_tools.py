"""`kafka-console-share-consumer` reads a queue, and `kafka-share-groups` administers it."""

from harness.brokers import Broker
from harness.process import Process
from harness.tools import kafka_script
from harness.wait import wait_for
from queues.workers import create_queue, enqueue
from test_admin_tools import table, tool


def test_kafkas_tools_follow_a_share_group_from_first_read_to_deletion(
    broker: Broker, topic: str, group: str
) -> None:
    def groups(*arguments: str) -> str:
        return tool(broker, "kafka-share-groups", *arguments)

    def describe(what: str) -> str:
        return groups("--describe", f"--group={group}", what)

    def lags() -> list[tuple[str, str]]:
        return [(it["TOPIC"], it["LAG"]) for it in table(describe("--offsets"))]

    consumer = kafka_script(
        "kafka-console-share-consumer",
        f"--bootstrap-server={broker.address}",
        f"--topic={topic}",
        f"--group={group}",
        "--command-property=client.id=console",
    )
    create_queue(broker, topic, group, "abc")
    with Process(consumer) as process:
        assert wait_for("three records", process.lines, lambda it: len(it) >= 3) == [*"abc"]
        assert groups("--list").split() == [group]
        [member] = table(describe("--members"))
        assert (member["CLIENT-ID"], member["ASSIGNMENT"]) == ("console", f"{topic}:0")
        assert describe("--state").split()[-2:] == ["Stable", "1"]
        process.stop()

    enqueue(broker, topic, "de")
    wait_for("a lag of two", lags, lambda rows: rows == [(topic, "2")])

    groups("--reset-offsets", f"--group={group}", f"--topic={topic}", "--to-earliest", "--execute")
    with Process(consumer) as process:
        assert wait_for("five records", process.lines, lambda it: len(it) >= 5) == [*"abcde"]
        process.stop()

    deleted = groups("--delete-offsets", f"--group={group}", f"--topic={topic}")
    assert deleted.split()[-2:] == [topic, "Successful"]
    assert "has no offset information" in describe("--offsets")

    assert "was successful" in groups("--delete", f"--group={group}")
    assert groups("--list").split() == []
