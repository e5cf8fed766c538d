"""Runs the Rust tests in `tests/minio`, which need MinIO."""

import os
import subprocess

import pytest

from harness.tools import tierlog

pytestmark = pytest.mark.tierlog_only


def test_tiering_holds_through_faults() -> None:
    # Most of these tests wait for the broker's retries and deadlines, and not for a core.
    test = ["cargo", "test", "--workspace", "--test=minio", "--", "--test-threads=4"]
    subprocess.run(test, env=os.environ | {"TIERLOG_BIN": str(tierlog())}, check=True)
