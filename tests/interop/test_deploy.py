"""The files in `deploy/` pass their tools' checks, and agree with a real broker."""

import json
import re
import shlex
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import pytest
import yaml
from confluent_kafka import Consumer, TopicPartition

from harness.admin import Admin
from harness.brokers import Tierlog
from harness.loopback import HOST, free_ports
from harness.process import Process, run
from harness.tools import installed, tierlog
from harness.wait import PATIENCE_SECONDS, wait_for
from harness.writer import Outgoing, now_ms, write_topic

pytestmark = pytest.mark.tierlog_only

DEPLOY = Path(__file__).parents[2] / "deploy"
ALERTS = DEPLOY / "prometheus" / "alerts.yaml"
UNIT = DEPLOY / "tierlog.service"

EVERY_VALUE = {
    "bucket": {"url": "s3://logs/prod", "secret": "keys"},
    "settings": {
        "log.retention.ms": 2_592_000_000,
        "log.cleanup.policy": ["compact", "delete"],
        "auto.create.topics.enable": False,
        "http.allowed.hosts": "logs.example.com",
    },
    "env": {"TIERLOG_LOG_SEGMENT_BYTES": 16_777_216},
    "filesSecret": "certificates",
    "podLabels": {"team": "data"},
    "volume": {"storageClass": "fast"},
    "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
}


def get(address: str, path: str, host: str = HOST) -> tuple[int, str]:
    with closing(HTTPConnection(address, timeout=PATIENCE_SECONDS)) as http:
        http.request("GET", path, headers={"Host": host})
        response = http.getresponse()
        return response.status, response.read().decode()


def compose() -> Any:
    file = DEPLOY / "compose.yaml"
    config = run([installed("docker-compose"), "--file", file, "config", "--format=json"])
    return json.loads(config)["services"]


def render(values: Mapping[str, object]) -> dict[str, Any]:
    """The chart's objects, by kind."""
    flags = ["--namespace=data", "--values=-"]
    text = run([installed("helm"), "template", "logs", DEPLOY / "helm", *flags], json.dumps(values))
    return {document["kind"]: document for document in yaml.safe_load_all(text)}


