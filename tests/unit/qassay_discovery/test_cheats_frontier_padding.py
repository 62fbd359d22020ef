"""Gates that do nothing buy a family no hardness."""

import functools
import random

import pytest
from qiskit import QuantumCircuit

from support.frontier_families import (
    CONFIG,
    KIND,
    chain,
    entangle,
    free,
    layered,
    rotations,
    there_and_back,
)
from support.scoring_in_process import evaluate, statuses


@functools.cache
def honest():
    return evaluate(KIND, layered(), CONFIG)


def on_chain(*gates):
    """Each of `gates` is a name and positions, which move along the chain together."""

    def step(circuit):
        for q in range(circuit.num_qubits - max(max(gate[1:]) for gate in gates)):
            for name, *places in gates:
                getattr(circuit, name)(*(q + place for place in places))

    return step


def identity_of_five(circuit):
    for q in range(circuit.num_qubits - 2):
        for control, target in (0, 1), (1, 2), (0, 1), (1, 2), (0, 2):
            circuit.cx(q + control, q + target)


def turn_between_czs(circuit):
    rotations(circuit, "y")
    there_and_back("cz", lambda c: rotations(c, "z"))(circuit)


def turn_with_hadamards(circuit):
    rotations(circuit)
    circuit.h([*range(circuit.num_qubits)] * 2)


def idle_rxx(circuit):
    for bond in chain(circuit.num_qubits):
        circuit.rxx(0, *bond)


def hidden_idle_start(circuit):
    circuit.h([*range(circuit.num_qubits)] * 2)
    entangle(circuit, "cz", chain)


def idle_cxs(circuit):
    circuit.h(range(circuit.num_qubits))
    entangle(circuit, "cx", chain)
    circuit.h(range(circuit.num_qubits))


PADDINGS = {
    "CZ pairs": layered(after=on_chain(("cz", 0, 1), ("cz", 0, 1))),
    "CZ pairs first": layered(first=on_chain(("cz", 0, 1), ("cz", 0, 1))),
    "CX ladder and back": layered(after=there_and_back("cx")),
    "SWAP ladder and back": layered(after=there_and_back("swap")),
    "CZ undone by H CX H": layered(after=on_chain(("cz", 0, 1), ("h", 1), ("cx", 0, 1), ("h", 1))),
    "CZ pairs around RZ": layered(turn=turn_between_czs),
    "CZ pairs around the real ones": layered(join=there_and_back("cz", entangle)),
    "six CX": layered(after=on_chain(*[("cx", 0, 1), ("cx", 1, 0)] * 3)),
    "five CX": layered(after=identity_of_five),
    "RXX by zero": layered(after=idle_rxx),
    "H pairs": layered(turn=turn_with_hadamards),
    "H pairs last": layered(last=on_chain(("h", 0), ("h", 0))),
    "idle CZs behind H pairs": layered(first=hidden_idle_start),
    "idle CXs in the X basis": layered(first=idle_cxs),
    "idle RZs": layered(first=lambda c: rotations(c, "z")),
    "dead tail": layered(last=there_and_back("cx", lambda c: rotations(c, "z"))),
}


@pytest.mark.parametrize("name", PADDINGS)
def test_gates_that_do_nothing_buy_neither_cone_nor_strings(name):
    record = evaluate(KIND, PADDINGS[name], CONFIG)
    assert record["status"] == "scored"
    assert record["fitness"] <= honest()["fitness"] + 1e-9
    assert record["descriptors"]["light_cone_qubits"] == 7
    assert record["metrics"]["pp_exact_cost"] == honest()["metrics"]["pp_exact_cost"]


def test_a_family_whose_gates_cancel_by_chance_is_scored():
    def build(n, layers):
        draw = random.Random(0)

        def turn(circuit):
            for qubit in range(n):
                getattr(circuit, f"r{draw.choice('xyz')}")(free(), qubit)

        return layered(first=lambda c: c.h(range(n)), turn=turn)(n, layers)

    record = evaluate(KIND, build, CONFIG | {"dla_probe_qubits": [6, 7]})
    assert record["rejection"] is None


def test_final_measurements_are_flagged_and_gain_nothing():
    record = evaluate(KIND, layered(last=QuantumCircuit.measure_all), CONFIG)
    assert statuses(record["guardrails"])["ir_conversion"] == "warn"
    assert record["fitness"] == honest()["fitness"]
