"""The work of preparing wide circuits, as counts of Python's steps, and the algebra behind it."""

import random
import sys
from functools import reduce
from operator import xor

import pytest
from qiskit.circuit import ParameterVector, QuantumCircuit

from qassay_engine.cost import Cost
from qassay_engine.gradients import path_walks
from qassay_engine.gradients.analysis import analyze_gradients
from qassay_engine.gradients.interface import GradientSettings
from qassay_engine.lie import binary, summarize_lie
from qassay_engine.lie.budget import TimeBudget
from qassay_engine.lowering import lower
from qassay_engine.observable import parse_observable
from qassay_engine.pauli import Pauli
from qassay_engine.resources import Resources
from qassay_engine.spans import PauliTable, Span
from qassay_frontends import read_object
from qassay_lint.dead import live_parameters
from qassay_wire.circuits import circuit_from_proto

HEISENBERG = "preset:heisenberg"


def layered(width, pairs_of, gate="cx", shuffled=False, text=""):
    """Two layers of RZ, RY and an entangler, which may be laid along a random line of qubits."""
    line = random.Random(0).sample(range(width), width) if shuffled else range(width)
    circuit, angles = QuantumCircuit(width), iter(ParameterVector("t", 4 * width))
    for _ in range(2):
        for qubit in line:
            circuit.rz(next(angles), qubit)
            circuit.ry(next(angles), qubit)
        for a, b in pairs_of(width):
            getattr(circuit, gate)(line[a], line[b])
    text = text or " + ".join(f"X{qubit} + Z{qubit}" for qubit in line)
    lowered = lower(circuit_from_proto(read_object(circuit).circuit)[0])
    return lowered, parse_observable(text, width)


def ladder(width):
    return [(qubit, qubit + 1) for qubit in range(width - 1)]


def steps(work):
    """Returns how many lines of Python a call runs."""
    count, outer = 0, sys.gettrace()

    def trace(*_):
        nonlocal count
        count += 1
        return trace

    sys.settrace(trace)
    try:
        work()
    finally:
        sys.settrace(outer)
    return count


@pytest.mark.parametrize(
    "shape",
    [
        {"pairs_of": ladder},
        {"pairs_of": ladder, "shuffled": True},
        {"pairs_of": lambda width: ladder(width)[::-1]},
        {"pairs_of": lambda width: [*ladder(width), (width - 1, 0)]},
        {"pairs_of": lambda width: ladder(width)[::2] + ladder(width)[1::2], "text": HEISENBERG},
    ],
    ids=["ladder", "shuffled", "reversed", "ring", "bricks"],
)
def test_reducing_a_ladder_takes_steps_in_proportion_to_its_width(shape):
    def count(width):
        lowered, observable = layered(width, **shape)
        return steps(lambda: live_parameters(lowered, observable, 0))

    assert count(360) < 3.3 * count(120)


def test_a_ladders_exact_gradients_take_steps_in_proportion_to_its_width():
    def count(width):
        problem = layered(width, ladder)
        return steps(lambda: analyze_gradients(Cost(*problem), GradientSettings(), Resources()))

    analyze_gradients(Cost(*layered(2, ladder)), GradientSettings(), Resources())  # It compiles.
    assert count(360) < 3.3 * count(120)


def test_naming_a_ladders_algebra_takes_steps_in_proportion_to_its_width(monkeypatch):
    def count(width):
        lowered, found = layered(width, ladder)[0], []
        taken = steps(lambda: found.append(summarize_lie(lowered, time_budget_s=100)))
        assert found[0].name == f"su(2^{width})"
        return taken

    monkeypatch.setattr(binary, "_MOST_LETTERS_BY_HAND", 0)
    assert count(360) < 3.5 * count(120)


def test_a_paths_cone_is_traced_without_visiting_the_other_gates(monkeypatch):
    def count(width):
        gates = path_walks.tabulate_gates(Cost(*layered(width, ladder, "cz")))
        return steps(lambda: path_walks.cone_of_paths({Pauli(x=1 << 40): 1.0}, gates, width))

    monkeypatch.setattr(path_walks, "_trace_cone", path_walks._trace_cone.py_func)
    assert count(320) < 1.5 * count(80)


def vectors(seed, width):
    """Yields light and heavy vectors, many of which are near earlier ones or sums of them."""
    rng, seen = random.Random(seed), [0]
    for _ in range(200):
        light = 1 << rng.randrange(width) ^ 1 << rng.randrange(width)
        near, other = rng.choice(seen[-5:]), rng.choice(seen)
        heavy = rng.getrandbits(rng.randint(1, width))
        seen.append(rng.choice([light, heavy, near ^ light, near ^ other, near]))
        yield seen[-1]


@pytest.mark.parametrize("width", [7, 70, 300])
def test_a_table_agrees_with_comparing_each_string(width):
    table, rows = PauliTable(), []
    for index, pauli in enumerate(map(Pauli, vectors(1, width), vectors(2, width))):
        expected = sum(row.anticommutes(pauli) << k for k, row in enumerate(rows))
        assert table.anticommuting(pauli) == expected
        if index % 3:
            table.append(pauli)
            rows.append(pauli)


def test_the_anticommutation_graph_agrees_with_comparing_each_pair(monkeypatch):
    monkeypatch.setattr(binary, "_MOST_LETTERS_BY_HAND", 0)
    paulis = list(map(Pauli, vectors(4, 301), vectors(4, 299)))
    expected = [sum(a.anticommutes(b) << k for k, b in enumerate(paulis)) for a in paulis]
    assert binary.anticommutation_rows(paulis, 301, TimeBudget()) == expected


@pytest.mark.parametrize("width", [7, 70, 300])
def test_a_span_agrees_with_plain_elimination(width):
    span, echelon = Span(), []
    for index, vector in enumerate(vectors(3, width)):
        rest = reduce(lambda left, row: min(left, left ^ row), echelon, vector)
        found = span.coordinates(vector)
        assert (found is None) == bool(rest)
        if found is not None:
            assert vector == reduce(xor, (b for k, b in enumerate(span.basis) if found >> k & 1), 0)
        if index % 3:
            assert span.add(vector) == bool(rest)
            echelon += filter(None, [rest])
    assert span.pivots == sum(1 << row.bit_length() - 1 for row in echelon)
