"""franz-go's own tests of `pkg/kgo` pass. `run`, beside this file, gives them a network."""

import re
import socket
import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness.cluster import local_cluster
from harness.process import environment
from harness.tools import installed

# These need a broker with logins.
LEFT_OUT = "SCRAM|OAuth"

# Every other test passes on one Apache Kafka 4.4.0. This one skips itself there too, because both
# brokers advertise Produce from version 0.
EXPECTED_EXCEPTIONS = {"TestIssueProduceBrokerTooOldFailsRecords": "SKIP"}

LIMIT_SECONDS = 3600


@pytest.fixture
def seeds(request: pytest.FixtureRequest, tmp_path: Path) -> Iterator[list[str]]:
    """The address of each broker."""
    if request.config.getoption("cluster"):
        with local_cluster(tmp_path) as cluster:
            yield [member.address for member in cluster.members]
    else:
        yield [request.getfixturevalue("broker").address]


@pytest.mark.timeout(LIMIT_SECONDS + 60)
def test_kgo(seeds: list[str], tmp_path: Path, capfd: pytest.CaptureFixture[str]) -> None:
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "start this with franz_go/run"
    program = installed("franz-go")
    log = tmp_path / "kgo.log"
    flags = ["-test.v", f"-test.skip={LEFT_OUT}", f"-test.timeout={LIMIT_SECONDS}s"]
    env = environment({"KGO_SEEDS": ",".join(seeds), "KGO_TEST_RF": str(len(seeds))})

    with log.open("w") as stderr:
        output = subprocess.run(
            [program, *flags],
            cwd=program.parent,
            env=env,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
        ).stdout

    ended = re.findall(r"^ *--- (PASS|FAIL|SKIP): (\S+)", output, re.MULTILINE)
    started = re.findall(r"^=== RUN +(\S+)", output, re.MULTILINE)
    results = dict.fromkeys(started, "UNFINISHED") | {name: result for result, name in ended}
    print(f"{output}\nThe clients' logs are in {log}")
    with capfd.disabled():
        print(dict(Counter(results.values())))
    assert re.search(r"^(PASS|FAIL)$", output, re.MULTILINE), "the tests did not run to their end"
    assert {"TestGroupETL", "TestShareGroupETL", "TestTxnEtl"} <= results.keys()
    assert {name: it for name, it in results.items() if it != "PASS"} == EXPECTED_EXCEPTIONS
