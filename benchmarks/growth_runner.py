"""Times reading circuits at a usual size and at ten times that, through a warm runner.

    make bench BENCH=growth_runner

The exit status is 1 if any time grows over twice as much as its input.
"""

import functools
import sys

from harness import report_growth
from qassay.v1 import runner_pb2 as pb
from qassay.v1.runner_pb2_grpc import RunnerServiceStub
from support.servers import start_server

QISKIT = """
from qiskit.circuit import Gate, ParameterVector, QuantumCircuit
from qiskit.quantum_info import SparsePauliOp
circuit = QuantumCircuit(20)
"""
CIRQ = """
import cirq, sympy
q = cirq.LineQubit.range(20)
"""
PENNYLANE = """
import numpy as np, pennylane as qml
node = qml.qnode(qml.device("default.qubit", wires=20))
"""
QASM = "OPENQASM 3.0; qubit[20] q;\n"


def qiskit_gates(scale: int) -> str:
    return f"""{QISKIT}
for k, angle in enumerate(ParameterVector("w", {500 * scale})):
    circuit.ry(2 * angle, k % 20), circuit.cx(k % 19, 19)"""


def qiskit_lines(scale: int) -> str:
    return QISKIT + "".join(f"circuit.rx({k}, {k % 20})\n" for k in range(500 * scale))


def qiskit_nesting(scale: int) -> str:
    return f"""{QISKIT}
for level in range({9 * scale}):
    block = Gate("block", 20, [])
    block.definition, circuit = circuit, QuantumCircuit(20)
    circuit.append(block, range(20), copy=False), circuit.ry(level, range(20))"""


def qiskit_terms(scale: int) -> str:
    return f"""{QISKIT}
words = [format(k, "020b").translate({{48: "Z", 49: "X"}}) for k in range({500 * scale})]
nuclei_observable = SparsePauliOp(words)"""


def cirq_gates(scale: int) -> str:
    return f"""{CIRQ}
angles = enumerate(sympy.symbols("w:{100 * scale}"))
circuit = cirq.Circuit([cirq.ry(w)(q[k % 20]), cirq.CZ(q[k % 19], q[19])] for k, w in angles)"""


def pennylane_gates(scale: int) -> str:
    return f"""{PENNYLANE}
w = np.ones(({4 * scale}, 20))
circuit = node(lambda w: (qml.BasicEntanglerLayers(w, range(20)), qml.expval(qml.Z(0)))[1])"""


def qasm_text(scale: int) -> str:
    lines = (f"input float w{k}; ry(w{k} / 2) q[{k % 20}];\n" for k in range(400 * scale))
    return QASM + "".join(lines)


def main() -> bool:
    with start_server("runner") as server, server.channel() as channel:
        stub = RunnerServiceStub(channel)

        def build(code: str) -> None:
            stub.BuildCircuit(pb.BuildCircuitRequest(source=pb.Source(code=code)))

        def draw(code: str) -> None:
            assert stub.ParseScript(
                pb.ParseScriptRequest(source=pb.Source(code=code))
            ).snapshot.gates

        cases = {
            "Qiskit, 1,000 gates and 500 parameters": (build, qiskit_gates),
            "Qiskit, 500 source lines": (build, qiskit_lines),
            "Qiskit, 9 levels of blocks": (build, qiskit_nesting),
            "Qiskit, 500 terms in the observable": (build, qiskit_terms),
            "Cirq, 200 gates and 100 parameters": (build, cirq_gates),
            "PennyLane, 160 gates and 80 parameters": (build, pennylane_gates),
            "OpenQASM, 400 lines and parameters": (build, qasm_text),
            "The editor's snapshot of 1,000 gates": (draw, qiskit_gates),
        }
        results = []
        for case, (call, source) in cases.items():
            usual, tenfold = (functools.partial(call, source(scale)) for scale in (1, 10))
            usual()  # The framework loads.
            results.append(report_growth(case, usual, tenfold))
    return all(results)


if __name__ == "__main__":
    sys.exit(not main())
