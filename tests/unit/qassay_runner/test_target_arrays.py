"""Which of a script's arrays could be its target."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import Operator, Statevector, random_unitary
from scipy.sparse import identity

from qassay.v1 import runner_pb2 as pb
from qassay_engine.errors import QassayError
from qassay_frontends import read_object
from qassay_runner.problems.target_arrays import likely_arrays

ANY, MATRIX = pb.SCRIPT_TARGET_ANY, pb.SCRIPT_TARGET_CIRCUIT
U = random_unitary(4, seed=1).data
H = np.diag([1.0, 2, 3, 4])
X = np.eye(2)[::-1]


@pytest.mark.parametrize(
    ("variables", "wanted", "names"),
    [
        ({"X": X, "H": H, "U": U, "times": np.arange(4), "wires": [0, 1]}, ANY, ["U"]),
        ({"U": U, "copy": Operator(U), "names": ["1", "0"], "kind": np.ndarray}, ANY, ["U"]),
        ({"X": X, "U": U.tolist()}, ANY, ["U"]),
        ({"psi": U[:, :1], "U": U}, ANY, ["psi", "U"]),
        ({"psi": U[:, 0], "U": U}, pb.SCRIPT_TARGET_STATE, ["psi"]),
        ({"psi": U[:, 0], "U": U}, MATRIX, ["U"]),
        ({"X": X, "H": H, "U": U}, pb.SCRIPT_TARGET_HAMILTONIAN, ["H"]),
        ({"X": X, "mistyped": H}, MATRIX, ["X", "mistyped"]),
        ({"swap": np.eye(4)[[0, 2, 1, 3]], "mistyped": U + 0.1}, MATRIX, ["swap", "mistyped"]),
        ({"X": X, "mistyped": (U + 0.1).tolist()}, MATRIX, ["X", "mistyped"]),
    ],
)
def test_pieces_yield_to_the_whole_but_not_to_a_mistake(variables, wanted, names):
    assert list(likely_arrays(variables, wanted)) == names


def test_a_circuits_own_arrays_do_not_compete_with_it():
    circuit = QuantumCircuit(2)
    circuit.ry(0.3, 0)
    circuit.cx(0, 1)
    own = Operator(circuit)
    variables = {"own": own, "mirrored": own.reverse_qargs(), "psi": Statevector(circuit), "X": X}
    found = likely_arrays(variables | {"inverse": own.adjoint()}, ANY, read_object(circuit).circuit)
    assert list(found) == ["inverse"]


def test_a_wide_array_is_refused_before_it_is_built():
    with pytest.raises(QassayError, match="too wide"):
        likely_arrays({"X": X, "U": identity(2**20)}, ANY)
