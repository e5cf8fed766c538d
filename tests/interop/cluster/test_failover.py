"""Clients with their default settings outlast a leader's death and a rolling restart."""

from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

import pytest

from cluster.history import History, Partition
from cluster.load import Snapshot, Writer
from cluster.workload import Workload
from harness.admin import Admin
from harness.cluster import NODES, Cluster, Member, local_cluster
from harness.wait import wait_for
from harness.writer import now_ms

pytestmark = pytest.mark.tierlog_only

SETTINGS = {
    "default.replication.factor": "3",
    "min.insync.replicas": "2",
    "group.initial.rebalance.delay.ms": "0",
}


@pytest.fixture
def cluster(tmp_path: Path) -> Iterator[Cluster]:
    with local_cluster(tmp_path, SETTINGS) as cluster:
        yield cluster


def await_write(writer: Writer, since_ms: int) -> int:
    """When the first record that was sent after that time was acknowledged."""

    def acknowledgements() -> list[int]:
        writes = list(writer.history.writes.values())
        return [it.acknowledged_ms for it in writes if it.acknowledged_ms and it.sent_ms > since_ms]

    return min(wait_for("a write to be acknowledged", acknowledgements))


def await_successor(admin: Admin, leader: Member) -> None:
    successors = set(NODES) - {leader.node}
    wait_for("a new leader", lambda: admin.placement("orders").leader in successors)


def test_writes_resume_after_the_leader_is_killed(
    cluster: Cluster, long: bool, report: Callable[[str], None]
) -> None:
    cluster.admin.create_topic("orders")
    history, partitions = History(), [Partition("orders", 0)]
    settings = {"bootstrap.servers": cluster.address}
    writer = Writer("writer", history, partitions, settings)
    elections_ms, gaps_ms = [], []

    with writer.running():
        for _ in range(10 if long else 1):
            await_write(writer, now_ms())
            leader = cluster.leader("orders")
            witness = cluster.others(leader)[0].admin
            killed_ms = now_ms()
            leader.kill()
            dead_ms = now_ms()
            await_successor(witness, leader)
            elections_ms.append(now_ms() - killed_ms)
            gaps_ms.append(await_write(writer, dead_ms) - killed_ms)
            leader.launch()
            cluster.await_health()

    report(f"Metadata named a new leader after {elections_ms} ms")
    report(f"Writes resumed after {gaps_ms} ms: median {median(gaps_ms):.0f}, most {max(gaps_ms)}")
    final = Snapshot("final", history, partitions, settings).take()
    assert list(history.violations(final, final)) == []


def test_a_rolling_restart_fails_no_request(cluster: Cluster) -> None:
    cluster.admin.create_topic("orders", 3)
    workload = Workload(cluster, [Partition("orders", number) for number in range(3)])

    with workload.running():
        for member in cluster.members:
            member.restart()
            cluster.await_health()
            workload.await_progress()

    assert list(workload.violations()) == []
    assert [writer.forced_aborts for writer in workload.transactional] == [0, 0]