def dashboard_queries() -> list[str]:
    panels = json.loads((DEPLOY / "grafana" / "tierlog.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel.get("targets", [])]
    return [query.replace("$__rate_interval", "1m") for query in queries]


def alert_rules() -> list[Any]:
    groups = yaml.safe_load(ALERTS.read_text())["groups"]
    return [rule for group in groups for rule in group["rules"]]


@contextmanager
def started_here(
    folder: Path,
    capfd: pytest.CaptureFixture[str],
    arguments: Sequence[str],
    env: Mapping[str, str],
    properties: str = "",
) -> Iterator[tuple[Admin, str]]:
    """A broker as a deployment starts it, but on loopback and with all that it keeps in `folder`.

    It must start without a warning. Yields a client of the port 9092, and the HTTP address.
    """
    ports = dict(zip(["9092", "19092", "9644"], free_ports(3), strict=True))

    def localised(text: str) -> str:
        text = re.sub(r"s3://\S+", f"file://{folder}/bucket", text)
        text = re.sub(r"[\w.-]*:(9092|19092|9644)\b", lambda it: f"{HOST}:{ports[it[1]]}", text)
        return re.sub(r"/(etc|var/lib)/tierlog", lambda it: f"{folder}/{it[1]}", text)

    (folder / "etc").mkdir()
    (folder / "etc" / "server.properties").write_text(localised(properties))
    own_env = {name: localised(value) for name, value in env.items()}
    with Process([tierlog(), *map(localised, arguments)], own_env) as broker:
        wait_for("Tierlog to start", broker.lines)
        log = capfd.readouterr().err
        assert "has started" in log
        assert " WARN " not in log
        yield Admin(f"{HOST}:{ports['9092']}"), f"{HOST}:{ports['9644']}"
        assert broker.stop() == 0
    assert any((folder / "var" / "lib").iterdir()), "the data is not on the volume"


def test_the_image_starts_a_broker_in_compose(
    tmp_path: Path, capfd: pytest.CaptureFixture[str]
) -> None:
    dockerfile = (DEPLOY / "Dockerfile").read_text()
    health_check, command = map(json.loads, re.findall(r"CMD (\[.*\])", dockerfile))
    defaults = (DEPLOY / "image.properties").read_text()
    env = compose()["tierlog"]["environment"]

    with started_here(tmp_path, capfd, command, env, defaults) as (admin, http):
        admin.create_topic("orders")
        assert get(http, health_check[-1].removeprefix("http://127.0.0.1:9644"))[0] == 200
        assert get(http, "/metrics", host="tierlog:9644")[0] == 200
    assert any((tmp_path / "bucket").iterdir())


def test_compose_publishes_only_on_loopback_and_mounts_what_exists() -> None:
    services = compose().values()
    assert {port.get("host_ip") for it in services for port in it.get("ports", [])} == {HOST}
    mounts = [mount for it in services for mount in it.get("volumes", [])]
    assert {Path(it["source"]).exists() for it in mounts if it["type"] == "bind"} == {True}


def test_the_chart_passes_lint() -> None:
    run([installed("helm"), "lint", "--strict", DEPLOY / "helm"])


def test_the_chart_refuses_a_second_broker(capfd: pytest.CaptureFixture[str]) -> None:
    assert render({"replicas": 0})["StatefulSet"]["spec"]["replicas"] == 0
    with pytest.raises(subprocess.CalledProcessError):
        render({"replicas": 2})
    assert "Tierlog runs as a single broker" in capfd.readouterr().err


@pytest.mark.parametrize("values", [{}, EVERY_VALUE], ids=["defaults", "every-value"])
def test_the_chart_starts_a_broker(
    tmp_path: Path, capfd: pytest.CaptureFixture[str], values: Mapping[str, object]
) -> None:
    [container] = render(values)["StatefulSet"]["spec"]["template"]["spec"]["containers"]
    env = {variable["name"]: variable["value"] for variable in container.get("env", [])}

    with started_here(tmp_path, capfd, container["args"], env) as (admin, http):
        for probe in "livenessProbe", "readinessProbe":
            assert get(http, container[probe]["httpGet"]["path"])[0] == 200
        for domain in "data", "data.svc", "data.svc.cluster.local":
            assert get(http, "/metrics", host=f"logs-tierlog.{domain}:9644")[0] == 200
        assert get(http, "/metrics", host="logs.example.com")[0] == (200 if values else 403)

        admin.create_topic("orders")
        if values:
            assert admin.setting("orders", "retention.ms") == "2592000000"
            assert admin.setting("orders", "cleanup.policy") == "compact,delete"
            assert admin.setting("orders", "segment.bytes") == "16777216"


def test_the_chart_follows_tls_on_http() -> None:
    objects = render({"settings": {"http.ssl.enable": True}, "serviceMonitor": {"enabled": True}})
    [container] = objects["StatefulSet"]["spec"]["template"]["spec"]["containers"]
    assert container["livenessProbe"]["httpGet"]["scheme"] == "HTTPS"
    assert container["readinessProbe"]["httpGet"]["scheme"] == "HTTPS"
    assert objects["ServiceMonitor"]["spec"]["endpoints"][0]["scheme"] == "https"


def test_the_unit_is_valid_and_confined(tmp_path: Path, capfd: pytest.CaptureFixture[str]) -> None:
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("/usr/local/bin/tierlog", str(tierlog())))
    run([installed("systemd-analyze"), "verify", unit])
    # A key or a value that it cannot read is only a warning.
    assert UNIT.name not in capfd.readouterr().err
    run([installed("systemd-analyze"), "security", "--offline=true", "--threshold=20", unit])


def test_the_unit_starts_a_broker(tmp_path: Path, capfd: pytest.CaptureFixture[str]) -> None:
    [command] = re.findall(r"^ExecStart=(.*)", UNIT.read_text(), re.MULTILINE)
    properties = "listeners=PLAINTEXT://:9092\nhttp.listen=127.0.0.1:9644\n"
    with started_here(tmp_path, capfd, shlex.split(command)[1:], {}, properties) as (admin, _):
        admin.create_topic("orders")


def test_prometheus_accepts_its_files() -> None:
    run([installed("promtool"), "check", "config", ALERTS.with_name("prometheus.yaml")])
    run([installed("promtool"), "check", "rules", "--lint-fatal", ALERTS])


def test_alerts_fire_when_they_should() -> None:
    run([installed("promtool"), "test", "rules", ALERTS.with_name("alerts.test.yaml")])


def test_the_dashboards_queries_parse(tmp_path: Path) -> None:
    rules = [{"record": f"q{n}", "expr": query} for n, query in enumerate(dashboard_queries())]
    file = tmp_path / "queries.yaml"
    file.write_text(yaml.safe_dump({"groups": [{"name": "dashboard", "rules": rules}]}))
    run([installed("promtool"), "check", "rules", file])


def test_a_broker_has_every_metric_of_the_dashboard_and_the_alerts(tmp_path: Path) -> None:
    queries = " ".join(dashboard_queries() + [rule["expr"] for rule in alert_rules()])
    [apis] = re.findall(r'api!~"(.*?)"', queries)
    named = {*re.findall(r"tierlog_\w+", queries), *(f'api="{api}"' for api in apis.split("|"))}

    http, nobody = (f"{HOST}:{port}" for port in free_ports(2))
    own = [f"http.listen={http}", f"billing.webhook.url=http://{nobody}", "group.lag.window.ms=1s"]
    with Tierlog(tmp_path, [f"--set={setting}" for setting in own]) as broker:
        broker.command("account", "set", "acme", "--budget=100")
        broker.admin.create_topic("orders")
        write_topic(broker, "orders", [Outgoing(0, now_ms(), b"order")] * 2)
        settings = {"bootstrap.servers": broker.address, "group.id": "shipping"}
        with closing(Consumer(settings)) as consumer:
            consumer.commit(offsets=[TopicPartition("orders", 0, 1)], asynchronous=False)

        def missing() -> set[str]:
            _, samples = get(http, "/metrics")
            return named - set(re.findall(r'^\w+|api="\w+"', samples, re.MULTILINE))

        wait_for("the missing metrics", missing, lambda names: not names)
