"""Tierlog and Apache Kafka behind one interface, so that a test can run on either."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from harness.admin import Admin
from harness.loopback import HOST, free_ports
from harness.process import Process, run
from harness.tools import TOOLS, tierlog
from harness.wait import wait_for


class Broker(ABC):
    """One broker on loopback, running inside its `with` block. Restarts keep its address."""

    address: str
    _process: Process
    _clean_exit_status: int

    def __enter__(self) -> Self:
        self._start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def restart(self) -> None:
        self._stop()
        self._start()

    def crash_and_restart(self) -> None:
        self._process.close()
        self._start()

    @property
    def admin(self) -> Admin:
        return Admin(self.address)

    def segments(self, topic: str, partition: int) -> list[Path]:
        """The partition's `.log` files, oldest first."""
        return sorted(self._partition_folder(topic, partition).glob("*.log"))

    def _start(self) -> None:
        self._process = self._spawn()
        try:
            self._await_ready()
        except BaseException:
            self._process.close()
            raise

    def _stop(self) -> None:
        with self._process as process:
            if (status := process.stop()) != self._clean_exit_status:
                raise ChildProcessError(f"the broker answered SIGTERM with exit status {status}")

    @abstractmethod
    def _spawn(self) -> Process: ...

    @abstractmethod
    def _await_ready(self) -> None: ...

    @abstractmethod
    def _partition_folder(self, topic: str, partition: int) -> Path: ...


class Tierlog(Broker):
    _clean_exit_status = 0

    def __init__(
        self, data_dir: Path, flags: Sequence[str] = (), env: Mapping[str, str] | None = None
    ) -> None:
        self.data_dir = data_dir
        self.address = f"{HOST}:{free_ports(1)[0]}"
        self._flags = flags
        self._env = env

    @property
    def url(self) -> str:
        return f"http://{self._http}"

    def command(self, *arguments: str | Path) -> str:
        """What one of Tierlog's commands prints about this broker."""
        return run([tierlog(), *arguments, "--url", self.url])

    def usage(self, topic: str) -> dict[str, Any]:
        """The topic's row in the report of `tierlog usage`."""
        report = self.command("usage", "--format", "json")
        rows: dict[str, dict[str, Any]] = {row["topic"]: row for row in json.loads(report)}
        return rows[topic]

    def _spawn(self) -> Process:
        listeners = ["--listen", self.address, "--http", f"{HOST}:0"]
        serve = ["serve", "--data-dir", str(self.data_dir), *listeners, *self._flags]
        return Process([tierlog(), *serve], self._env)

    def _await_ready(self) -> None:
        [line] = wait_for("Tierlog to start", self._process.lines)
        if not (ready := re.fullmatch(r"Tierlog is ready: kafka=(\S+) http=(\S+)", line)):
            raise ChildProcessError(f"Tierlog printed {line!r} instead of its addresses")
        self.address, self._http = ready.groups()

    def _partition_folder(self, topic: str, partition: int) -> Path:
        return self.data_dir / "logs" / f"{self.admin.topic_id(topic)}-{partition}"


class Kafka(Broker):
    _clean_exit_status = 143

    def __init__(
        self, folder: Path, settings: Sequence[str] = (), env: Mapping[str, str] | None = None
    ) -> None:
        self._folder = folder
        self._settings = settings
        self._env = env
        self._ports = free_ports(2)
        self.address = f"{HOST}:{self._ports[0]}"

    def _spawn(self) -> Process:
        ports = map(str, self._ports)
        return Process([TOOLS / "kafka-server", self._folder, *ports, *self._settings], self._env)

    def _await_ready(self) -> None:
        wait_for("Kafka to start", lambda: "Kafka Server started" in self._process.output())

    def _partition_folder(self, topic: str, partition: int) -> Path:
        return self._folder / "logs" / f"{topic}-{partition}"
