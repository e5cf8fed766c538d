"""A worker of distributed Kafka Connect, and its REST API."""

import json
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from harness.loopback import HOST, free_ports
from harness.process import Process
from harness.tools import java
from harness.wait import PATIENCE_SECONDS, wait_for

SETTINGS = {
    "group.id": "connect",
    "exactly.once.source.support": "enabled",
    "key.converter": "org.apache.kafka.connect.storage.StringConverter",
    "value.converter": "org.apache.kafka.connect.storage.StringConverter",
    "offset.flush.interval.ms": "200",
    # The default also scans every jar, which takes most of the start.
    "plugin.discovery": "service_load",
} | {
    f"{store}.storage.{key}": value
    for store in ("config", "offset", "status")
    for key, value in (("topic", f"connect-{store}"), ("replication.factor", "1"))
}


class Connect:
    def __init__(self, address: str, folder: Path) -> None:
        [self._port] = free_ports(1)
        self._file = folder / "worker.properties"
        own = {"bootstrap.servers": address, "listeners": f"http://{HOST}:{self._port}"}
        self._file.write_text("".join(f"{k}={v}\n" for k, v in (SETTINGS | own).items()))

    @contextmanager
    def running(self) -> Iterator[None]:
        with Process(java("org.apache.kafka.connect.cli.ConnectDistributed", self._file)) as worker:
            worker.await_port(self._port)
            wait_for("a healthy worker", lambda: self._call("GET", "/health")[0] == 200)
            yield
            worker.stop()

    def add(self, name: str, settings: Mapping[str, str]) -> None:
        # A worker answers 409 while it rebalances.
        status, body = wait_for(
            f"the worker to take {name}",
            lambda: self._call("PUT", f"/connectors/{name}/config", settings),
            lambda answer: answer[0] != 409,
        )
        if status >= 300:
            raise ChildProcessError(f"Connect refused {name} with {status}: {body!r}")

    def task_states(self, name: str) -> list[str]:
        return [task["state"] for task in self._get(f"/connectors/{name}/status")["tasks"]]

    def offsets(self, name: str) -> list[dict[str, int]]:
        return [entry["offset"] for entry in self._get(f"/connectors/{name}/offsets")["offsets"]]

    def _get(self, path: str) -> Any:
        _, body = wait_for(path, lambda: self._call("GET", path), lambda answer: answer[0] == 200)
        return json.loads(body)

    def _call(
        self, method: str, path: str, body: Mapping[str, str] | None = None
    ) -> tuple[int, bytes]:
        with closing(HTTPConnection(HOST, self._port, timeout=PATIENCE_SECONDS)) as http:
            text = None if body is None else json.dumps(body)
            http.request(method, path, text, {"Content-Type": "application/json"})
            response = http.getresponse()
            return response.status, response.read()
