"""Reads scripts in this process, and compares a reading with the script's own cost."""

import functools
import sys
import textwrap

import numpy as np
import pytest

from qassay.v1.runner_pb2 import BuildCircuitRequest, Source
from qassay_engine.errors import QassayError
from qassay_engine.observable import parse_observable
from qassay_runner.problems.building import build_circuit
from qassay_wire.protocol import params_to_proto
from support.circuit_matrices import unitary

_LETTERS = {
    (0, 0): np.eye(2),
    (1, 0): np.array([[0, 1], [1, 0]]),
    (1, 1): np.array([[0, -1j], [1j, 0]]),
    (0, 1): np.diag([1, -1]),
}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Runs each test in a folder of its own, and forgets the modules that it wrote there."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    for path in tmp_path.glob("*.py"):
        sys.modules.pop(path.stem, None)


def joined(*parts):
    return "\n".join(textwrap.dedent(part).strip("\n") for part in parts) + "\n"


def read(*parts, observable="", circuit="", params=None):
    source = Source(code=joined(*parts), circuit_variable=circuit, params=params_to_proto(params))
    return build_circuit(BuildCircuitRequest(source=source, observable=observable))


def refusal(*parts, **options):
    """Returns the message with which a script's cost is refused."""
    try:
        response = read(*parts, **options)
    except QassayError as error:
        assert error.code == "unsupported_cost", error.message
        return error.message
    assert not response.observable
    return response.cost_refusal


def weight_names(response):
    data = {found.name for found in response.inputs}
    return [name for name in response.circuit.parameters if name not in data]


def cost_at(response, weights):
    """Returns a reading's cost from dense matrices."""
    values = dict(zip(weight_names(response), weights, strict=True))
    values |= {found.name: found.value for found in response.inputs}
    width = response.circuit.qubit_count
    state = unitary(response.circuit, [values[name] for name in response.circuit.parameters])[:, 0]
    total = 0.0
    for (x, z), coefficient in parse_observable(response.observable, width).items():
        factors = [_LETTERS[x >> q & 1, z >> q & 1] for q in reversed(range(width))]
        total += coefficient * np.vdot(state, functools.reduce(np.kron, factors) @ state).real
    return total


def assert_reads_its_cost(setup, training, tolerance=1e-9, own="cost"):
    """Compares the reading of a script with what its function gives when nothing is hooked.

    The setup defines that function, of a flat vector, and the start `x0`, whose entries differ.
    """
    response = read(setup, training)
    assert response.observable, response.cost_refusal or response.assumptions
    namespace = {"__name__": "oracle"}
    exec(joined(setup), namespace)
    start = np.array(namespace["x0"], dtype=float)
    assert sorted(response.starting_point) == pytest.approx(sorted(start), abs=1e-6)
    places = [int(np.argmin(abs(start - value))) for value in response.starting_point]
    for point in np.random.default_rng(7).uniform(0, 2 * np.pi, (2, len(start))):
        expected = np.asarray(eval(own, namespace)(point)).real.item()
        assert cost_at(response, point[places]) == pytest.approx(expected, abs=tolerance)
    return response
