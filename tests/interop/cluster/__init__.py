"""Tests of three brokers on etcd."""
