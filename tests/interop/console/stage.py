"""The brokers that the console is tried on, and what the tests put into them."""

import json
import re
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from harness.brokers import Tierlog
from harness.loopback import HOST, free_ports
from harness.process import Process
from harness.tools import tierlog
from harness.wait import PATIENCE_SECONDS, wait_for

MARKUP = "<script>alert(1)</script><img src=x onerror=alert(2)>"


class Stage(Tierlog):
    """Keeps its HTTP address through a restart, as an open page needs it to."""

    login = ""
    _http = ""

    def api(self, route: str, body: object = None) -> Any:
        """Posts `body`, if there is one."""
        data = None if body is None else json.dumps(body).encode()
        request = Request(f"{self.url}/v1/{route}", data, {"content-type": "application/json"})
        if self.login:
            request.add_header("authorization", f"Basic {b64encode(self.login.encode()).decode()}")
        with build_opener(ProxyHandler({})).open(request, timeout=PATIENCE_SECONDS) as answer:
            return json.load(answer)

    def create(self, topic: str, partitions: int = 1, **settings: str) -> None:
        dotted = {key.replace("_", "."): value for key, value in settings.items()}
        self.api("topics", {"topic": topic, "partitions": partitions, "settings": dotted})

    def write(self, topic: str, *records: str | dict[str, Any]) -> None:
        """A string is a value for partition 0."""
        whole = [{"value": it, "partition": 0} if isinstance(it, str) else it for it in records]
        self.api(f"topics/{topic}/records", {"records": whole})

    def commit(self, group: str, topic: str, to: str) -> None:
        self.api("groups/seek", {"group": group, "topics": [topic], "to": to})

    def remove_before(self, topic: str, offset: int) -> None:
        client = AdminClient({"bootstrap.servers": self.address})
        [removal] = client.delete_records([TopicPartition(topic, 0, offset)]).values()
        removal.result()

    @contextmanager
    def stopped(self) -> Iterator[None]:
        self._stop()
        try:
            yield
        finally:
            self._start()

    def _spawn(self) -> Process:
        listeners = ["--listen", self.address, "--http", self._http or f"{HOST}:{free_ports(1)[0]}"]
        serve = ["serve", "--data-dir", str(self.data_dir), *listeners, *self._flags]
        return Process([tierlog(), *serve], self._env)


@contextmanager
def demo() -> Iterator[str]:
    """The URL of a running `tierlog demo`."""
    with Process([tierlog(), "demo", "--listen", f"{HOST}:0", "--http", f"{HOST}:0"]) as process:
        [url] = wait_for("the demo", lambda: re.findall(r"Console +(\S+)/\n", process.output()))
        try:
            yield url
        finally:
            process.stop()
