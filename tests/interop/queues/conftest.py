"""A broker that allows short locks, and tells workers of their partitions soon."""

from collections.abc import Iterator

import pytest

from harness.brokers import Broker, Kafka, Tierlog

SETTINGS = [
    "group.share.min.record.lock.duration.ms=1000",
    "group.share.min.heartbeat.interval.ms=500",
    "group.share.heartbeat.interval.ms=500",
]


@pytest.fixture(scope="module")
def broker(
    pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Broker]:
    folder = tmp_path_factory.mktemp("broker")
    with (
        Kafka(folder, SETTINGS)
        if pytestconfig.getoption("broker") == "kafka"
        else Tierlog(folder, [f"--set={setting}" for setting in SETTINGS])
    ) as broker:
        yield broker
