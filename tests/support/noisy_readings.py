"""Builds a script's or an object's noisy problem in this process, and simulates it densely."""

import asyncio
import functools
import itertools

import numpy as np
from qiskit.circuit.library import get_standard_gate_name_mapping
from scipy.linalg import expm

from qassay._calls.analyze import build_request
from qassay.v1 import trainability_pb2 as pb
from qassay_server.problems.problem import pose_problem
from qassay_trainability.noisy_problem import NoisyProblem
from support.script_readings import joined, read

_PAULIS = {
    "I": np.eye(2),
    "X": np.eye(2)[::-1],
    "Y": np.array([[0, -1j], [1j, 0]]),
    "Z": np.diag([1, -1]),
}
_STANDARD = get_standard_gate_name_mapping()


def problem_of(circuit, observable=None, **options):
    """Returns the problem of a circuit object, as a worker reads the client's request."""
    request = build_request(circuit, observable, options)
    request.observable = request.observable or request.circuit.reading.observable
    return NoisyProblem(request, holding=True)


def script_problem(*parts, observable="", **noise):
    """Returns a script's problem as a worker reads it, and as the service poses it."""
    built, settings = read(*parts, observable=observable), pb.Settings(noise=noise)
    source = pb.AnalyzeRequest(source={"code": joined(*parts)}).source
    posed = asyncio.run(pose_problem(source, built, observable, (), settings.noise))
    if posed.refusal:
        raise posed.refusal
    settings.inputs.extend(posed.inputs)
    task = pb.AnalyzeRequest(circuit=built.circuit, observable=posed.observable, settings=settings)
    return NoisyProblem(task, holding=True), posed


def noisy_cost(problem, point):
    return dense_cost(problem.noisy.circuit, problem.noisy.observable, point)


def ideal_cost(problem, point):
    return dense_cost(problem.ideal.circuit, problem.observable, point)


def dense_cost(circuit, observable, point):
    """Returns an observable's mean after gates and channels, from the density matrix."""
    masks = [x | z for x, z in observable]
    read_out = {q for q in range(circuit.qubit_count) if any(mask >> q & 1 for mask in masks)}
    qubits = sorted(read_out.union(*(gate.all_qubits for gate in circuit.gates)))
    assert len(qubits) <= 9
    variables = circuit.expressions.evaluate(np.array([point], dtype=float))[0]
    density = np.zeros([2] * 2 * len(qubits), complex)
    density.flat[0] = 1
    for gate in circuit.gates:
        if gate.name == "channel":
            own = gate.qubits
            action = np.einsum(
                "ij,iab,jdc->abcd",
                gate.array,
                _strings(len(own)),
                _strings(len(own)),
                optimize=True,
            )
            action = action / 2 ** len(own)
        else:
            own, matrix = _unitary(gate, variables)
            action = np.einsum("ac,bd->abcd", matrix, matrix.conj())
        axes = [qubits.index(qubit) for qubit in reversed(own)]
        axes += [axis + len(qubits) for axis in axes]
        moved = np.moveaxis(density, axes, range(len(axes)))
        mapped = action.reshape(4 ** len(own), -1) @ moved.reshape(4 ** len(own), -1)
        density = np.moveaxis(mapped.reshape(moved.shape), range(len(axes)), axes)
    total = 0.0
    for (x, z), coefficient in observable.items():
        letters = ["IXZY"[(x >> q & 1) + 2 * (z >> q & 1)] for q in qubits]
        total += coefficient * np.sum(_string(letters).T * density.reshape(2 ** len(qubits), -1))
    return total.real


def _string(letters):
    return functools.reduce(np.kron, [_PAULIS[letter] for letter in letters], np.eye(1))


@functools.cache
def _strings(width):
    return np.array([_string(letters) for letters in itertools.product("IXYZ", repeat=width)])


def _unitary(gate, variables):
    """Returns a gate's targets and then its controls, with its matrix on them."""
    angles = [
        a.offset + (0 if a.variable is None else a.scale * variables[a.variable])
        for a in gate.angles
    ]
    if gate.name == "pauli_rotation":
        matrix = expm(-0.5j * angles[0] * _string(gate.letters[::-1]))
    elif gate.name == "state_preparation":
        matrix = np.outer(gate.array, np.eye(len(gate.array))[0])
    else:
        matrix = (
            gate.array
            if gate.name == "unitary"
            else _STANDARD[gate.name].base_class(*angles).to_matrix()
        )
    matrix = matrix.conj().T if gate.inverse else matrix
    for _, value in gate.controls:
        on, off = np.diag([1 - value, value]), np.diag([value, 1 - value])
        matrix = np.kron(on, matrix) + np.kron(off, np.eye(len(matrix)))
    return (*gate.qubits, *(qubit for qubit, _ in gate.controls)), matrix


def assert_reads_noisy_cost(setup, training, tolerance=1e-9, own="cost"):
    """Compares a script's noisy problem with what its function gives when nothing is hooked."""
    problem, posed = script_problem(setup, training)
    namespace = {"__name__": "oracle"}
    exec(joined(setup), namespace)
    start = np.array(namespace["x0"], dtype=float)
    places = [int(np.argmin(abs(start - value))) for value in posed.built.starting_point]
    point = np.random.default_rng(7).uniform(0, 2 * np.pi, len(start))
    expected = np.asarray(eval(own, namespace)(point)).real.item()
    assert abs(noisy_cost(problem, point[places]) - expected) < tolerance
    return problem, posed
