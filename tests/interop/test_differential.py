"""Runs the Rust test in `tests/differential`, which needs an Apache Kafka to compare with."""

import os
import subprocess
from pathlib import Path

import pytest

from harness.brokers import Kafka
from harness.tools import tierlog

pytestmark = pytest.mark.tierlog_only

# With one partition for each coordinator, one answer shows that all of it has loaded. Assignments
# are made at once, so that no answer depends on timing.
SETTINGS = (
    "group.consumer.assignment.interval.ms=0",
    "group.consumer.assignor.offload.enable=false",
    "group.initial.rebalance.delay.ms=0",
    "offsets.topic.num.partitions=1",
    "transaction.state.log.num.partitions=1",
)

# The optimising compiler costs more than it saves in so short a life.
QUICK_JVM = {"JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1"}


class DisposableKafka(Kafka):
    """Killed at the end, since a clean stop would sync a thousand partitions."""

    def _stop(self) -> None:
        self._process.close()


def test_tierlog_answers_as_kafka_does(tmp_path: Path) -> None:
    test = ["cargo", "test", "--workspace", "--test=differential", "--", "--nocapture"]
    with DisposableKafka(tmp_path, SETTINGS, QUICK_JVM) as kafka:
        brokers = {"TIERLOG_BIN": str(tierlog()), "TIERLOG_TEST_BROKER": kafka.address}
        result = subprocess.run(
            test, env=os.environ | brokers, stdout=subprocess.PIPE, text=True, check=False
        )
    print(result.stdout)
    assert result.returncode == 0
    assert "answers from each broker" in result.stdout
