"""The fixtures that most tests share, and the choice of broker."""

import re
from collections.abc import Callable, Iterator

import pytest

from clients import CLIENTS, LIBRARIES
from clients.client import Client, Library
from harness.brokers import Broker, Kafka, Tierlog

BROKERS = {"tierlog": Tierlog, "kafka": Kafka}


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--broker", choices=BROKERS, default="tierlog", help="the broker to test")
    parser.addoption("--seed", type=int, default=1, help="decides the kills and other faults")
    parser.addoption("--runs", type=int, default=1, help="how many seeds a fault run takes")
    parser.addoption("--long", action="store_true", help="measure failovers and moves at full size")
    parser.addoption("--cluster", action="store_true", help="give franz-go's tests three brokers")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "seed" in metafunc.fixturenames:
        first = metafunc.config.getoption("seed")
        metafunc.parametrize("seed", range(first, first + metafunc.config.getoption("runs")))


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.getoption("broker") != "tierlog":
        left_out = [item for item in items if item.get_closest_marker("tierlog_only")]
        config.hook.pytest_deselected(items=left_out)
        items[:] = [item for item in items if item not in left_out]


@pytest.fixture(scope="module")
def broker(
    pytestconfig: pytest.Config, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[Broker]:
    """A broker with default settings, shared by the tests of one file."""
    with BROKERS[pytestconfig.getoption("broker")](tmp_path_factory.mktemp("broker")) as broker:
        yield broker


@pytest.fixture(params=CLIENTS, ids=lambda client: client.name)
def client(request: pytest.FixtureRequest) -> Client:
    """Each client in turn."""
    client: Client = request.param
    return client


@pytest.fixture(params=LIBRARIES, ids=lambda library: library.name)
def library(request: pytest.FixtureRequest) -> Library:
    """Each library in turn."""
    library: Library = request.param
    return library


@pytest.fixture
def topic(request: pytest.FixtureRequest) -> str:
    """A topic name that no other test uses."""
    return re.sub(r"[^a-z0-9]+", "-", request.node.name).strip("-")


@pytest.fixture
def group(topic: str) -> str:
    """A group name that no other test uses."""
    return f"readers-of-{topic}"


@pytest.fixture
def report(capfd: pytest.CaptureFixture[str]) -> Callable[[str], None]:
    """Prints a figure, even for a test that passes. It shows with `-n 0`."""

    def show(line: str) -> None:
        with capfd.disabled():
            print(f"\n{line}")

    return show
