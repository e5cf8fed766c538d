"""The files in `deploy/` pass their tools' checks, and agree with a real broker."""

import json
import re
import shlex
import ssl
import subprocess
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection, HTTPSConnection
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
from queues.workers import JavaWorker

pytestmark = pytest.mark.tierlog_only

DEPLOY = Path(__file__).parents[2] / "deploy"
ALERTS = DEPLOY / "prometheus" / "alerts.yaml"
UNIT = DEPLOY / "tierlog.service"
CLUSTER_VALUES = DEPLOY / "helm" / "values.cluster.yaml"
CLUSTER = yaml.safe_load(CLUSTER_VALUES.read_text())
PORTS = ["9092", "19092", "9644", "9645"]

# A broker's arguments and variables.
Member = tuple[Sequence[str], Mapping[str, str]]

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


def compose(name: str = "compose.yaml") -> Any:
    file = DEPLOY / name
    config = run([installed("docker-compose"), "--file", file, "config", "--format=json"])
    return json.loads(config)["services"]


def render(values: Mapping[str, object]) -> dict[str, Any]:
    """The chart's objects, by kind."""
    flags = ["--namespace=data", "--values=-"]
    text = run([installed("helm"), "template", "logs", DEPLOY / "helm", *flags], json.dumps(values))
    return {
        "Service of the pods" if it["metadata"]["name"].endswith("-pods") else it["kind"]: it
        for it in yaml.safe_load_all(text)
    }


