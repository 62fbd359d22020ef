"""Library gates cross from a sandbox, and count as Qiskit counts them."""

from support.sandboxed_workflows import INPUT, before_quantum, client_of, write_workflow

LIBRARY_GATES = """
    import itertools
    from qiskit import transpile
    from qiskit.circuit import library
    from qiskit.quantum_info import SparsePauliOp

    labels = ["".join(p) for p in itertools.product("XY", repeat=4) if p.count("Y") % 2]
    operator = SparsePauliOp(labels, np.arange(1, 9) / 10)
    circuit = QuantumCircuit(5)
    circuit.append(library.PauliEvolutionGate(operator, 0.3), range(4))
    circuit.append(library.ModularAdderGate(2), range(4))
    circuit.append(library.C3XGate(), range(4))
    circuit.measure_all()
    ctx.sampler.run([circuit], shots=10)
    basis = ["cx", "rz", "sx", "x"]
    compiled = transpile(circuit, basis_gates=basis, optimization_level=1, seed_transpiler=0)
    seen = [compiled.count_ops()["cx"], compiled.depth()]
"""


def test_a_sandboxed_run_counts_the_gates_that_qiskit_does(server, tmp_path):
    folder = write_workflow(tmp_path, before_quantum(LIBRARY_GATES))
    result = client_of(server).run(folder, INPUT).result
    stats = result.quality.circuit
    assert [stats.two_qubit_gates, stats.depth] == result.answer["seen"]
