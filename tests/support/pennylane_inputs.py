"""What the tests of the PennyLane front end share. Importing it skips them without PennyLane."""

import functools

import numpy as np
import pytest

from qassay_frontends import read_object

qml = pytest.importorskip("pennylane")
pnp = qml.numpy

WIRES = ["a", 3, "aux", 0]
DATA = pnp.array([0.3, -0.7, 1.1], requires_grad=False)
HAAR = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4, 2)) @ [1, 1j])[0]


def hamiltonian(q):
    return 0.5 * qml.X(q[0]) @ qml.Y(q[1]) - 0.3 * qml.Z(q[1]) + 0.2 * qml.I(q[0])


def read(function, *arguments, wires=WIRES, **keywords):
    qnode = qml.QNode(function, qml.device("default.qubit", wires=wires))
    return read_object(functools.partial(qnode, *arguments, **keywords))
