"""The guardrails and metrics that the statevector evaluators take from a circuit."""

from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from qassay.v1.runner_pb2 import Artifact
from qassay_discovery.circuits.gradient_map import gradient_map
from qassay_discovery.circuits.reading import read_circuit
from qassay_discovery.judging.checks import Check, CheckOutcome, failure
from qassay_discovery.statevector.coupling import CoupledConfig, Edge
from qassay_engine.arrays import Floats
from qassay_engine.circuit import Circuit
from qassay_engine.counting.prices import depth, t_count, two_qubit_gates

METHOD = "statevector_sampling"


class SubmittedCircuit:
    """A submitted circuit that must have `qubit_count` qubits."""

    def __init__(self, artifact: Artifact, qubit_count: int) -> None:
        self.artifact = artifact
        self._qubit_count = qubit_count
        self.converts = Check("ir_conversion", "Circuit converts to elementary gates", self._read)
        self.fits = Check("qubit_count", f"Exactly {qubit_count} qubits", self._check_width)

    @cached_property
    def circuit(self) -> Circuit:
        return read_circuit(self.artifact)

    @cached_property
    def costs(self) -> dict[str, int]:
        gates = self.circuit.gates
        return {
            "two_qubit_gates": two_qubit_gates(gates),
            "depth": depth(gates),
            "t_count": t_count(gates),
        }

    def coupling_guardrails(self, config: CoupledConfig) -> list[Check]:
        """Returns the guardrail `coupling`, or none if the config couples all qubits."""
        if (edges := config.edges) is None:
            return []
        return [Check("coupling", "Gates join only coupled qubits", lambda: self._check_on(edges))]

    def _check_on(self, edges: list[Edge]) -> CheckOutcome | None:
        """A wider gate needs every pair of its qubits coupled, since its price assumes that."""
        for gate in self.circuit.gates:
            for a, b in combinations(sorted(gate.all_qubits), 2):
                if (a, b) not in edges:
                    pairs = ", ".join(f"{low}-{high}" for low, high in edges) or "none"
                    return failure(
                        f"Qubits {a} and {b} are not coupled, and {gate.describe()} joins them. "
                        f"Use two-qubit gates on the coupled pairs: {pairs}."
                    )
        return None

    def _read(self) -> None:
        self.circuit  # noqa: B018 - reading it is the check

    def _check_width(self) -> CheckOutcome | None:
        if self.circuit.qubit_count == self._qubit_count:
            return None
        return failure(
            f"The circuit must have {self._qubit_count} qubits, and has "
            f"{self.circuit.qubit_count}. Use the width that the entry is given."
        )


def sampled_gradient_map(
    circuit: Circuit, gradients: Floats, objective: str
) -> dict[str, Any] | None:
    """Returns the variance of gradients[sample, parameter] by the program's lines.

    Samples with an undefined derivative are left out. With under two left, there is no map.
    """
    gradients = gradients[(np.abs(gradients) < 1e100).all(axis=1)]
    if len(gradients) < 2:
        return None
    variances = gradients.var(axis=0, ddof=1).tolist()
    return gradient_map(
        circuit, variances, variances, method=METHOD, objective=objective, samples=len(gradients)
    )
