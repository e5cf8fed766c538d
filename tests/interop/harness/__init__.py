"""Servers, tools and observers for the interop tests."""
