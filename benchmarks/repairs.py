"""Runs a default `qassay repair` on ten plateaus, across frameworks and causes.

One counts as repaired if a verified repair cuts its shots a hundredfold. The times are wall times.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support.servers import QASSAY

QISKIT = """
import numpy as np
from qiskit.circuit import ParameterVector, QuantumCircuit
from qiskit.circuit.library import efficient_su2, real_amplitudes
from qiskit.quantum_info import SparsePauliOp
"""
PENNYLANE = "import pennylane as qml\nfrom pennylane import numpy as np\n"
PLATEAUS = {
    "deep_su2.py": f"""{QISKIT}
reps = 40
circuit = efficient_su2(12, reps=reps, entanglement="circular")
nuclei_observable = "Z0*Z1 + X5"
""",
    "parity.py": f"""{QISKIT}
circuit = real_amplitudes(16, reps=2, entanglement="pairwise")
nuclei_observable = "preset:global_z"
""",
    "ising_chain.py": f"""{QISKIT}
circuit = real_amplitudes(12, reps=30, entanglement="pairwise")
nuclei_observable = "preset:tfim"
""",
    "heavy_weights.py": f"""{QISKIT}
rng, n = np.random.default_rng(3), 14
edges = [(a, b, rng.uniform(50, 400)) for a in range(n) for b in range(a) if rng.random() < 0.6]
t, circuit = ParameterVector("t", 4), QuantumCircuit(n)
circuit.h(range(n))
for gamma, beta in (t[:2], t[2:]):
    for a, b, weight in edges:
        circuit.rzz(weight * gamma, a, b)
    circuit.rx(2 * beta, range(n))
nuclei_observable = SparsePauliOp.from_sparse_list([("ZZ", [a, b], w) for a, b, w in edges], n)
""",
    "entangling_layers.py": f"""{PENNYLANE}
n, depth = 13, 20
@qml.qnode(qml.device("default.qubit", wires=n))
def cost(weights):
    qml.StronglyEntanglingLayers(weights, range(n))
    return qml.expval(qml.Z(0) @ qml.Z(1))
weights = np.random.uniform(0, 2 * np.pi, (depth, n, 3), requires_grad=True)
qml.AdamOptimizer().step(cost, weights)
""",
    "bit_string.py": f"""{PENNYLANE}
n, target = 13, 0b1011001110100
@qml.qnode(qml.device("default.qubit", wires=n))
def chances(weights):
    for layer in weights:
        for wire, angle in enumerate(layer):
            qml.RY(angle, wire)
        for wire in range(n - 1):
            qml.CZ([wire, wire + 1])
    return qml.probs(range(n))
weights = np.random.uniform(0, 2 * np.pi, (3, n), requires_grad=True)
qml.grad(lambda weights: 1 - chances(weights)[target])(weights)
""",
    "bricks.py": """
import cirq, sympy
qubits, circuit, LAYERS = cirq.LineQubit.range(13), cirq.Circuit(), 60
for layer in range(LAYERS):
    circuit.append(cirq.rx(sympy.Symbol(f"x{layer}_{q.x}"))(q) for q in qubits)
    circuit.append(cirq.ry(sympy.Symbol(f"y{layer}_{q.x}"))(q) for q in qubits)
    circuit.append(cirq.CZ(*qubits[k : k + 2]) for k in range(layer % 2, 12, 2))
nuclei_observable = cirq.X(qubits[6]) * cirq.X(qubits[7])
""",
    "string_order.py": """
import cirq, sympy
qubits = cirq.LineQubit.range(16)
circuit = cirq.Circuit(cirq.ry(sympy.Symbol(f"a{q.x}"))(q) for q in qubits)
circuit.append(cirq.CNOT(a, b) for a, b in zip(qubits[::2], qubits[1::2]))
circuit.append(cirq.ry(sympy.Symbol(f"b{q.x}"))(q) for q in qubits)
xs, zs = (cirq.PauliString(letter.on_each(qubits)) for letter in (cirq.X, cirq.Z))
nuclei_observable = -xs - 0.5 * zs
""",
    "ladder.qasm": """OPENQASM 3.0;
include "stdgates.inc";
input array[float[64], 30, 14] w;
qubit[14] q;
for int layer in [0:29] {
    for int k in [0:13] { ry(w[layer, k]) q[k]; }
    for int k in [0:12] { cx q[k], q[k + 1]; }
}
""",
    "noisy.py": f"""{QISKIT}
from qiskit_aer.noise import depolarizing_error
n, n_layers = 5, 40
t, circuit = iter(ParameterVector("t", n * n_layers)), QuantumCircuit(n)
for _ in range(n_layers):
    for q in range(n):
        circuit.ry(next(t), q)
    for q in range(n - 1):
        circuit.cz(q, q + 1)
        circuit.append(depolarizing_error(0.02, 2), [q, q + 1])
nuclei_observable = "preset:tfim"
""",
}


def is_repaired(name: str, folder: str) -> bool:
    Path(folder, name).write_text(PLATEAUS[name])
    began = time.perf_counter()
    done = subprocess.run([*QASSAY, "repair", name, "--json"], cwd=folder, capture_output=True)
    found, seconds = json.loads(done.stdout), time.perf_counter() - began
    verified = [repair for repair in found.get("repairs", []) if repair["verified"]]
    gains = ", ".join(f"{one['kind']} {one['shot_ratio']:,.0f}x" for one in verified)
    print(f"{name:22}{seconds:5.0f} s  {gains or found.get('finding') or found}", flush=True)
    return any(repair["shot_ratio"] >= 100 for repair in verified)


if __name__ == "__main__":
    names = sys.argv[1:] or list(PLATEAUS)
    with tempfile.TemporaryDirectory() as scratch:
        count = sum(is_repaired(name, scratch) for name in names)
    print(f"{count} of {len(names)} repaired. The target is 8 in 10.")
    sys.exit(count < 0.8 * len(names))
