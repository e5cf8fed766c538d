"""Runs the Rust tests in `tests/minio`, which need MinIO."""

import os
import subprocess

import pytest

from harness.tools import tierlog

pytestmark = pytest.mark.tierlog_only


def run(*arguments: str) -> None:
    test = ["cargo", "test", "--workspace", "--test=minio", "--", *arguments]
    subprocess.run(test, env=os.environ | {"TIERLOG_BIN": str(tierlog())}, check=True)


def test_tiering_holds_through_faults() -> None:
    # Most of these tests wait for the broker's retries and deadlines, and not for a core.
    run("--test-threads=4", "--skip=calibration::")


def test_the_cost_simulator_predicts_the_meters() -> None:
    # These keep to a schedule, which the others would upset.
    run("--test-threads=3", "calibration::")
