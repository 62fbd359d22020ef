"""What the candidates' zygotes load, and what their forks do with a candidate.

A fork costs in proportion to its zygote's size, so each framework has a zygote of its own. So has
Qiskit with its transpiler's plugins, which double its size and take a second to load.
"""

import importlib
import random
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from qassay.v1 import runner_pb2 as pb
from qassay_runner.candidates import program
from qassay_runner.candidates.imports import guard_imports
from qassay_runner.sandbox import confinement
from qassay_runner.sandbox.prints import redirect_prints
from qassay_runner.sandbox.scratch import move_into
from qassay_runner.sandbox.task import SandboxTask
from qassay_server.workers.codec import decode_task

# None of these transpiles: once a process has, its forks hang in the transpiler.
_WARM_UP_PROGRAMS = {
    "qiskit": """
import math
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector
def build(n):
    circuit, free = QuantumCircuit(n), ParameterVector("t", n)
    for gate in "h x y z s sdg t tdg sx".split():
        getattr(circuit, gate)(0)
    for q in range(1, n):
        circuit.ry(free[q], q), circuit.rz(-Parameter(f"p{q}") / 2, q), circuit.rx(math.pi, q)
        circuit.cx(q - 1, q), circuit.cz(q - 1, q)
    return circuit
""",
    "cirq": """
import cirq, sympy
def build(n):
    q = cirq.LineQubit.range(n)
    circuit = cirq.Circuit(cirq.H(q[0]), cirq.X(q[0]), cirq.rx(0.5)(q[0]))
    for a, b, t in zip(q, q[1:], sympy.symbols(f"t:{n}")):
        circuit.append([cirq.ry(t)(b), cirq.rz(-t / 2)(b), cirq.CNOT(a, b), cirq.CZ(a, b)])
    return circuit
""",
    "stim": """
import stim
def build(n):
    circuit = stim.Circuit("R 0 1")
    circuit.append("M", [0, 1])
    circuit.append("DETECTOR", [stim.target_rec(-1)], [0])
    return circuit + circuit * n
""",
}
FRAMEWORKS = tuple(_WARM_UP_PROGRAMS)
# Python specializes a function over its first few calls, and each fork would do that anew.
_WARM_UP_COUNT = 12

_shared_generators: list[Any] = []


def import_framework(framework: str, *unneeded: str) -> None:
    """Imports a framework into a zygote, as if some other packages were not installed."""
    confinement.prepare()
    importlib.import_module("numpy.random")
    # One of Cirq's dependencies imports gRPC if it can, and a zygote must not.
    hidden = ("grpc", *unneeded)
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    importlib.import_module(framework)
    for name in hidden:
        del sys.modules[name]


def warm_up(subject: str) -> None:
    """Imports a framework or the `transpiler`, and does once the set-up that each child would."""
    framework = "qiskit" if subject == "transpiler" else subject
    import_framework(framework)
    if subject == "transpiler":
        from qiskit.transpiler import generate_preset_pass_manager

        # At a higher level this starts the transpiler's threads, and forks would hang.
        generate_preset_pass_manager(optimization_level=1, basis_gates=["cx", "u"])
    program.track_lines()
    is_stim = framework == "stim"
    request = pb.BuildCandidateRequest(
        program=_WARM_UP_PROGRAMS[framework],
        entry="build",
        calls=[pb.EntryCall(arguments=[4])],
        task=pb.CANDIDATE_TASK_STIM_CIRCUIT if is_stim else pb.CANDIDATE_TASK_QUANTUM_CIRCUIT,
    )
    for _ in range(_WARM_UP_COUNT):
        program.build_candidate(request)
    kinds = (random.Random, np.random.Generator, np.random.RandomState)
    namespaces = [getattr(module, "__dict__", {}) for module in list(sys.modules.values())]
    found = (value for namespace in namespaces for value in list(namespace.values()))
    # Python itself reseeds the `random` module's generator in a fork.
    unique = {id(v): v for v in found if type(v) in kinds and v is not vars(random)["_inst"]}
    _shared_generators[:] = unique.values()
    _reseed()


def handler(data: bytes, send: Callable[[bytes], None]) -> None:
    """Sends a candidate's response. Its prints go to the worker's peer sockets."""
    task = decode_task(SandboxTask, data)
    move_into(task.scratch)
    redirect_prints()
    confinement.confine(task)
    _reseed()
    guard_imports(program.FILENAME, program.track_lines)
    request = pb.BuildCandidateRequest.FromString(task.request)
    send(program.build_candidate(request).SerializeToString())


def _reseed() -> None:
    """Keeps forks from drawing alike, which would make a random candidate look deterministic."""
    for generator in _shared_generators:
        if isinstance(generator, np.random.Generator):
            generator.bit_generator.advance(random.getrandbits(128))  # type: ignore[attr-defined]
        else:  # NumPy's old generator takes ten times as long to seed itself.
            generator.seed(random.getrandbits(32))
