"""`tierlog bench` runs against Apache Kafka, and finds its way in a cluster of two."""

import json
from collections.abc import Iterator

import pytest

from harness.brokers import Kafka
from harness.loopback import HOST, free_ports
from harness.process import run
from harness.tools import tierlog


@pytest.fixture(scope="module")
def cluster(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Kafka]:
    """The second broker of two, whose controller is the first."""
    port, controller, second_port = free_ports(3)
    topics = ["offsets.topic", "share.coordinator.state.topic", "transaction.state.log"]
    few = [f"{topic}.num.partitions=4" for topic in topics]
    shared = [f"controller.quorum.voters=1@{HOST}:{controller}", *few]
    listeners = f"listeners=PLAINTEXT://{HOST}:{port},CONTROLLER://{HOST}:{controller}"
    follower = ["process.roles=broker", "node.id=2", f"listeners=PLAINTEXT://{HOST}:{second_port}"]
    with (
        Kafka(tmp_path_factory.mktemp("first"), [*shared, listeners]),
        Kafka(tmp_path_factory.mktemp("second"), [*shared, *follower]) as second,
    ):
        second.address = f"{HOST}:{second_port}"
        yield second


@pytest.mark.parametrize(
    ("line", "figure"),
    [
        ("produce --duration=300ms --replicas=2", "records"),
        ("consume --bytes=4MiB --consumers=2", "records"),
        ("consume --bytes=1MiB --codec=lz4", "records"),
        ("consume --bytes=1MiB --codec=zstd", "records"),
        ("latency --duration=300ms --rate=2000", "end_to_end_p99_ms"),
        ("transactions --duration=300ms", "transactions"),
        ("transactions --duration=300ms --classic", "transactions"),
        ("commits --duration=300ms", "commits"),
        ("queue --duration=300ms --bytes=8MiB --partitions=1", "records"),
    ],
)
def test_a_run_passes_its_own_checks(cluster: Kafka, line: str, figure: str) -> None:
    flags = ["--connections=3", "--format=json", "--bootstrap", cluster.address]
    flags += [] if "--partitions" in line else ["--partitions=4"]
    assert json.loads(run([tierlog(), "bench", *line.split(), *flags]))[figure] > 0
