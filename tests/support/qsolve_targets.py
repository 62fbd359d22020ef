"""Circuits, a recording target and a textbook mitigation for the tests of qsolve's executor."""

import functools

import numpy as np
from qiskit import QuantumCircuit

from qsolve._metering.executor import Executor
from qsolve.backends import Backend, SampleResult, get_backend


def ghz(width: int) -> QuantumCircuit:
    circuit = QuantumCircuit(width)
    circuit.h(0)
    for qubit in range(1, width):
        circuit.cx(qubit - 1, qubit)
    circuit.measure_all()
    return circuit


def tilted(width: int, seed: int = 0) -> QuantumCircuit:
    """Returns an entangled circuit with unequal probabilities, whose angles depend on `seed`."""
    angles = iter(np.random.default_rng(seed).uniform(0.5, 2.5, 2 * width))
    circuit = QuantumCircuit(width)
    for qubit in range(width):
        circuit.ry(next(angles), qubit)
    for qubit in range(1, width):
        circuit.cx(qubit - 1, qubit)
    for qubit in range(width):
        circuit.rx(next(angles), qubit)
    circuit.measure_all()
    return circuit


def executor(target: str = "sim-cpu", seed: int = 0, **limits) -> Executor:
    return Executor(shared_backend(target), seed=seed, **limits)


shared_backend = functools.cache(get_backend)


class Scripted(Backend):
    """Records its batches, and answers with `counts`, or else with zeros."""

    target, provider, device = "qpu", "fake", "scripted"

    def __init__(self, counts: dict[str, int] | None = None) -> None:
        self.counts = counts
        self.batches = []

    def sample(self, circuit, shots, seed):
        counts = self.counts or {"0" * circuit.num_clbits: shots}
        return SampleResult(dict(counts), sum(counts.values()))

    def sample_batch(self, circuits, shots, seeds):
        self.batches.append((list(circuits), shots, list(seeds)))
        return super().sample_batch(circuits, shots, seeds)


def invert_readout(sample: SampleResult) -> dict[str, float]:
    """Returns the counts times the inverse of the dense assignment matrix, clipped at 0."""
    errors = sample.metadata["readout"]
    matrix = functools.reduce(np.kron, [[[1 - a, b], [a, 1 - b]] for a, b in reversed(errors)])
    keys = [f"{index:0{len(errors)}b}" for index in range(len(matrix))]
    solved = np.linalg.solve(matrix, [sample.counts.get(key, 0) / sample.shots for key in keys])
    return {key: float(p) for key, p in zip(keys, solved, strict=True) if p > 0}
