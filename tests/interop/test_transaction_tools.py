"""Kafka's tools show transactions, read their records and abort a stuck one."""

import shutil
import time
from pathlib import Path

import pytest
from confluent_kafka import Producer

from harness.brokers import Broker, Tierlog
from harness.process import Process
from harness.tools import kafka_script
from harness.wait import PATIENCE_SECONDS, wait_for
from test_admin_tools import table, tool
from test_formats import json_objects


def open_transaction(broker: Broker, topic: str) -> Producer:
    """A producer, named after the topic, that has written an hour-old record and not committed."""
    settings = {"transactional.id": topic, "transaction.timeout.ms": 900_000}
    producer = Producer({"bootstrap.servers": broker.address, **settings})
    producer.init_transactions(PATIENCE_SECONDS)
    producer.begin_transaction()
    producer.produce(topic, b"open", partition=0, timestamp=int(time.time() - 3600) * 1000)
    assert producer.flush(PATIENCE_SECONDS) == 0
    return producer


def transactions(broker: Broker, *arguments: str) -> list[dict[str, str]]:
    return table(tool(broker, "kafka-transactions", *arguments))


def test_kafka_transactions_finds_and_aborts_a_transaction(broker: Broker, topic: str) -> None:
    broker.admin.create_topic(topic)
    open_transaction(broker, topic)
    partition = (f"--topic={topic}", "--partition=0")

    [listed] = transactions(broker, "list", f"--transactional-id-pattern={topic}")
    assert (listed["TransactionalId"], listed["TransactionState"]) == (topic, "Ongoing")
    [described] = transactions(broker, "describe", f"--transactional-id={topic}")
    assert described["TopicPartitions"] == f"{topic}-0"
    [producer] = transactions(broker, "describe-producers", *partition)
    assert producer["ProducerId"] == listed["ProducerId"]
    assert producer["CurrentTransactionStartOffset"] == "0"
    # Its record is old enough to be suspected, and the coordinator vouches for it.
    assert transactions(broker, "find-hanging", "--broker-id=1") == []

    tool(broker, "kafka-transactions", "abort", *partition, "--start-offset=0")
    [producer] = transactions(broker, "describe-producers", *partition)
    assert producer["CurrentTransactionStartOffset"] == "None"


@pytest.mark.tierlog_only
def test_kafka_transactions_reports_a_hanging_transaction(topic: str, tmp_path: Path) -> None:
    # No request can make one, so a partition is put beside a coordinator that is older than it.
    data, older, flags = tmp_path / "data", tmp_path / "older", ["--set=journal.bytes=8MiB"]
    with Tierlog(data, flags) as broker:
        broker.admin.create_topic(topic)
    shutil.copytree(data, older)
    with Tierlog(data, flags) as broker:
        open_transaction(broker, topic)
        folder = broker.segments(topic, 0)[0].parent
    shutil.copytree(folder, older / folder.relative_to(data), dirs_exist_ok=True)

    with Tierlog(older, flags) as broker:
        [hanging] = transactions(broker, "find-hanging", "--broker-id=1")
        assert (hanging["Topic"], hanging["StartOffset"]) == (topic, "0")
        partition = (f"--topic={topic}", "--partition=0")
        tool(broker, "kafka-transactions", "abort", *partition, "--start-offset=0")
        assert broker.admin.end_offsets(topic) == {0: 2}


def test_kafkas_formatter_reads_a_terminated_transaction(broker: Broker, topic: str) -> None:
    broker.admin.create_topic(topic)
    open_transaction(broker, topic)
    tool(broker, "kafka-transactions", "forceTerminateTransaction", f"--transactionalId={topic}")
    consumer = kafka_script(
        "kafka-console-consumer",
        f"--bootstrap-server={broker.address}",
        "--topic=__transaction_state",
        "--from-beginning",
        "--formatter=org.apache.kafka.tools.consumer.TransactionLogMessageFormatter",
    )

    with Process(consumer) as process:
        states = wait_for(
            "the formatter to print five states",
            lambda: [
                record["value"]["data"]
                for record in json_objects(process.output())
                if record["key"]["data"]["transactionalId"] == topic
            ],
            lambda states: len(states) == 5,
        )

    statuses = [state["transactionStatus"] for state in states]
    assert statuses == ["Empty", "Ongoing", "PrepareAbort", "CompleteAbort", "Empty"]
    assert states[1]["transactionPartitions"] == [{"topic": topic, "partitionIds": [0]}]


def test_kafka_features_describes_the_protocols(broker: Broker) -> None:
    lines = map(str.split, tool(broker, "kafka-features", "describe").splitlines())
    levels = {words[1]: words[words.index("FinalizedVersionLevel:") + 1] for words in lines}
    assert (levels["group.version"], levels["transaction.version"]) == ("1", "2")
    assert levels["share.version"] == "2"
