"""One seed of the fault run. `test_faults.py` starts it, in namespaces of its own."""

import argparse
import json
import logging
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from http.client import HTTPException
from itertools import cycle
from pathlib import Path
from random import Random

from cluster.batches import served
from cluster.faults import FAULTS, LEASE_SECONDS, Faults
from cluster.history import History, Partition
from cluster.ledger import Ledger, Span, time_ms
from cluster.replicas import copies, differences
from cluster.workload import Workload
from harness.bucket import minio_bucket
from harness.cluster import Cluster
from harness.etcd import Etcd
from harness.network import Network
from harness.process import environment
from harness.reader import read_topic
from harness.tools import tierlog
from harness.wait import PATIENCE_SECONDS, wait_for
from harness.writer import now_ms

PERIOD_MS = 1000
BROKER_SETTINGS = {
    "etcd.lease.ms": str(LEASE_SECONDS * 1000),
    "replica.lag.time.max.ms": "1500",
    "replica.selector.class": "org.apache.kafka.common.replica.RackAwareReplicaSelector",
    "leader.imbalance.check.interval.seconds": "2",
    "default.replication.factor": "3",
    "min.insync.replicas": "2",
    "meter.period.ms": str(PERIOD_MS),
    "offsets.topic.num.partitions": "3",
    "transaction.state.log.num.partitions": "3",
    "group.initial.rebalance.delay.ms": "0",
}
TOPICS = {
    "tiered": {"segment.bytes": "16384", "local.retention.ms": "1000"},
    "kept": {"segment.bytes": "65536"},
}
PARTITIONS = [Partition(topic, number) for topic in TOPICS for number in range(3)]
KEPT = [partition for partition in PARTITIONS if partition.topic == "kept"]

# With their defaults, clients would sit out most of the faults.
IMPATIENT = {
    "socket.timeout.ms": 2000,
    "socket.connection.setup.timeout.ms": 1000,
    "reconnect.backoff.max.ms": 300,
    "retry.backoff.max.ms": 300,
    "topic.metadata.refresh.interval.ms": 500,
    "metadata.max.age.ms": 900_000,
}
WRITING = IMPATIENT | {"request.timeout.ms": 1500}
READING = IMPATIENT | {"fetch.wait.max.ms": 200, "fetch.error.backoff.ms": 200}

# How often a fault follows the last at once, before the cluster has recovered.
HURRIED_SHARE = 0.3
SHOWN_OF_A_KIND = 10

log = logging.getLogger(__name__)


def run_seed(seed: int, folder: Path, faults: Sequence[str], sabotage: str | None) -> list[str]:
    """Returns what went wrong."""
    random = Random(seed)
    network = Network()
    etcd_host, bucket_host, *hosts = (network.add_host() for _ in range(5))
    env = {"TIERLOG_SABOTAGE": sabotage} if sabotage else {}
    with (
        Etcd(folder, etcd_host) as etcd,
        minio_bucket(folder / "minio", bucket_host) as bucket,
        Cluster(folder, etcd, BROKER_SETTINGS, bucket, hosts, env) as cluster,
    ):
        for topic, settings in TOPICS.items():
            cluster.admin.create_topic(topic, 3, settings)
        workload = Workload(cluster, PARTITIONS, WRITING, READING)
        stage = Faults(random, cluster, network, etcd, bucket_host, KEPT)
        with workload.running():
            outages = _inflict(random.sample(faults, len(faults)), stage, workload)
        log.info(workload.summary())
        audit = _audit(cluster, workload.history, outages)
        return [*workload.violations(), *audit, *_verify(cluster)]


def _inflict(faults: Sequence[str], stage: Faults, workload: Workload) -> list[Span]:
    """Returns the stretches from a fault to the next recovery."""
    outages = []
    since_ms = now_ms()
    for number, name in enumerate(faults, 1):
        log.info("fault: %s", name)
        FAULTS[name](stage)
        if stage.random.random() >= HURRIED_SHARE or number == len(faults):
            log.info("recovering")
            workload.await_progress()
            outages.append(Span(since_ms, now_ms()))
            since_ms = now_ms()
    log.info("the faults are over")
    stage.cluster.await_health()
    return outages


def _audit(cluster: Cluster, history: History, outages: Sequence[Span]) -> Iterator[str]:
    """Checks the replicas and the ledger against what the leaders serve."""
    quiet_ms = now_ms()
    logs = {partition: served(cluster, partition) for partition in PARTITIONS}
    cluster.await_health()
    wait_for("the ledger", lambda: _complete_through_ms(cluster), lambda ms: ms > quiet_ms)
    ledger = Ledger(read_topic(cluster.members[0], "__usage"), outages)
    yield from ledger.violations(quiet_ms)
    for partition, batches in logs.items():
        writes = (write for write in history.writes.values() if write.partition == partition)
        yield from ledger.misstatements(partition, batches, writes, quiet_ms)
    if not any(int(row.get("cold_bytes_out", 0)) for row in ledger.rows):
        yield "ledger: nothing was read from the bucket"

    for partition, rows in ledger.partitions.items():
        if rows and not rows[-1]["compacted"]:
            replicas = copies(cluster, rows[-1]["topic_id"], partition.number)
            yield from differences(partition, replicas | {"a fetch": logs.get(partition, [])})
            for name, batches in replicas.items():
                if partition in logs and batches and batches[-1].end != logs[partition][-1].end:
                    yield f"replicas differ: in {partition}, {name} ends with {batches[-1]}"


def _complete_through_ms(cluster: Cluster) -> int:
    try:
        status = json.loads(cluster.members[0].get("/v1/usage/status"))
    except HTTPException:  # A leadership is moving.
        return 0
    through = status["complete_through"]
    return time_ms(through) if through else 0


def _verify(cluster: Cluster) -> Iterator[str]:
    """Runs Tierlog's own checks, through each member in turn."""
    commands = ("tier flush", "tier sweep", "tier verify", "usage verify")
    for command, member in zip(commands, cycle(cluster.members)):
        log.info("tierlog %s", command)
        result = subprocess.run(
            [tierlog(), *command.split(), "--url", member.url],
            env=environment({}),
            capture_output=True,
            text=True,
            timeout=PATIENCE_SECONDS,
        )
        if result.returncode:
            yield f"tierlog {command}: {result.stdout}{result.stderr}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--faults", nargs="+", choices=FAULTS, default=list(FAULTS))
    parser.add_argument("--sabotage")
    arguments = parser.parse_args()
    _log_to(arguments.folder)

    violations = run_seed(arguments.seed, arguments.folder, arguments.faults, arguments.sabotage)
    kinds: Counter[str] = Counter()
    for violation in violations:
        kinds[kind := violation.partition(":")[0]] += 1
        if kinds[kind] <= SHOWN_OF_A_KIND:
            log.error(violation)
    log.info("violations: %s", dict(kinds))
    return 1 if violations else 0


def _log_to(folder: Path) -> None:
    """The story goes to stdout, and what the clients say to a file."""
    form = "%(asctime)s %(message)s"
    logging.basicConfig(level=logging.INFO, format=form, stream=sys.stdout)
    handler = logging.FileHandler(folder / "clients.log")
    handler.setFormatter(logging.Formatter(form))
    clients = logging.getLogger("cluster.load")
    clients.addHandler(handler)
    clients.propagate = False


if __name__ == "__main__":
    sys.exit(main())
