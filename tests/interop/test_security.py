"""Real clients log in by each mechanism, and Kafka's tools manage users, ACLs and quotas.

Each client's program logs in as alice and writes `before`. It waits until that login has run out,
writes `after`, and prints both as a member of a group that is named after the topic.
"""

import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import pytest

from clients import PROGRAMS
from harness.process import Command, run
from harness.secured import PASSWORD, Login, SecuredTierlog
from harness.tools import installed, java, kafka_script

pytestmark = pytest.mark.tierlog_only

LOGINS = (
    Login("SSL"),
    Login("SASL_PLAINTEXT", "PLAIN"),
    Login("SASL_PLAINTEXT", "SCRAM-SHA-256"),
    Login("SASL_SSL", "SCRAM-SHA-512"),
    Login("SASL_SSL", "OAUTHBEARER"),
)

PROGRAM: dict[str, Callable[[], Command]] = {
    "librdkafka": lambda: [sys.executable, PROGRAMS / "rdkafka_login.py"],
    "system-rdkafka": lambda: [installed("system-python"), PROGRAMS / "rdkafka_login.py"],
    "franz-go": lambda: [installed("franz-go-login")],
}


def tool(broker: SecuredTierlog, name: str, line: str, user: str = "admin") -> str:
    settings = broker.java_settings(Login("SASL_PLAINTEXT", "SCRAM-SHA-256"), user)
    place = ["--bootstrap-server", broker.listeners["SASL_PLAINTEXT"], "--command-config"]
    return run(kafka_script(name, *place, settings, *line.split()))


@pytest.fixture(scope="module")
def secured(tmp_path_factory: pytest.TempPathFactory) -> Iterator[SecuredTierlog]:
    """With a user alice, who owns the topics and groups that begin with her name."""
    with SecuredTierlog(tmp_path_factory.mktemp("secured")) as broker:
        for mechanism in ("SCRAM-SHA-256", "SCRAM-SHA-512"):
            credential = f"{mechanism}=[password={PASSWORD}]"
            tool(broker, "kafka-configs", f"--alter --user alice --add-config {credential}")
        tool(
            broker,
            "kafka-acls",
            "--add --allow-principal User:alice --producer --consumer --topic alice- "
            "--group alice- --resource-pattern-type prefixed",
        )
        yield broker


@pytest.mark.parametrize("name", ["java", *PROGRAM])
def test_each_way_to_log_in(secured: SecuredTierlog, name: str) -> None:
    def command(login: Login) -> Command:
        address, topic = secured.listeners[login.protocol], f"alice-{name}-{login}"
        if name != "java":
            return [
                *PROGRAM[name](),
                address,
                topic,
                login.protocol,
                login.mechanism,
                secured.folder,
            ]
        program, *rest = java("JavaLogin", address, topic, secured.java_settings(login))
        return [
            program,
            f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={secured.token_url}",
            *rest,
        ]

    with ThreadPoolExecutor(2 if name == "java" else len(LOGINS)) as pool:
        printed = dict(zip(LOGINS, pool.map(run, [command(it) for it in LOGINS]), strict=True))
    assert printed == dict.fromkeys(LOGINS, "before\nafter\n")


def test_kafka_acls_decides_what_a_user_sees(secured: SecuredTierlog) -> None:
    tool(secured, "kafka-topics", "--create --topic shared")
    acl = "--allow-principal User:alice --operation Read --topic shared"
    tool(secured, "kafka-acls", f"--add {acl}")
    listed = tool(secured, "kafka-acls", "--list --topic shared")
    assert "principal=User:alice, host=*, operation=READ, permissionType=ALLOW" in listed
    assert "shared" in tool(secured, "kafka-topics", "--list", "alice").split()

    tool(secured, "kafka-acls", f"--remove --force {acl}")
    assert all(
        it.startswith("alice-") for it in tool(secured, "kafka-topics", "--list", "alice").split()
    )


def test_kafka_configs_manages_users_and_quotas(secured: SecuredTierlog) -> None:
    alter = "--alter --user bob --add-config"
    tool(secured, "kafka-configs", f"{alter} SCRAM-SHA-256=[iterations=8192,password={PASSWORD}]")
    tool(secured, "kafka-configs", f"{alter} producer_byte_rate=1048576,request_percentage=50")
    described = tool(secured, "kafka-configs", "--describe --user bob")
    for part in ("SCRAM-SHA-256=iterations=8192", "producer_byte_rate=1048576.0", "=50.0"):
        assert part in described
    assert tool(secured, "kafka-topics", "--list", "bob").split() == []

    tool(secured, "kafka-configs", "--alter --user bob --delete-config SCRAM-SHA-256")
    with pytest.raises(subprocess.CalledProcessError):
        tool(secured, "kafka-topics", "--list", "bob")
