"""Fixtures that unit tests share."""

import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(scope="module")
def one_blas_thread():
    """On small matrices, BLAS's threads spend most of their time waiting for each other."""
    with threadpool_limits(1, "blas"):
        yield
