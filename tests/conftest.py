"""Fixtures that all tests share."""

import gc
import signal
from collections.abc import Iterator

import pytest
from threadpoolctl import threadpool_limits

from support.servers import Server, start_server

# A shell's background jobs ignore Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
# With every library and test loaded, frequent collections took a seventh of the time.
gc.set_threshold(50_000)


def pytest_collection_finish():
    gc.freeze()
    threadpool_limits(1)  # The cores are already shared among several processes of tests.


@pytest.fixture(scope="session")
def server() -> Iterator[Server]:
    """A fully warm `qassay serve` with default settings. For others, call `start_server`."""
    with start_server(warm_up="full") as running:
        yield running
