"""Child processes. They inherit stderr, so pytest shows their logs beside a failure."""

import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from signal import SIGTERM
from typing import Self

from harness.loopback import HOST, is_listening
from harness.wait import PATIENCE_SECONDS, wait_for

Command = Sequence[str | Path]


def environment(extra: Mapping[str, str]) -> dict[str, str]:
    """Our environment, less whatever could configure a server or lead it off this machine."""
    foreign = ("AWS_", "ETCD_", "KAFKA_", "KCAT_", "MINIO_", "TIERLOG_")
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(foreign) and not name.upper().endswith("_PROXY")
    } | dict(extra)


def run(command: Command, stdin: str = "") -> str:
    """Runs a command that must succeed, and returns what it printed."""
    return subprocess.run(
        command,
        input=stdin,
        stdout=subprocess.PIPE,
        text=True,
        env=environment({}),
        timeout=PATIENCE_SECONDS,
        check=True,
    ).stdout


class Process:
    """A command in the background, killed on leaving its `with` block."""

    def __init__(
        self, command: Command, env: Mapping[str, str] | None = None, log: Path | None = None
    ) -> None:
        """With `log`, stderr is appended to that file."""
        self._stdout = tempfile.TemporaryFile()  # noqa: SIM115 (closed by `close`)
        with log.open("ab") if log else nullcontext() as stderr:
            self._child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=self._stdout,
                stderr=stderr,
                env=environment(env or {}),
            )
        self._stopped = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def await_port(self, port: int, host: str = HOST) -> None:
        def listening() -> bool:
            self.check_alive()
            return is_listening(port, host)

        wait_for(f"a server on port {port}", listening)

    def output(self) -> str:
        """All that was printed so far."""
        self.check_alive()
        descriptor = self._stdout.fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode()

    def lines(self) -> list[str]:
        """The whole lines printed so far."""
        return self.output().split("\n")[:-1]

    def signal(self, number: int) -> None:
        self.check_alive()
        self._child.send_signal(number)

    def stop(self, number: int = SIGTERM) -> int:
        """Sends the signal and returns the exit status."""
        self.check_alive()
        self._stopped = True
        self._child.send_signal(number)
        return self._child.wait(PATIENCE_SECONDS)

    def close(self) -> None:
        """Sends SIGKILL, unless the process has ended."""
        self._child.kill()
        self._child.wait()
        self._stdout.close()

    def check_alive(self) -> None:
        """Fails if the process ended before it was asked to."""
        if not self._stopped and (status := self._child.poll()) is not None:
            raise ChildProcessError(f"{self._child.args!r} exited with status {status}")
