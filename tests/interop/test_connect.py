"""Distributed Kafka Connect carries lines from file to topic to file, through restarts."""

from pathlib import Path

from harness.brokers import Broker
from harness.connect import Connect
from harness.wait import wait_for


class Pipeline:
    """An exactly-once `LineSource` and a `LineSink`, with their files."""

    def __init__(self, connect: Connect, folder: Path) -> None:
        self._connect = connect
        self._input, self._output = folder / "input", folder / "output"
        self._lines: list[str] = []
        self._input.touch()
        self._output.touch()

    def add_connectors(self) -> None:
        source = {"connector.class": "LineSource", "topic": "lines", "file": str(self._input)}
        self._connect.add("source", source | {"exactly.once.support": "required"})
        sink = {"connector.class": "LineSink", "topics": "lines", "file": str(self._output)}
        self._connect.add("sink", sink | {"consumer.override.isolation.level": "read_committed"})

    def feed(self, label: str) -> None:
        self._lines += [f"{label}-{n}" for n in range(100)]
        # Replaced whole, so that the source never sees half a line.
        draft = self._input.with_suffix(".new")
        draft.write_text("".join(f"{line}\n" for line in self._lines))
        draft.replace(self._input)

    def check_drained(self) -> None:
        """Every line arrives once and in order, and both connectors have stored their places."""
        count, connect = len(self._lines), self._connect
        wait_for("every line", self._arrived, lambda lines: len(lines) >= count)
        wait_for("the source's offset", lambda: connect.offsets("source") == [{"sent": count}])
        wait_for("the sink's offset", lambda: self._sink_offset() >= count)
        assert self._arrived() == self._lines
        for name in ("source", "sink"):
            assert connect.task_states(name) == ["RUNNING"], name

    def _arrived(self) -> list[str]:
        return self._output.read_text().splitlines()

    def _sink_offset(self) -> int:
        return sum(offset["kafka_offset"] for offset in self._connect.offsets("sink"))


def test_a_source_and_a_sink_carry_on_through_restarts(broker: Broker, tmp_path: Path) -> None:
    broker.admin.create_topic("lines")
    connect = Connect(broker.address, tmp_path)
    pipeline = Pipeline(connect, tmp_path)

    with connect.running():
        pipeline.add_connectors()
        pipeline.feed("first")
        pipeline.check_drained()

        broker.restart()
        pipeline.feed("after-the-brokers-restart")
        pipeline.check_drained()

    pipeline.feed("while-the-worker-is-down")
    broker.crash_and_restart()

    # The new worker finds its connectors and their places in the broker.
    with connect.running():
        pipeline.check_drained()
