import numpy as np
from qiskit.circuit.library import efficient_su2
from qiskit.primitives import StatevectorEstimator
from qiskit.quantum_info import SparsePauliOp
from scipy.optimize import minimize

n = 8
ansatz = efficient_su2(n, reps=3)
bonds = [("ZZ", [q, q + 1], -1.0) for q in range(n - 1)]
H = SparsePauliOp.from_sparse_list(bonds + [("X", [q], -0.5) for q in range(n)], n)


def energy(weights):
    return StatevectorEstimator().run([(ansatz, H, weights)]).result()[0].data.evs


print(minimize(energy, np.full(ansatz.num_parameters, 0.1), method="COBYLA").fun)
