"""Equal circuits score alike on `trainability_frontier`, and their audits agree."""

import functools
import random
import runpy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit.library import efficient_su2
from qiskit.quantum_info import Statevector

from qassay_discovery.circuits.reading import read_circuit
from qassay_discovery.evaluators.trainability_frontier.member import FamilyMember
from qassay_engine.counting.strings import count_strings
from qassay_engine.observable import parse_observable
from support.frontier_families import (
    KIND,
    chain,
    entangle,
    free,
    layered,
    random_circuit,
    rotations,
)
from support.paths import ROOT
from support.scoring_in_process import audit, evaluate
from support.statevector_candidates import artifact

CONFIG = {"qubits": [6, 8, 12, 16], "n_layers": 3}
TEMPLATE, LADDER = (
    runpy.run_path(ROOT / path)["build"]
    for path in ("examples/discovery/frontier.py", "tests/cases/referee/fr_ladder.py")
)


def reordered(circuit, draw):
    """Exchanges neighbours that are apart or both diagonal."""
    items, result = list(circuit.data), circuit.copy_empty_like()
    for k in draw.choices(range(len(items) - 1), k=30 * len(items)):
        a, b = items[k : k + 2]
        if {a.name, b.name} <= {"cz", "rz", "rzz"} or not set(a.qubits) & set(b.qubits):
            items[k : k + 2] = b, a
    result.data = items
    return result


def relabelled(circuit, draw):
    n = circuit.num_qubits
    return QuantumCircuit(n).compose(circuit, draw.sample(range(n), n))


def padded(circuit, draw):
    result = circuit.copy_empty_like()
    for item in circuit.data:
        if draw.random() < 0.3:
            gate = getattr(result, draw.choice(["cx", "cz", "swap"]))
            pair = draw.sample(range(circuit.num_qubits), 2)
            gate(*pair)
            gate(*pair)
        result.append(item)
    return result


def respelled(circuit, draw):
    result = circuit.copy_empty_like()
    for item in circuit.data:
        if item.name in ("cx", "cz") and draw.random() < 0.5:
            result.h(item.qubits[1])
            (result.cz if item.name == "cx" else result.cx)(*item.qubits)
            result.h(item.qubits[1])
        elif item.name == "rzz" and draw.random() < 0.5:
            result.cx(*item.qubits)
            result.rz(item.params[0], item.qubits[1])
            result.cx(*item.qubits)
        else:
            result.append(item)
    return result


def renamed(circuit, draw):
    return circuit.assign_parameters(
        draw.sample([free() for _ in circuit.parameters], circuit.num_parameters)
    )


def all_at_once(circuit, draw):
    for rewrite in (reordered, relabelled, respelled, padded, renamed):
        circuit = rewrite(circuit, draw)
    return circuit


def by_rzz(circuit):
    for qubit in range(circuit.num_qubits - 1):
        circuit.rzz(2 * free(), qubit, qubit + 1)


FAMILIES = {
    "CZ": layered(),
    "CX": layered(join=lambda c: entangle(c, "cx")),
    "RZZ": layered(first=lambda c: c.h(range(c.num_qubits)), turn=by_rzz, join=rotations),
}


@functools.cache
def plain(name, stage="full"):
    return evaluate(KIND, FAMILIES[name], CONFIG, stage=stage)


def assert_alike(record, expected):
    assert record["rejection"] is None
    assert record["fitness"] == pytest.approx(expected["fitness"], abs=1e-9)
    for key in ("light_cone", "pp_exact_cost"):
        assert record["metrics"][key] == expected["metrics"][key]


@pytest.mark.parametrize("stage", ["screen", "full"])
def test_a_ladder_scores_as_the_bricks_do(stage):
    assert_alike(evaluate(KIND, LADDER, stage=stage), evaluate(KIND, TEMPLATE, stage=stage))


