"""Fixtures that all tests share."""

import signal
from collections.abc import Iterator

import pytest

from support.servers import Server, start_server

# A shell's background jobs ignore Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def server() -> Iterator[Server]:
    """A fully warm `qassay serve` with default settings. For others, call `start_server`."""
    with start_server(warm_up="full") as running:
        yield running
