"""The HTTP API against its own description, and the commands on a terminal."""

import os
import pty
import subprocess
from pathlib import Path

import pytest

from harness.brokers import Tierlog
from harness.tools import installed, tierlog

pytestmark = pytest.mark.tierlog_only

AUTHORIZER = "authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer"
CHECKS = "not_a_server_error,content_type_conformance,response_schema_conformance"

# Without real names, hardly a request would get past "there is no such topic".
CONFIG = """
[dictionaries]
topics = { values = ["orders"] }
groups = { values = ["readers"] }
months = { values = ["this", "last"] }
changes = { values = ["retention.ms=1d"] }

[parameters]
"path.topic" = { dictionary = "topics", probability = 0.8 }
"query.topic" = { dictionary = "topics", probability = 0.8 }
"query.group" = { dictionary = "groups", probability = 0.8 }
"path.month" = { dictionary = "months", probability = 0.8 }
"query.set" = { dictionary = "changes", probability = 0.8 }
"""


def test_schemathesis_finds_no_server_error_and_no_answer_that_differs_from_its_schema(
    tmp_path: Path,
) -> None:
    """The tail is left out, since its answer never ends. It takes what the fetch route takes."""
    flags = [f"--set={AUTHORIZER}", "--set=super.users=User:ANONYMOUS", "--set=meter.period.ms=1s"]
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    with Tierlog(tmp_path / "data", flags) as broker:
        broker.command("topic", "create", "orders", "--partitions=2")
        broker.command("group", "seek", "readers", "--topic=orders", "--to=start")
        (tmp_path / "plan.toml").write_text(broker.command("plan", "example"))
        broker.command("plan", "apply", tmp_path / "plan.toml")
        broker.command("account", "set", "acme", "--plan=standard", "--prefix=ord")
        produce = [str(tierlog()), "topic", "produce", "orders", "--url", broker.url]
        subprocess.run(produce, input=b"a\n\xff\n", check=True)

        command = [
            str(installed("python") / "schemathesis"),
            *("run", f"{broker.url}/v1/openapi.json", f"--checks={CHECKS}", "--seed=1"),
            f"--max-examples={os.environ.get('SCHEMATHESIS_EXAMPLES', '10')}",
            f"--phases={os.environ.get('SCHEMATHESIS_PHASES', 'fuzzing')}",
            "--exclude-path=/v1/topics/{topic}/tail",
            "--request-timeout=70",
        ]
        # Deletions go last, so that the other routes have something to work on.
        for method in ["--exclude-method=DELETE", "--include-method=DELETE"]:
            ran = subprocess.run([*command, method], cwd=tmp_path, capture_output=True, text=True)
            print(ran.stdout, ran.stderr)
            assert ran.returncode == 0


@pytest.mark.parametrize(("answer", "is_kept"), [("\n", True), ("no\n", True), (" Y\n", False)])
def test_a_terminal_is_asked_before_a_topic_is_deleted(
    tmp_path: Path, answer: str, is_kept: bool
) -> None:
    with Tierlog(tmp_path) as broker:
        broker.command("topic", "create", "orders")
        keyboard, terminal = pty.openpty()
        os.write(keyboard, answer.encode())
        delete = [str(tierlog()), "topic", "delete", "orders", "--url", broker.url]
        ran = subprocess.run(delete, stdin=terminal, capture_output=True, text=True, check=False)
        os.close(keyboard)
        os.close(terminal)
        assert "deletes orders and its 0 records" in ran.stderr
        assert (ran.returncode, "orders" in broker.admin.topics()) == (int(is_kept), is_kept)
