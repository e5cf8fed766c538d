"""An etcd of one member."""

from pathlib import Path
from typing import Self

from harness.loopback import HOST, free_ports
from harness.network import LOOPBACK, Host
from harness.process import Command, Process
from harness.tools import installed


class Etcd:
    """Runs inside its `with` block. Restarts keep its address and its data."""

    def __init__(self, folder: Path, host: Host = LOOPBACK) -> None:
        self.host = host
        self._folder = folder
        self._port, self._peer_port = free_ports(2)
        self.url = f"http://{host.address}:{self._port}"

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        peer = f"http://{HOST}:{self._peer_port}"
        flags = [
            f"--data-dir={self._folder / 'etcd'}",
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        ]
        command: Command = [*self.host.enter, installed("etcd-3.4"), *flags]
        self._process = Process(command, log=self._folder / "etcd.log")
        self._process.await_port(self._port, self.host.address)

    def kill(self) -> None:
        self._process.close()
