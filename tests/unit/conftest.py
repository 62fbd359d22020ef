"""Fixtures that unit tests share."""

import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(scope="module", autouse=True)
def one_blas_thread():
    """Workers have one too. On small matrices, more would mostly wait for each other."""
    with threadpool_limits(1, "blas"):
        yield
