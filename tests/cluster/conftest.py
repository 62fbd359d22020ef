"""Fixtures for the deployment's tests, which `make test` leaves out."""

import pytest

from cluster.control_plane import ControlPlane
from cluster.pods import compile_kernels


@pytest.fixture(scope="session")
def kernels(tmp_path_factory):
    """The cache that an image built on this machine would hold."""
    folder = tmp_path_factory.mktemp("kernels")
    compile_kernels(folder)
    return folder


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("control-plane")) as plane:
        plane.start()
        yield plane
