"""The sizes that the command line asks for."""

import pytest


@pytest.fixture
def long(pytestconfig: pytest.Config) -> bool:
    return bool(pytestconfig.getoption("long"))
