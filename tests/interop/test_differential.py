"""Runs the Rust tests in `tests/differential`, which need an Apache Kafka to compare with."""

import os
import subprocess
from pathlib import Path

import pytest

from harness.brokers import Kafka
from harness.loopback import HOST, free_ports
from harness.tools import tierlog

pytestmark = pytest.mark.tierlog_only

# With one partition for each coordinator, one answer shows that all of it has loaded. Assignments
# are made at once, so that no answer depends on timing.
SETTINGS = (
    "group.consumer.assignment.interval.ms=0",
    "group.consumer.assignor.offload.enable=false",
    "group.initial.rebalance.delay.ms=0",
    "group.share.assignment.interval.ms=0",
    "group.share.assignor.offload.enable=false",
    "offsets.topic.num.partitions=1",
    "share.coordinator.state.topic.num.partitions=1",
    "transaction.state.log.num.partitions=1",
)

# The optimising compiler costs more than it saves in so short a life.
QUICK_JVM = {"JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1"}


class DisposableKafka(Kafka):
    """Killed at the end, since a clean stop would sync a thousand partitions."""

    def _stop(self) -> None:
        self._process.close()


def compare(kafka: str, *selection: str) -> None:
    test = ["cargo", "test", "--workspace", "--test=differential", "--", "--nocapture", *selection]
    brokers = {"TIERLOG_BIN": str(tierlog()), "TIERLOG_TEST_BROKER": kafka}
    result = subprocess.run(
        test, env=os.environ | brokers, stdout=subprocess.PIPE, text=True, check=False
    )
    print(result.stdout)
    assert result.returncode == 0
    assert "answers from each broker" in result.stdout


def test_tierlog_answers_as_kafka_does(tmp_path: Path) -> None:
    with DisposableKafka(tmp_path, SETTINGS, QUICK_JVM) as kafka:
        compare(kafka.address, "--skip=secured::")


def test_tierlog_authorises_as_kafka_does(tmp_path: Path) -> None:
    plaintext, sasl, controller = (f"{HOST}:{port}" for port in free_ports(3))
    modules = "org.apache.kafka.common.security"
    admin = (
        f'{modules}.plain.PlainLoginModule required username="admin" password="correct-horse" '
        'user_admin="correct-horse";'
    )
    scram = f"{modules}.scram.ScramLoginModule required;"
    secured = (
        f"listeners=PLAINTEXT://{plaintext},SASL://{sasl},CONTROLLER://{controller}",
        f"controller.quorum.voters=1@{controller}",
        "listener.security.protocol.map="
        "PLAINTEXT:PLAINTEXT,SASL:SASL_PLAINTEXT,CONTROLLER:SASL_PLAINTEXT",
        "inter.broker.listener.name=SASL",
        "sasl.mechanism.inter.broker.protocol=PLAIN",
        "sasl.mechanism.controller.protocol=PLAIN",
        "sasl.enabled.mechanisms=PLAIN",
        "listener.name.sasl.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256",
        f"listener.name.controller.plain.sasl.jaas.config={admin}",
        f"listener.name.sasl.plain.sasl.jaas.config={admin}",
        f"listener.name.sasl.scram-sha-256.sasl.jaas.config={scram}",
        "connection.failed.authentication.delay.ms=0",
        "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users=User:admin",
    )
    with DisposableKafka(tmp_path, (*SETTINGS, *secured), QUICK_JVM):
        compare(f"{plaintext},{sasl}", "secured::")
