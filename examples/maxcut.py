import numpy as np
from qiskit import transpile
from qiskit.circuit.library import qaoa_ansatz
from qiskit.quantum_info import SparsePauliOp
from qiskit_ibm_runtime import EstimatorV2, QiskitRuntimeService
from rustworkx.generators import generalized_petersen_graph
from scipy.optimize import minimize

p = 2
edges = generalized_petersen_graph(50, 8).edge_list()  # 100 nodes and 150 edges.
H = SparsePauliOp.from_sparse_list([("ZZ", edge, 0.5) for edge in edges], 100)
backend = QiskitRuntimeService().backend("ibm_fez")
circuit = transpile(qaoa_ansatz(H, reps=p), backend, seed_transpiler=1)


def minus_cut(angles):
    job = EstimatorV2(backend).run([(circuit, H.apply_layout(circuit.layout), angles)])
    return job.result()[0].data.evs - len(edges) / 2


print(minimize(minus_cut, np.full(2 * p, 0.3), method="COBYLA"))
