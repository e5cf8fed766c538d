"""Runs the Rust tests in `broker/metastore/tests/etcd` and `tests/cluster`, which need etcd."""

import subprocess

import pytest

pytestmark = pytest.mark.tierlog_only


def test_the_store_on_etcd_passes_the_suite_and_outlasts_its_faults() -> None:
    # These wait for elections and leases, and not for a core.
    test = ["cargo", "test", "--workspace", "--test=etcd", "--", "--test-threads=4"]
    subprocess.run(test, check=True)


def test_brokers_on_etcd_make_a_cluster() -> None:
    test = ["cargo", "test", "--workspace", "--test=cluster", "--", "--test-threads=4"]
    subprocess.run(test, check=True)