def dashboard_queries() -> list[str]:
    panels = json.loads((DEPLOY / "grafana" / "tierlog.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel.get("targets", [])]
    return [query.replace("$__rate_interval", "1m") for query in queries]


def alert_rules() -> list[Any]:
    groups = yaml.safe_load(ALERTS.read_text())["groups"]
    return [rule for group in groups for rule in group["rules"]]


def spawn(
    folder: Path,
    bucket: Path,
    ports: Mapping[str, int],
    member: Member,
    properties: str,
    etcd: str = "",
) -> Process:
    """Rewrites each address to loopback, by its port, and each path to one in `folder`."""

    def localised(text: str) -> str:
        text = re.sub(r"s3://\S+", f"file://{bucket}", text)
        text = re.sub(rf"[\w.-]*:({'|'.join(ports)})\b", lambda it: f"{HOST}:{ports[it[1]]}", text)
        text = re.sub(r"https?://[\w.-]+:2379\b", etcd, text)
        return re.sub(r"/(etc|var/lib)/tierlog", lambda it: f"{folder}/{it[1]}", text)

    arguments, env = member
    (folder / "etc").mkdir(parents=True)
    (folder / "etc" / "server.properties").write_text(localised(properties))
    own_env = {name: localised(value) for name, value in env.items()}
    return Process([tierlog(), *map(localised, arguments)], own_env)


@contextmanager
def cluster_here(
    folder: Path, etcd: str, members: Sequence[Member], properties: str = ""
) -> Iterator[list[str]]:
    """Starts the brokers at once, and yields their HTTP addresses.

    A topic that is made with the defaults must have three replicas in sync, and need two.
    """
    free = iter(free_ports(len(PORTS) * len(members)))
    ports = [{port: next(free) for port in PORTS} for _ in members]
    with ExitStack() as stack:
        brokers = []
        for index, (member, own) in enumerate(zip(members, ports, strict=True)):
            broker = spawn(folder / str(index), folder / "bucket", own, member, properties, etcd)
            brokers.append(stack.enter_context(broker))
        for broker in brokers:
            wait_for("Tierlog to start", broker.lines)
        http = [f"{HOST}:{own['9644']}" for own in ports]

        def states() -> list[str]:
            return [it["state"] for it in json.loads(get(http[0], "/v1/cluster")[1])["brokers"]]

        wait_for("the brokers to reach each other", states, lambda it: it == ["up"] * len(members))
        admin = Admin(f"{HOST}:{ports[0]['9092']}")
        admin.create_topic("orders")
        wait_for("three replicas in sync", lambda: len(admin.placement("orders").in_sync) == 3)
        assert admin.setting("orders", "min.insync.replicas") == "2"
        yield http


@contextmanager
def guarded_etcd(folder: Path, user: str) -> Iterator[str]:
    """The URL of an etcd with TLS and logins. Leaves `ca.crt` and `password` in `folder`."""
    certificate, key = folder / "ca.crt", folder / "etcd.key"
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=etcd"
    uses = f"-addext subjectAltName=IP:{HOST} -addext basicConstraints=critical,CA:FALSE"
    run([installed("openssl"), *make.split(), *uses.split(), "-out", certificate, "-keyout", key])
    (folder / "password").write_text("secret")
    port, peer = free_ports(2)
    url = f"https://{HOST}:{port}"
    flags = [
        *(f"--data-dir={folder}/etcd", f"--cert-file={certificate}", f"--key-file={key}"),
        *(f"--listen-client-urls={url}", f"--advertise-client-urls={url}"),
        *(f"--listen-peer-urls=http://{HOST}:{peer}", "--bcrypt-cost=4"),
    ]
    first, end = (b64encode(it).decode() for it in (b"/tierlog/", b"/tierlog0"))
    rights = {"permType": "READWRITE", "key": first, "range_end": end}
    steps: list[tuple[str, object]] = [
        *(("user/add", {"name": it, "password": "secret"}) for it in ("root", user)),
        *(("role/add", {"name": it}) for it in ("root", user)),
        *(("user/grant", {"user": it, "role": it}) for it in ("root", user)),
        ("role/grant", {"name": user, "perm": rights}),
        ("enable", {}),
    ]
    with Process([installed("etcd-3.4"), *flags], log=folder / "etcd.log") as etcd:
        etcd.await_port(port)
        trust = ssl.create_default_context(cafile=certificate)
        with closing(HTTPSConnection(HOST, port, timeout=PATIENCE_SECONDS, context=trust)) as http:
            for route, body in steps:
                http.request("POST", f"/v3/auth/{route}", json.dumps(body))
                response = http.getresponse()
                assert b"error" not in response.read()
        yield url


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
    ports = dict(zip(PORTS, free_ports(len(PORTS)), strict=True))
    with spawn(folder, folder / "bucket", ports, (arguments, env), properties) as broker:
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


def test_the_image_starts_a_cluster_in_compose(tmp_path: Path) -> None:
    command = json.loads(re.findall(r"CMD (\[.*\])", (DEPLOY / "Dockerfile").read_text())[-1])
    # Here the brokers share a host, so they cannot all take the default port.
    defaults = (DEPLOY / "image.properties").read_text() + "cluster.listen=:9645\n"
    services = compose("compose.cluster.yaml")
    brokers = {name: it for name, it in services.items() if "build" in it}
    members: list[Member] = []
    for name, service in brokers.items():
        env = service["environment"]
        [outside] = (it["published"] for it in service["ports"] if it["target"] == 9092)
        advertised = f"INSIDE://{name}:19092,OUTSIDE://{HOST}:{outside}"
        assert env["TIERLOG_ADVERTISED_LISTENERS"] == advertised
        assert [it["source"] for it in service["volumes"]] == [name]
        unpublished = advertised.replace(f":{outside}", ":9092")
        members.append((command, env | {"TIERLOG_ADVERTISED_LISTENERS": unpublished}))
    scraping = yaml.safe_load(ALERTS.with_name("prometheus.cluster.yaml").read_text())
    targets = scraping["scrape_configs"][0]["static_configs"][0]["targets"]
    assert targets == [f"{name}:9644" for name in brokers]

    port, peer = free_ports(2)
    own = {"2379": port, "2380": peer}
    flags = [
        re.sub(r"[\w.]+:(2379|2380)", lambda it: f"{HOST}:{own[it[1]]}", flag)
        for flag in services["etcd"]["command"]
    ]
    flags = [flag.replace("/var/lib", str(tmp_path)) for flag in flags]
    with (
        Process([installed("etcd-3.4"), *flags], log=tmp_path / "etcd.log"),
        cluster_here(tmp_path, f"http://{HOST}:{port}", members, defaults) as http,
    ):
        for address, target in zip(http, targets, strict=True):
            assert get(address, "/metrics", host=target)[0] == 200


@pytest.mark.parametrize("file", ["compose.yaml", "compose.cluster.yaml"])
def test_compose_publishes_only_on_loopback_and_mounts_what_exists(file: str) -> None:
    services = compose(file).values()
    published = [port["published"] for it in services for port in it.get("ports", [])]
    assert len(set(published)) == len(published)
    assert {port.get("host_ip") for it in services for port in it.get("ports", [])} == {HOST}
    mounts = [mount for it in services for mount in it.get("volumes", [])]
    assert {Path(it["source"]).exists() for it in mounts if it["type"] == "bind"} == {True}


def test_the_chart_passes_lint() -> None:
    run([installed("helm"), "lint", "--strict", DEPLOY / "helm"])
    run([installed("helm"), "lint", "--strict", DEPLOY / "helm", "--values", CLUSTER_VALUES])


def test_the_chart_can_stop_the_broker() -> None:
    assert render({"replicas": 0})["StatefulSet"]["spec"]["replicas"] == 0


@pytest.mark.parametrize(
    ("values", "refusal"),
    [
        ({"replicas": 2}, "needs etcd.endpoints"),
        (CLUSTER | {"replicas": -1}, "a whole number"),
        (CLUSTER | {"bucket": {}}, "needs bucket.url"),
        (CLUSTER | {"restore": True}, "restore needs replicas: 1"),
        (CLUSTER | {"settings": {"node.id": 1}}, "cannot give node.id"),
        (CLUSTER | {"etcd": CLUSTER["etcd"] | {"secret": ""}}, "needs etcd.secret"),
    ],
)
def test_the_chart_refuses_what_is_no_cluster(
    capfd: pytest.CaptureFixture[str], values: Mapping[str, object], refusal: str
) -> None:
    with pytest.raises(subprocess.CalledProcessError):
        render(values)
    assert refusal in capfd.readouterr().err


def test_the_chart_starts_a_cluster(tmp_path: Path) -> None:
    objects = render(CLUSTER)
    spec = objects["StatefulSet"]["spec"]
    [container] = spec["template"]["spec"]["containers"]
    [files] = (it["mountPath"] for it in container["volumeMounts"] if it["name"] == "etcd")
    names = objects["Service of the pods"]
    assert names["metadata"]["name"] == spec["serviceName"]
    assert names["spec"]["publishNotReadyAddresses"]
    assert objects["PodDisruptionBudget"]["spec"]["selector"] == spec["selector"]

    def pod(ordinal: int) -> Member:
        name = f"logs-tierlog-{ordinal}"
        fields = {
            "metadata.name": name,
            "metadata.labels['apps.kubernetes.io/pod-index']": str(ordinal),
            # Kubernetes gives this for a label that the pod lacks.
            "metadata.labels['topology.kubernetes.io/zone']": "",
        }
        env = {
            it["name"]: fields[it["valueFrom"]["fieldRef"]["fieldPath"]] for it in container["env"]
        }
        arguments = [re.sub(r"\$\((\w+)\)", lambda v: env[v[1]], it) for it in container["args"]]
        host = f"{name}.{spec['serviceName']}.data.svc.cluster.local"
        assert f"--set=advertised.listeners=PLAINTEXT://{host}:9092" in arguments
        assert f"--set=cluster.advertise={host}:9645" in arguments
        return [it.replace(files, str(tmp_path)) for it in arguments], env

    with guarded_etcd(tmp_path, CLUSTER["etcd"]["user"]) as etcd:
        pods = [pod(ordinal) for ordinal in range(spec["replicas"])]
        with cluster_here(tmp_path, etcd, pods) as http:
            brokers = json.loads(get(http[0], "/v1/cluster")[1])["brokers"]
            assert [(it["node"], it["rack"]) for it in brokers] == [(0, None), (1, None), (2, None)]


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
    run([installed("promtool"), "check", "config", *ALERTS.parent.glob("prometheus*.yaml")])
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

        with JavaWorker(broker, "orders", "packers"):
            wait_for("the missing metrics", missing, lambda names: not names)
