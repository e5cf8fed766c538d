"""Writers and readers of every kind on a cluster, and the verdict on what they saw."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from cluster.batches import is_stable
from cluster.history import History, Logs, Partition
from cluster.load import (
    GroupReader,
    Reader,
    Replayer,
    Settings,
    Snapshot,
    TransactionalWriter,
    Writer,
)
from harness.cluster import Cluster
from harness.wait import wait_for
from harness.writer import now_ms

UNCOMMITTED = {"isolation.level": "read_uncommitted"}


class Workload:
    def __init__(
        self,
        cluster: Cluster,
        partitions: Sequence[Partition],
        writing: Settings | None = None,
        reading: Settings | None = None,
    ) -> None:
        self.history = history = History()
        self._cluster = cluster
        self._partitions = partitions
        writing = {"bootstrap.servers": cluster.address, **(writing or {})}
        self._reading = reading = {"bootstrap.servers": cluster.address, **(reading or {})}
        in_rack = {"client.rack": cluster.members[-1].rack}
        self.transactional = [
            TransactionalWriter(f"transactional-{n}", history, partitions, writing) for n in (1, 2)
        ]
        self._writers = [Writer("idempotent", history, partitions, writing), *self.transactional]
        self._followers = [
            Reader("uncommitted", history, partitions, reading | UNCOMMITTED),
            Reader("in-rack", history, partitions, reading | in_rack),
            GroupReader("group", history, partitions, reading),
        ]
        self._replayer = Replayer("replayer", history, partitions, reading)

    @contextmanager
    def running(self) -> Iterator[None]:
        """On leaving the block, the writers finish and the readers must catch up."""
        with ExitStack() as followers:
            for follower in self._followers:
                followers.enter_context(follower.running())
            with ExitStack() as others:
                for client in (self._replayer, *self._writers):
                    others.enter_context(client.running())
                self.await_progress()
                yield
                self.await_progress()
            self._await_followers()

    def await_progress(self) -> None:
        """Returns once each writer has had a new record acknowledged, and so has each partition."""
        since_ms = now_ms()

        def stalled() -> set[object]:
            assert not self.history.errors, self.history.errors[:10]
            writes = list(self.history.writes.values())
            new = [it for it in writes if it.sent_ms >= since_ms and it.acknowledged_ms]
            writers = {writer.name for writer in self._writers} - {it.writer for it in new}
            return {*writers, *set(self._partitions) - {it.partition for it in new}}

        wait_for("writes to go on", stalled, lambda stalled: not stalled)

    def violations(self) -> Iterator[str]:
        return self.history.violations(self._everything, self._committed)

    def summary(self) -> str:
        writes = self.history.writes.values()
        transactions = {write.transaction for write in writes if write.transaction}
        outcomes = Counter(transaction.outcome.name.lower() for transaction in transactions)
        read = sum(len(log) for reading in self.history.readings for log in reading.logs.values())
        return f"{len(writes)} records written, {read} read, transactions {dict(outcomes)}"

    def _await_followers(self) -> None:
        # A transaction's markers may follow the answer to its commit.
        wait_for("every transaction to end", self._is_stable)
        self._everything = self._snapshot("final-uncommitted", UNCOMMITTED)
        self._committed = self._snapshot("final-committed", {})

        def behind() -> list[str]:
            final = {False: self._everything, True: self._committed}
            return [it.name for it in self._followers if not it.has_read(final[it.committed_only])]

        try:
            wait_for("the readers to catch up", behind, lambda it: not it)
        except TimeoutError as error:  # The verdict may say why.
            self.history.errors.append(f"stalled: {error}")

    def _is_stable(self) -> bool:
        return all(is_stable(self._cluster, partition) for partition in self._partitions)

    def _snapshot(self, name: str, settings: Settings) -> Logs:
        return Snapshot(name, self.history, self._partitions, {**self._reading, **settings}).take()
