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
    noise_classes=[
        "qiskit_aer.noise.NoiseModel",
        "qiskit_aer.AerSimulator",
        "qiskit_aer.primitives.EstimatorV2",
        "qiskit_aer.primitives.SamplerV2",
    ],
    import_advice="Qiskit 1 and 2 removed execute, opflow and algorithms, and moved Aer to "
    "qiskit_aer. If the script is older, update its imports.",
)
