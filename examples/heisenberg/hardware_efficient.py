"""Hardware-efficient: RY and RZ on every qubit, between chains of CX gates."""

from qiskit.circuit.library import efficient_su2

n_qubits = params.get("n_qubits", 10)
n_layers = params.get("n_layers", n_qubits // 2)

ansatz = efficient_su2(n_qubits, entanglement="linear", reps=n_layers)

nuclei_observable = "preset:heisenberg"
