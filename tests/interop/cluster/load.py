"""librdkafka's producers and consumers, each in a thread that notes what it is told."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import count
from random import Random
from typing import Any

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

from cluster.history import History, Outcome, Partition, Reading, Record, Transaction, Write
from harness.wait import PATIENCE_SECONDS
from harness.writer import now_ms

Settings = Mapping[str, Any]

VALUE_BYTES = 200
WRITE_PAUSE_SECONDS = 0.01
TRANSACTION_PAUSE_SECONDS = 0.05
REPLAY_SECONDS = 3
ABORTED_SHARE = 0.3

log = logging.getLogger(__name__)


def value_of(name: str) -> bytes:
    return Random(name).randbytes(VALUE_BYTES)


class Client(ABC):
    def __init__(
        self, name: str, history: History, partitions: Sequence[Partition], settings: Settings
    ) -> None:
        self.name = name
        self.history = history
        self._partitions = partitions
        self._settings = {"client.id": name, "logger": log, **settings}
        self._random = Random(name)
        self._stopping = threading.Event()

    @contextmanager
    def running(self) -> Iterator[None]:
        """On leaving the block, the client finishes what it has begun."""
        thread = threading.Thread(target=self._run_and_report, daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stopping.set()
        thread.join(PATIENCE_SECONDS)
        if thread.is_alive():
            raise TimeoutError(f"{self.name} did not finish")

    def _run_and_report(self) -> None:
        try:
            self._run()
        except Exception as error:
            log.exception("%s failed", self.name)
            self._complain(repr(error))

    def _complain(self, error: object) -> None:
        self.history.errors.append(f"client error: {self.name}: {error}")

    @abstractmethod
    def _run(self) -> None: ...


class Writer(Client):
    """An idempotent producer. It retries for ever, so every record must be acknowledged."""

    _sent = 0

    def _run(self) -> None:
        settings = {"enable.idempotence": True, "message.timeout.ms": 0}
        producer = Producer(self._settings | settings)
        while not self._stopping.wait(WRITE_PAUSE_SECONDS):
            self._send(producer)
            producer.poll(0)
        if unsent := producer.flush(PATIENCE_SECONDS / 2):
            self._complain(f"{unsent} records were never acknowledged")

    def _send(self, producer: Producer, transaction: Transaction | None = None) -> None:
        partition = self._random.choice(self._partitions)
        write = Write(self.name, self._sent, partition, now_ms(), transaction)
        self.history.writes[write.name] = write
        self._sent += 1

        def delivered(error: KafkaError | None, message: Message) -> None:
            if error is None:
                # The answer to a retry need not have an offset.
                offset = message.offset()
                write.offset = offset if offset is not None and offset >= 0 else None
                write.acknowledged_ms = now_ms()
            elif transaction is None:
                self._complain(f"{write.name}: {error}")

        value = value_of(write.name)
        producer.produce(
            partition.topic, value, write.name, partition=partition.number, on_delivery=delivered
        )


class TransactionalWriter(Writer):
    """Commits most transactions and aborts the rest. One that fails is aborted too."""

    forced_aborts = 0

    def _run(self) -> None:
        producer = Producer(self._settings | {"transactional.id": self.name})
        _retry(producer.init_transactions)
        for number in count():
            if self._stopping.wait(TRANSACTION_PAUSE_SECONDS):
                return
            transaction = Transaction(f"{self.name}/{number}")
            try:
                transaction.outcome = self._transact(producer, transaction)
            except KafkaException as failure:
                if not failure.args[0].txn_requires_abort():
                    raise
                self._give_up(producer, failure)
                transaction.outcome = Outcome.ABORTED

    def _transact(self, producer: Producer, transaction: Transaction) -> Outcome:
        producer.begin_transaction()
        for _ in range(self._random.randint(2, 6)):
            self._send(producer, transaction)
        # An abort would drop what is unsent, and leave nothing in the log to hide.
        producer.flush(PATIENCE_SECONDS)
        if self._random.random() < ABORTED_SHARE:
            _retry(producer.abort_transaction)
            return Outcome.ABORTED
        _retry(producer.commit_transaction)
        return Outcome.COMMITTED

    def _give_up(self, producer: Producer, failure: KafkaException) -> None:
        log.warning("%s must abort: %s", self.name, failure)
        self.forced_aborts += 1
        _retry(producer.abort_transaction)


def _retry(call: Callable[[float], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            call(PATIENCE_SECONDS)
        except KafkaException as failure:
            if not failure.args[0].retriable() or time.monotonic() > deadline:
                raise
        else:
            return


class Reader(Client):
    """Follows its partitions from offset 0."""

    _reading: Reading

    def has_read(self, final: Mapping[Partition, Sequence[Record]]) -> bool:
        seen = {
            (partition, record)
            for reading in list(self.history.readings)
            if reading.reader == self.name
            for partition, records in list(reading.logs.items())
            for record in records
        }
        return all((partition, it) in seen for partition, log in final.items() for it in log)

    @property
    def committed_only(self) -> bool:
        return self._settings.get("isolation.level") != "read_uncommitted"

    def _run(self) -> None:
        with closing(self._consumer()) as consumer:
            self._assign(consumer)
            while not self._stopping.is_set():
                self._poll(consumer)

    def _consumer(self, overrides: Settings | None = None) -> Consumer:
        settings = {
            "group.id": self.name,
            "enable.auto.commit": False,
            "auto.offset.reset": "error",
            "check.crcs": True,
        }
        return Consumer({**self._settings, **settings, **(overrides or {})})

    def _assign(self, consumer: Consumer) -> None:
        self._begin_reading()
        consumer.assign([TopicPartition(*partition, 0) for partition in self._partitions])

    def _begin_reading(self) -> None:
        self._reading = Reading(self.name, self.committed_only)
        self.history.readings.append(self._reading)

    def _poll(self, consumer: Consumer) -> None:
        for message in consumer.consume(500, 0.1):
            if error := message.error():
                self._on_error(error, message)
                continue
            topic, number, offset = message.topic(), message.partition(), message.offset()
            assert topic is not None
            assert number is not None
            assert offset is not None
            name = (message.key() or b"").decode()
            if message.value() != value_of(name):
                self._complain(f"the value of {name} is damaged")
            self._reading.logs[Partition(topic, number)].append(Record(offset, name))

    def _on_error(self, error: KafkaError, message: Message) -> None:
        lost_place = (KafkaError._AUTO_OFFSET_RESET, KafkaError._LOG_TRUNCATION)
        if error.fatal() or error.code() in (*lost_place, KafkaError._BAD_MSG):
            self._complain(error)
        else:
            log.warning("%s: %s", self.name, error)


class Replayer(Reader):
    """Starts again from offset 0 every few seconds, and so reads from the bucket."""

    def _run(self) -> None:
        while not self._stopping.is_set():
            with closing(self._consumer()) as consumer:
                self._assign(consumer)
                deadline = time.monotonic() + REPLAY_SECONDS
                while time.monotonic() < deadline and not self._stopping.is_set():
                    self._poll(consumer)


class GroupReader(Reader):
    """The one member of a group, which resumes from its commits after each rebalance."""

    def _run(self) -> None:
        settings = {
            "enable.auto.commit": True,
            "auto.commit.interval.ms": 500,
            "auto.offset.reset": "earliest",
            "session.timeout.ms": 6000,
            "heartbeat.interval.ms": 500,
        }
        with closing(self._consumer(settings)) as consumer:
            topics = sorted({partition.topic for partition in self._partitions})
            consumer.subscribe(topics, on_assign=lambda *_: self._begin_reading())
            while not self._stopping.is_set():
                self._poll(consumer)


class Snapshot(Reader):
    """Reads partitions that nobody writes to, up to their ends."""

    def take(self) -> dict[Partition, list[Record]]:
        self._ended: set[object] = set()
        deadline = time.monotonic() + PATIENCE_SECONDS
        settings = {"enable.partition.eof": True, "fetch.wait.max.ms": 10}
        with closing(self._consumer(settings)) as consumer:
            self._assign(consumer)
            while len(self._ended) < len(self._partitions):
                if time.monotonic() > deadline:
                    raise TimeoutError(f"{self.name} did not reach the end of every partition")
                self._poll(consumer)
        return {partition: self._reading.logs.get(partition, []) for partition in self._partitions}

    def _on_error(self, error: KafkaError, message: Message) -> None:
        if error.code() == KafkaError._PARTITION_EOF:
            self._ended.add((message.topic(), message.partition()))
        else:
            super()._on_error(error, message)
