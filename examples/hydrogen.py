import pennylane as qml
from pennylane import numpy as np

coordinates = np.array([[0, 0, 0], [0, 0, 1.4]], requires_grad=False)  # In bohr.
H, n_qubits = qml.qchem.molecular_hamiltonian(["H", "H"], coordinates)


@qml.qnode(qml.device("default.qubit", wires=n_qubits))
def energy(theta):
    qml.BasisState(np.array([1, 1, 0, 0], requires_grad=False), wires=range(n_qubits))
    qml.DoubleExcitation(theta, wires=[0, 1, 2, 3])
    return qml.expval(H)


theta = np.array(0.0)
optimizer = qml.GradientDescentOptimizer(0.4)
for _ in range(40):
    theta = optimizer.step(energy, theta)
print(f"{energy(theta):.6f} hartree")
