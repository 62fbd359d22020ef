"""Puts a skeleton on a coupling map, with every qubit ending where it began."""

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np
from qiskit import QuantumCircuit
from qiskit.transpiler import CouplingMap, PassManager
from qiskit.transpiler.passes import SabreSwap
from qiskit.transpiler.passes.routing.algorithms import ApproximateTokenSwapper

from qassay_discovery.circuit_edits.skeleton import Pair, Skeleton, Step
from qassay_discovery.circuit_edits.translating import cx_steps, skeleton_of


def routed(skeleton: Skeleton, edges: Sequence[Pair]) -> Skeleton | None:
    """Returns an equal skeleton with blocks only on edges, or None if they leave a pair apart."""
    bridged, coupling = _bridged(skeleton, edges), CouplingMap(edges)
    if bridged is None or len(bridged.blocks) <= len(skeleton.blocks):
        return bridged
    if coupling.size() < len(skeleton.last) or not coupling.is_connected():
        return bridged
    return min(bridged, _swapped(skeleton, coupling), key=lambda found: len(found.blocks))


def _swapped(skeleton: Skeleton, coupling: CouplingMap) -> Skeleton:
    """Routes it by Qiskit's SABRE, and then swaps the qubits back."""
    circuit = QuantumCircuit(len(skeleton.last))
    for qubit, other in skeleton.steps():
        if isinstance(other, np.ndarray):
            circuit.unitary(other, qubit)
        else:
            circuit.cz(qubit, other)
    coupling.make_symmetric()
    manager = PassManager(SabreSwap(coupling, heuristic="decay", seed=0, trials=4))
    moved = manager.run(circuit)
    homes = {
        place: circuit.find_bit(qubit).index
        for qubit, place in manager.property_set["final_layout"].get_virtual_bits().items()
    }
    for pair in ApproximateTokenSwapper(coupling.graph.to_undirected(), seed=0).map(homes):
        moved.swap(*pair)
    return skeleton_of(moved).cancelled()


def _bridged(skeleton: Skeleton, edges: Sequence[Pair]) -> Skeleton | None:
    """Makes each distant CZ of 4 entanglers for every qubit between its ends."""
    steps: list[Step] = []
    for qubit, other in skeleton.steps():
        if isinstance(other, np.ndarray):
            steps.append((qubit, other))
        elif not (path := _path(qubit, other, edges)):
            return None
        elif len(path) == 2:
            steps.append((qubit, other))
        else:
            steps += _distant_cz(path)
    return Skeleton.from_steps(steps, len(skeleton.last)).cancelled()


def _distant_cz(path: list[int]) -> Iterator[Step]:
    """Joins the path's end to the parity of the rest, and then to that without its start."""
    for first in (0, 1):
        ladder = [(path[k], path[k + 1]) for k in range(first, len(path) - 2)]
        for pair in ladder:
            yield from cx_steps(*pair)
        yield path[-2], path[-1]
        for pair in reversed(ladder):
            yield from cx_steps(*pair)


def _path(start: int, end: int, edges: Sequence[Pair]) -> list[int] | None:
    paths = {start: [start]}
    pending = deque([start])
    while pending and end not in paths:
        here = pending.popleft()
        for there in (a + b - here for a, b in edges if here in (a, b)):
            if there not in paths:
                paths[there] = [*paths[here], there]
                pending.append(there)
    return paths.get(end)
