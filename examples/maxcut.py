"""QAOA for MaxCut on a 3-regular graph of 100 nodes. The cost is minus the share of cut edges."""

from qiskit.circuit import ParameterVector, QuantumCircuit
from qiskit.quantum_info import SparsePauliOp
from rustworkx.generators import generalized_petersen_graph

N_LAYERS = 2

graph = generalized_petersen_graph(50, 7)
edges, n = graph.edge_list(), len(graph)

circuit = QuantumCircuit(n)
circuit.h(range(n))
for gamma, beta in zip(
    ParameterVector("gamma", N_LAYERS), ParameterVector("beta", N_LAYERS), strict=True
):
    for first, second in edges:
        circuit.rzz(gamma, first, second)
    circuit.rx(beta, range(n))

terms = [("ZZ", edge, 0.5 / len(edges)) for edge in edges]
nuclei_observable = SparsePauliOp.from_sparse_list([*terms, ("", [], -0.5)], n)
