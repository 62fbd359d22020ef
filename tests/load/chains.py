"""An ansatz of any size whose costs, variances and algebra are known without simulating it.

Each layer is RXX on every bond of a chain, then RZ on every site, each with its own angle. By the
Jordan-Wigner map these rotate neighbouring pairs of 2n Majorana modes, and Z on site q is the
product of modes 2q and 2q + 1. So all is known from the rotation of two vectors of length 2n.
"""

import functools
from dataclasses import dataclass

import numpy as np

from qassay.v1.circuit_pb2 import Angle, Circuit, Expression, Instruction
from qassay.v1.runner_pb2 import Source
from qassay_wire.protocol import params_to_proto

_SCRIPT = """\
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

n, layers = params["n_qubits"], params["n_layers"]
angles = iter(ParameterVector({label!r}, layers * (2 * n - 1)))
ansatz = QuantumCircuit(n)
for _ in range(layers):
    for qubit in range(n - 1):
        ansatz.rxx(next(angles), qubit, qubit + 1)
    for qubit in range(n):
        ansatz.rz(next(angles), qubit)
"""


@dataclass(frozen=True)
class Chain:
    """The ansatz, with Z on `site` as its cost. `label` names its parameters."""

    qubits: int
    layers: int
    site: int = 0
    label: str = "t"

    @property
    def observable(self) -> str:
        return f"Z{self.site}"

    @property
    def gates(self) -> list[tuple[str, list[int]]]:
        bonds = [("rxx", [qubit, qubit + 1]) for qubit in range(self.qubits - 1)]
        return self.layers * (bonds + [("rz", [qubit]) for qubit in range(self.qubits)])

    @property
    def parameters(self) -> list[str]:
        return [f"{self.label}[{index}]" for index in range(len(self.gates))]

    @property
    def algebra_dimension(self) -> int:
        """That of so(2n)."""
        return self.qubits * (2 * self.qubits - 1)

    def source(self) -> Source:
        sizes = params_to_proto({"n_qubits": self.qubits, "n_layers": self.layers})
        return Source(code=_SCRIPT.format(label=self.label), params=sizes)

    def circuit(self) -> Circuit:
        return Circuit(
            qubit_count=self.qubits,
            parameters=self.parameters,
            expressions=[Expression(parameter=index) for index in range(len(self.gates))],
            instructions=[
                Instruction(gate=gate, qubits=qubits, angles=[Angle(expression=index)])
                for index, (gate, qubits) in enumerate(self.gates)
            ],
        )

    def costs(self, points: np.ndarray) -> np.ndarray:
        """Returns the cost at each of points[draw, parameter]."""
        modes = np.zeros((2 * self.qubits, 2, len(points)))
        modes[2 * self.site, 0] = modes[2 * self.site + 1, 1] = 1
        planes = _planes(self.qubits, self.layers)
        for low, angle in zip(planes[::-1], points.T[::-1], strict=True):
            cos, sin, (a, b) = np.cos(angle), np.sin(angle), modes[low : low + 2]
            modes[low : low + 2] = cos * a - sin * b, sin * a + cos * b
        return (modes[::2, 0] * modes[1::2, 1] - modes[1::2, 0] * modes[::2, 1]).sum(axis=0)

    def variances(self) -> np.ndarray:
        """Returns each derivative's variance over uniform angles."""
        return _variances(self.qubits, self.layers, self.site)


def _planes(qubits: int, layers: int) -> list[int]:
    """Returns the lower of the two modes that each gate rotates."""
    return layers * [*range(1, 2 * qubits - 1, 2), *range(0, 2 * qubits, 2)]


@functools.cache
def _variances(qubits: int, layers: int, site: int) -> np.ndarray:
    """Carries the mean square weight of each pair of modes backwards, once for each derivative."""
    planes = _planes(qubits, layers)
    weights = np.zeros((2 * qubits, 2 * qubits, len(planes)))
    weights[2 * site, 2 * site + 1] = weights[2 * site + 1, 2 * site] = 1
    for gate, low in reversed(list(enumerate(planes))):
        both = slice(low, low + 2)
        # A pair with one mode in the plane is spread evenly over it. The others commute.
        spread = weights[both].mean(axis=0)
        spread[both] = 0
        inside = weights[both, both].copy()
        weights[..., gate] = inside[..., gate] = 0
        weights[both], weights[:, both] = spread, spread[:, None]
        weights[both, both] = inside
    return np.trace(weights[::2, 1::2])


def ising_energy(couplings: list[float], fields: list[float]) -> float:
    """Returns the lowest energy of -ΣJ ZZ - Σh X on an open chain, by the same map."""
    return -float(np.linalg.svd(np.diag(fields) + np.diag(couplings, 1), compute_uv=False).sum())
