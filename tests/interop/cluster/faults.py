"""The faults of the fault run. Each is mended before it returns."""

import logging
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from random import Random

from cluster.batches import Batch
from cluster.history import Partition
from cluster.replicas import copies, differences, on_disk
from harness.cluster import Cluster, Member
from harness.etcd import Etcd
from harness.network import Host, Network, Route, both_ways
from harness.wait import wait_for

LEASE_SECONDS = 2
# From well within a lease to well beyond it.
FAULT_SECONDS = (0.5, 2 * LEASE_SECONDS)
TAIL_ATTEMPTS = 3
TRUNCATION_SECONDS = 15

log = logging.getLogger(__name__)


class DivergenceError(Exception):
    """Replicas hold different records at an offset, and have had time to agree."""


@dataclass
class Faults:
    """The seed decides each victim and each duration, but not what the cluster does meanwhile."""

    random: Random
    cluster: Cluster
    network: Network
    etcd: Etcd
    bucket_host: Host
    kept: Sequence[Partition]
    """Partitions that stay on disk, so that a difference between replicas does too."""

    def kill_one(self) -> None:
        self._kill([self._victim()])

    def kill_all(self) -> None:
        self._kill(self.cluster.members)

    def pause(self) -> None:
        with self._victim().paused():
            self._hold(at_least=LEASE_SECONDS)

    def cut_peers_one_way(self) -> None:
        """Either nobody can call the victim, or it can call nobody. Other calls are answered."""
        victim = self._victim()
        pairs = [(other, victim) for other in self.cluster.others(victim)]
        if self.random.random() < 0.5:
            pairs = [(victim, other) for other, _ in pairs]
        self._cut(Route(caller.host, called.host, called.cluster_port) for caller, called in pairs)

    def cut_peers(self) -> None:
        victim = self._victim()
        others = self.random.sample(self.cluster.others(victim), self.random.randint(1, 2))
        self._cut(both_ways(victim.host, [other.host for other in others]))

    def cut_etcd_one_way(self) -> None:
        self._cut([self.random.choice(both_ways(self._victim().host, [self.etcd.host]))])

    def cut_etcd(self) -> None:
        self._cut(both_ways(self._victim().host, [self.etcd.host]))

    def lose_etcd(self) -> None:
        self.etcd.kill()
        self._hold()
        self.etcd.start()

    def lose_bucket(self) -> None:
        self._cut(both_ways(self.bucket_host, [member.host for member in self.cluster.members]))

    def wipe(self) -> None:
        """The victim may be back before the others have missed it."""
        self.cluster.await_health()
        self._compare_replicas()
        victim = self._victim()
        victim.kill()
        victim.wipe()
        self._hold()
        victim.launch()
        self.cluster.await_health()

    def depose(self) -> None:
        """A leader is cut off from all but its clients, takes records, and must give them up."""
        partition = self.random.choice(self.kept)
        if not any(self._depose(partition) for _ in range(TAIL_ATTEMPTS)):
            raise TimeoutError(f"no leader of {partition} took a record after it was cut off")

    def _depose(self, partition: Partition) -> bool:
        """Whether the leader had a tail. It has none if its lease ran out first."""
        self.cluster.await_health()
        topic_id = self.cluster.admin.topic_id(partition.topic)
        leader = self.cluster.leader(*partition)
        log.info("the victim is %s, which leads %s", leader, partition)
        others = self.cluster.others(leader)
        truncations = leader.metric("tierlog_truncations_total")

        def batches(member: Member) -> list[Batch]:
            return on_disk(member, topic_id, partition.number)

        def epoch(member: Member) -> int:
            return max((batch.epoch for batch in batches(member)), default=-1)

        unreachable = [self.etcd.host, *(other.host for other in others)]
        with self.network.cut(both_ways(leader.host, unreachable)):
            wait_for("a new leader's records", lambda: max(map(epoch, others)) > epoch(leader))
            deposed_epoch = epoch(leader)
            tail = set(batches(leader)[-1:]).difference(*map(batches, others))
        # A replica that keeps its tail may never be in sync again, so that is not waited for.
        deadline = time.monotonic() + TRUNCATION_SECONDS
        wait_for(
            f"{leader} to follow",
            lambda: epoch(leader) > deposed_epoch or time.monotonic() > deadline,
        )
        for batch in tail.intersection(batches(leader)):
            raise DivergenceError(f"replicas differ: in {partition}, only {leader} has {batch}")
        self.cluster.await_health()
        self._compare_replicas()
        if tail and leader.metric("tierlog_truncations_total") == truncations:
            raise AssertionError(f"{leader} counted no truncation")
        return bool(tail)

    def _compare_replicas(self) -> None:
        admin = self.cluster.admin
        for partition in self.kept:
            committed = admin.end_offsets(partition.topic)[partition.number]
            logs = copies(self.cluster, admin.topic_id(partition.topic), partition.number)
            logs = {name: [it for it in log if it.end <= committed] for name, log in logs.items()}
            for difference in differences(partition, logs):
                raise DivergenceError(difference)

    def _victim(self) -> Member:
        victim = self.random.choice(self.cluster.members)
        log.info("the victim is %s", victim)
        return victim

    def _kill(self, members: Sequence[Member]) -> None:
        for member in members:
            member.check_alive()
            member.kill()
        self._hold()
        for member in members:
            member.launch()
        for member in members:
            member.await_ready()

    def _cut(self, routes: Iterable[Route]) -> None:
        with self.network.cut(routes):
            self._hold(at_least=LEASE_SECONDS)

    def _hold(self, at_least: float = FAULT_SECONDS[0]) -> None:
        seconds = self.random.uniform(at_least, FAULT_SECONDS[1])
        log.info("for %.1f s", seconds)
        time.sleep(seconds)


FAULTS: dict[str, Callable[[Faults], None]] = {
    fault.__name__: fault
    for fault in (
        Faults.kill_one,
        Faults.kill_all,
        Faults.pause,
        Faults.cut_peers_one_way,
        Faults.cut_peers,
        Faults.cut_etcd_one_way,
        Faults.cut_etcd,
        Faults.lose_etcd,
        Faults.lose_bucket,
        Faults.wipe,
        Faults.depose,
    )
}
