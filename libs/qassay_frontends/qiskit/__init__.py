"""The front end for Qiskit, which reads gates through their definitions."""

from qassay_frontends.record import FrontEnd

FRONT_END = FrontEnd(
    name="qiskit",
    distribution="qiskit",
    accepted="a Qiskit QuantumCircuit",
    circuit_classes=["qiskit.QuantumCircuit"],
    operator_classes=[
        "qiskit.quantum_info.SparsePauliOp",
        "qiskit.quantum_info.SparseObservable",
        "qiskit.quantum_info.Pauli",
    ],
    import_advice="Qiskit 1 and 2 removed execute, opflow and algorithms, and moved Aer to "
    "qiskit_aer. If the script is older, update its imports.",
)
