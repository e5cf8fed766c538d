"""Kafka Streams counts exactly once while it and the broker are killed."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from random import Random
from threading import Event

import pytest

from harness.brokers import Broker
from harness.process import Process
from harness.reader import read_topic
from harness.tools import java
from harness.wait import wait_for
from harness.writer import Outgoing, now_ms, write_topic

PARTITIONS = 3
WORDS = [f"word{n}" for n in range(50)]
KILLS = [{"broker"}] * 3 + [{"application"}] * 2 + [{"broker", "application"}]


@contextmanager
def steady_sentences(broker: Broker, random: Random) -> Iterator[Counter[str]]:
    """Writes sentences throughout the block, and counts their words."""
    counts: Counter[str] = Counter()
    enough = Event()

    def sentences() -> Iterator[Outgoing]:
        while not enough.wait(0.01):
            words = random.choices(WORDS, k=5)
            counts.update(words)
            yield Outgoing(random.randrange(PARTITIONS), now_ms(), " ".join(words).encode())

    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write_topic, broker, "sentences", sentences())
        try:
            yield counts
        finally:
            enough.set()
        writing.result()


def committed_counts(broker: Broker) -> dict[str, list[int]]:
    """Every count that was published for each word, in order."""
    counts = defaultdict(list)
    for message in read_topic(broker, "counts"):
        counts[(message.key() or b"").decode()].append(int(message.value() or b""))
    return counts


def await_output(broker: Broker, application: Process) -> None:
    """Returns once the application is seen at work, having recovered from the last kill."""
    admin = broker.admin

    def written() -> int:
        application.check_alive()
        return sum(admin.end_offsets("counts").values())

    # Recovery writes a few markers, which are not work.
    enough = written() + 100
    wait_for("new counts", written, lambda offsets: offsets > enough)


def test_counts_are_exact_through_kills(
    broker: Broker, pytestconfig: pytest.Config, tmp_path: Path
) -> None:
    seed = pytestconfig.getoption("seed")
    random = Random(seed)
    for topic in ("sentences", "counts"):
        broker.admin.create_topic(topic, PARTITIONS)

    with ExitStack() as running:

        def start() -> Process:
            # RocksDB unpacks its library at each start, and a killed process leaves it behind.
            env = {"ROCKSDB_SHAREDLIB_DIR": str(tmp_path)}
            command = java("WordCount", broker.address, tmp_path / "state")
            return running.enter_context(Process(command, env))

        application = start()
        with steady_sentences(broker, Random(seed)) as expected:
            for victims in random.sample(KILLS, len(KILLS)):
                await_output(broker, application)
                time.sleep(random.uniform(0, 2))
                application.check_alive()
                if "application" in victims:
                    application.close()
                    application = start()
                if "broker" in victims:
                    broker.crash_and_restart()
            await_output(broker, application)

        wait_for(
            "every word to be counted",
            lambda: sum(map(len, committed_counts(broker).values())),
            lambda counted: counted >= expected.total(),
        )
        application.stop()

    each_step = {word: list(range(1, count + 1)) for word, count in expected.items()}
    assert committed_counts(broker) == each_step
    internal = {name.split("-")[-1] for name in broker.admin.topics() if "word-count" in name}
    assert internal == {"repartition", "changelog"}