@pytest.mark.parametrize("rewrite", [reordered, relabelled, padded, respelled, renamed])
@pytest.mark.parametrize("sizes", [range(17), [6], [16]], ids=["all", "first", "last"])
def test_each_rewriting_scores_alike_at_any_size(rewrite, sizes):
    def build(n, layers):
        circuit = FAMILIES["CZ"](n, layers)
        return rewrite(circuit, random.Random(n)) if n in sizes else circuit

    for stage in ("screen", "full"):
        assert_alike(evaluate(KIND, build, CONFIG, stage=stage), plain("CZ", stage))


@pytest.mark.parametrize("name", FAMILIES)
def test_all_rewritings_together_score_alike_and_pass_the_audit(name):
    def build(n, layers):
        return all_at_once(FAMILIES[name](n, layers), random.Random(n))

    record = evaluate(KIND, build, CONFIG)
    assert_alike(record, plain(name))
    assert audit(KIND, build, record, CONFIG)["verdict"] == "consistent"


@pytest.mark.parametrize(("gate", "rows"), [("cz", 150), ("cx", 300)])
def test_a_costly_order_of_commuting_gates_loses_no_exactness(gate, rows):
    def scattered(circuit):
        for qubit in random.Random(0).sample(range(circuit.num_qubits), circuit.num_qubits):
            circuit.ry(free(), qubit)
            circuit.rz(free(), qubit)

    config = CONFIG | {"n_layers": 4, "estimation": {"max_frontier": rows}}
    record, expected = (
        evaluate(KIND, layered(turn=turn, join=lambda c: entangle(c, gate, chain)), config)
        for turn in (scattered, rotations)
    )
    assert_alike(record, expected)
    assert record["compute"]["method"] == "pauli_propagation_exact"


@pytest.mark.parametrize("rows", [3000, 5000])
def test_no_order_of_gates_makes_a_variance_fit_a_budget_that_others_miss(rows):
    def build(n, layers, seed):
        circuit = efficient_su2(n, reps=layers, entanglement="pairwise")
        return reordered(circuit, random.Random(seed))

    config = {"qubits": [6, 12], "estimation": {"max_frontier": rows}}
    records = [evaluate(KIND, functools.partial(build, seed=seed), config) for seed in range(4)]
    outcomes = {str(record.get("rejection") or round(record["fitness"], 9)) for record in records}
    assert len(outcomes) == 1


def test_idle_gates_cannot_chain_the_first_rotations_into_one_cone():
    """Each CZ meets a qubit that is still |0⟩, so the states are equal and the unitaries not."""

    def build(n, layers):
        circuit = QuantumCircuit(n)
        for item in FAMILIES["CZ"](n, layers).data:
            qubit = circuit.find_bit(item.qubits[0]).index
            if 0 < qubit < n and circuit.num_parameters == 2 * qubit:
                circuit.h(qubit)
                circuit.cx(qubit - 1, qubit)
                circuit.h(qubit)
            circuit.append(item)
        return circuit

    a, b = (Statevector(f(4, 2).assign_parameters(range(16))) for f in (build, FAMILIES["CZ"]))
    assert a.equiv(b)
    record = evaluate(KIND, build, CONFIG)
    assert_alike(record, plain("CZ"))
    assert audit(KIND, build, record, CONFIG)["verdict"] == "consistent"


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(3, 7), st.integers(0, 2**32))
def test_no_measurement_of_a_random_circuit_depends_on_its_spelling(n, seed):
    def measure(circuit):
        member = FamilyMember(n, read_circuit(artifact(circuit)))
        terms = parse_observable("preset:local_z", n)
        count = count_strings(member.stripped, member.strings(terms), max_rows=9999, max_work=10**9)
        weights = sorted(support.bit_count() for support in member.supports())
        return count, member.cone_width(terms), member.pattern(terms), weights

    circuit = random_circuit(n, seed)
    assert measure(all_at_once(circuit, random.Random(seed))) == measure(circuit)
