"""Three Tierlog brokers that share an etcd and a bucket."""

import json
import shutil
import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any, Self

from harness.admin import Admin
from harness.brokers import Tierlog
from harness.bucket import Bucket
from harness.etcd import Etcd
from harness.loopback import free_ports
from harness.network import LOOPBACK, Host
from harness.process import Process
from harness.tools import tierlog
from harness.wait import wait_for

NODES = (1, 2, 3)
HTTP_TIMEOUT_SECONDS = 10
AILMENTS = ("under_replicated_partitions", "offline_partitions", "moving_partitions")


class Member(Tierlog):
    """One broker of a cluster, in a rack of its own. Its log is beside its data directory."""

    def __init__(
        self,
        node: int,
        host: Host,
        ports: tuple[int, int, int],
        folder: Path,
        flags: Sequence[str],
        env: Mapping[str, str],
    ) -> None:
        super().__init__(folder / f"broker-{node}", flags, env)
        self.node = node
        self.host = host
        self.rack = f"rack-{node}"
        kafka, http, self.cluster_port = ports
        self.address = f"{self.host.address}:{kafka}"
        self._http = f"{self.host.address}:{http}"

    def __repr__(self) -> str:
        return f"broker {self.node}"

    def launch(self) -> None:
        """Starts the process, and does not wait for it."""
        self._process = self._spawn()

    def await_ready(self) -> None:
        self._await_ready()

    def stop(self) -> None:
        self._stop()

    def kill(self) -> None:
        self._process.close()

    def wipe(self) -> None:
        shutil.rmtree(self.data_dir)

    def check_alive(self) -> None:
        self._process.check_alive()

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._process.signal(signal.SIGSTOP)
        yield
        self._process.signal(signal.SIGCONT)

    def get(self, path: str) -> str:
        connection = HTTPConnection(self._http, timeout=HTTP_TIMEOUT_SECONDS)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            body = response.read().decode()
        finally:
            connection.close()
        if response.status != 200:
            raise HTTPException(f"{path} answered {response.status}: {body}")
        return body

    def metric(self, name: str) -> float:
        samples = (line.split() for line in self.get("/metrics").splitlines())
        [value] = (sample[1] for sample in samples if sample[:1] == [name])
        return float(value)

    def ailments(self) -> list[str]:
        """What this member sees amiss in the cluster."""
        self.check_alive()
        try:
            view: dict[str, Any] = json.loads(self.get("/v1/cluster"))
        except (OSError, HTTPException) as error:
            return [repr(error)]
        states = {broker["node"]: broker["state"] for broker in view["brokers"]}
        absent = [f"{node} is {states.get(node)}" for node in NODES if states.get(node) != "up"]
        return absent + [f"{view[name]} {name}" for name in AILMENTS if view[name]]

    def _spawn(self) -> Process:
        serve = [
            *("serve", "--data-dir", str(self.data_dir)),
            *("--listen", self.address, "--http", self._http),
            f"--set=node.id={self.node}",
            f"--set=broker.rack={self.rack}",
            f"--set=cluster.listen={self.host.address}:{self.cluster_port}",
        ]
        command = [*self.host.enter, tierlog(), *serve, *self._flags]
        return Process(command, self._env, self.data_dir.with_suffix(".log"))


class Cluster:
    """Runs inside its `with` block. Without a bucket, the members share a folder."""

    def __init__(
        self,
        folder: Path,
        etcd: Etcd,
        settings: Mapping[str, str],
        bucket: Bucket | None = None,
        hosts: Sequence[Host] = (LOOPBACK,) * len(NODES),
        env: Mapping[str, str] | None = None,
    ) -> None:
        flags = [
            f"--bucket={bucket.url if bucket else (folder / 'bucket').as_uri()}",
            f"--set=etcd.endpoints={etcd.url}",
            *(f"--set={key}={value}" for key, value in settings.items()),
        ]
        env = {**(bucket.env if bucket else {}), **(env or {})}
        ports = iter(free_ports(3 * len(NODES)))
        self.members = [
            Member(node, host, (next(ports), next(ports), next(ports)), folder, flags, env)
            for node, host in zip(NODES, hosts, strict=True)
        ]
        self.address = ",".join(member.address for member in self.members)

    def __enter__(self) -> Self:
        with ExitStack() as kills:
            for member in self.members:
                member.launch()
                kills.callback(member.kill)
            self.await_health()
            self._kills = kills.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._kills.close()

    @property
    def admin(self) -> Admin:
        return Admin(self.address)

    def member(self, node: int) -> Member:
        return self.members[NODES.index(node)]

    def others(self, member: Member) -> list[Member]:
        return [other for other in self.members if other is not member]

    def leader(self, topic: str, partition: int = 0) -> Member:
        admin = self.admin
        placement = wait_for(
            f"a leader of {topic}-{partition}",
            lambda: admin.placement(topic, partition),
            lambda placement: placement.leader in NODES,
        )
        return self.member(placement.leader)

    def await_health(self) -> None:
        """Returns once every member sees all brokers up and all replicas in sync."""
        for member in self.members:
            member.await_ready()
        wait_for(
            "the cluster to be healthy",
            lambda: {member: member.ailments() for member in self.members},
            lambda ailments: not any(ailments.values()),
        )


@contextmanager
def local_cluster(
    folder: Path, settings: Mapping[str, str] | None = None, bucket: Bucket | None = None
) -> Iterator[Cluster]:
    """A cluster on loopback, with an etcd of its own."""
    with Etcd(folder) as etcd, Cluster(folder, etcd, settings or {}, bucket) as cluster:
        yield cluster
