"""PennyLane's QNodes and tapes, read by calling them with symbols for weights."""

from qassay_frontends.record import FrontEnd

FRONT_END = FrontEnd(
    name="pennylane",
    distribution="pennylane",
    accepted="a PennyLane tape, functools.partial(qnode, *arguments)",
    circuit_classes=["pennylane.QNode", "pennylane.tape.QuantumScript"],
    operator_classes=["pennylane.ops.Sum", "pennylane.Hermitian", "pennylane.SparseHamiltonian"],
    # It spends a third of its import on Cirq, which it uses only with Qualtran.
    unneeded_imports={"cirq": "qualtran"},
)
