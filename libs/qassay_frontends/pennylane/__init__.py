"""The front end for PennyLane, which calls a QNode with symbols for its weights."""

from qassay_frontends.record import FrontEnd

FRONT_END = FrontEnd(
    name="pennylane",
    distribution="pennylane",
    accepted="a PennyLane tape, functools.partial(qnode, *arguments)",
    circuit_classes=["pennylane.QNode", "pennylane.tape.QuantumScript"],
    operator_classes=["pennylane.ops.Sum", "pennylane.Hermitian", "pennylane.SparseHamiltonian"],
    noise_classes=["pennylane.NoiseModel", "pennylane.devices.Device"],
    # It spends a third of its import on Cirq, which it uses only with Qualtran.
    unneeded_imports={"cirq": "qualtran"},
)
