"""Fixtures that all tests share."""

from collections.abc import Iterator

import pytest

from servers import Server, start_server


@pytest.fixture(scope="session")
def server() -> Iterator[Server]:
    """A fully warm `qassay serve` with default settings. For others, call `start_server`."""
    with start_server(warm_up="full") as running:
        yield running
