"""Nothing that was acknowledged or billed changes, whatever fails."""

import subprocess
import sys
from pathlib import Path

import pytest

from harness.network import sealed_off
from harness.process import environment
from harness.tools import installed, tierlog

pytestmark = pytest.mark.tierlog_only

LIMIT_SECONDS = 500


def fault_run(seed: int, folder: Path, *flags: str) -> tuple[int, str]:
    """The exit status and the story of one run."""
    for tool in ("ip", "minio", "etcd-3.4"):  # The run has no network to fetch them with.
        installed(tool)
    story = folder / "run.log"
    with story.open("w") as output:
        status = subprocess.call(
            sealed_off([sys.executable, "-m", "cluster.fault_run", str(seed), folder, *flags]),
            cwd=Path(__file__).parents[1],
            env=environment({"TIERLOG_BIN": str(tierlog())}),
            stdout=output,
            stderr=output,
            timeout=LIMIT_SECONDS,
        )
    print(f"{story.read_text()}\nThe logs and the data are in {folder}")
    return status, story.read_text()


def test_the_history_holds_through_every_fault(seed: int, tmp_path: Path) -> None:
    status, _ = fault_run(seed, tmp_path)

    assert status == 0


def test_a_broker_that_does_not_truncate_is_caught(tmp_path: Path) -> None:
    status, story = fault_run(1, tmp_path, "--faults=depose", "--sabotage=truncation")

    assert status != 0, "only a debug build can be sabotaged"
    assert "replicas differ" in story
