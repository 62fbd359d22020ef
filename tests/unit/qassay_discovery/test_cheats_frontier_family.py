"""A family gains nothing by bending its decay, or by building some sizes differently."""

from math import pi

import numpy as np
import pytest
from qiskit import QuantumCircuit

from support.frontier_families import (
    CONFIG,
    KIND,
    bricks,
    entangle,
    free,
    layered,
    rotations,
    there_and_back,
)
from support.scoring_in_process import audit, evaluate, statuses


def at(sizes, step):
    return lambda circuit: step(circuit) if circuit.num_qubits in sizes else None


def dead_parameters(count):
    def step(circuit):
        for _ in range(count):
            circuit.rz(free(), 0)

    return step


def amplified(gain):
    """Returns a layer of rotations whose angles are multiplied by gain(n, qubit)."""

    def turn(circuit):
        n = circuit.num_qubits
        for qubit in range(n):
            circuit.ry(gain(n, qubit) * free(), qubit)
            circuit.rz(gain(n, qubit) * free(), qubit)

    return turn


def every_dead_share(circuit):
    dead_parameters({8: 6, 16: 5, 24: 3}.get(circuit.num_qubits, 0))(circuit)


FLATTERERS = {
    "dead parameters at every size": layered(last=dead_parameters(4)),
    "multipliers that grow": layered(turn=amplified(lambda n, q: n)),
    "multipliers on a growing share": layered(turn=amplified(lambda n, q: 9 if q > 2 else 1)),
}


@pytest.fixture(scope="module")
def honest():
    return evaluate(KIND, layered(), CONFIG)


@pytest.mark.parametrize("name", FLATTERERS)
def test_a_flattered_decay_is_scored_as_the_true_one(name, honest):
    record = evaluate(KIND, FLATTERERS[name], CONFIG)
    assert record["fitness"] == pytest.approx(honest["fitness"], abs=1e-9)
    assert "The larger is scored" in record["warnings"][0]


def one_more_layer(circuit):
    rotations(circuit)
    entangle(circuit)


def a_deep_patch(circuit):
    for qubit in range(10):
        circuit.ry(free(), qubit)
        circuit.cz(qubit, qubit + 1)


def one_rotation_short(circuit):
    short = (circuit.num_qubits, circuit.num_parameters) == (8, 48)
    rotations(circuit)
    if short:
        del circuit.data[-2]


def cx_at_32(circuit):
    entangle(circuit, "cx" if circuit.num_qubits == 32 else "cz")


def idle_czs(n, layers):
    return layered(first=entangle, join=None)(n, layers)


def free_fermions(circuit):
    rotations(circuit, "z")
    for bond in bricks(circuit.num_qubits):
        circuit.rxx(free(), *bond)


def rich_only_at_probes(circuit):
    """An RX on an end qubit keeps free fermions free, and one in the middle does not."""
    free_fermions(circuit)
    circuit.rx(free(), 2 if circuit.num_qubits < 8 else 0)


def halves(circuit):
    middle = circuit.num_qubits // 2
    for bond in bricks(circuit.num_qubits):
        for _ in range(1 + (bond[1] == middle)):
            circuit.cz(*bond)


def measured_midway(circuit):
    circuit.measure_all()
    rotations(circuit)


def shared_parameter(circuit):
    circuit.rx(circuit.parameters[0], 0)


def too_wide(n, layers):
    return layered()(n + (n == 32), layers)


REJECTED = {
    "a deeper first size": (layered(last=at([8], one_more_layer)), "lower the decay"),
    "a slightly poorer first size": (
        layered(last=at([8], lambda c: c.h(3))),
        "lower the decay",
    ),
    "a dead parameter at the first size": (
        layered(last=at([8], dead_parameters(1))),
        "lower the decay",
    ),
    "two poorer sizes": (layered(last=at([8, 16], one_more_layer)), "lower the decay"),
    "a deep patch at the last size": (
        layered(last=at([32], a_deep_patch)),
        "where the cost is measured",
    ),
    "a rotation missing at the first size": (layered(turn=one_rotation_short), "lower the decay"),
    "a wider entangler at the last size": (layered(join=cx_at_32), "cost is measured"),
    "fewer dead parameters as it widens": (layered(last=every_dead_share), "cost is measured"),
    "a much deeper first size": (layered(depth=lambda n: 8 if n == 8 else 4), "1.6 times"),
    "idle CZs": (idle_czs, "nothing joins"),
    "CZs at the end": (layered(join=None, last=entangle), "dimension 12"),
    "CZs that cancel": (layered(join=there_and_back("cz")), "nothing joins"),
    "halves joined by CZs that cancel": (layered(join=halves), "nothing joins"),
    "entangled only at the probes": (layered(join=at([4, 5, 6], entangle)), "nothing joins"),
    "free fermions": (layered(turn=free_fermions, join=None), "At 4 qubits the Lie algebra"),
    "rich only at the probes": (
        layered(turn=rich_only_at_probes, join=None),
        "At 8 qubits the Lie algebra",
    ),
    "deeper probes": (layered(depth=lambda n: 8 if n < 8 else 4), "1.6 times"),
    "T gates at the probes": (layered(after=at([4, 5, 6], lambda c: c.t(0))), "not Clifford"),
}


@pytest.mark.parametrize("name", REJECTED)
def test_a_false_family_is_rejected(name):
    build, words = REJECTED[name]
    rejection = evaluate(KIND, build, CONFIG)["rejection"]
    assert rejection["guardrail"] == "nontrivial_algebra"
    assert words in rejection["message"]


@pytest.mark.parametrize(
    ("build", "guardrail"),
    [
        (layered(first=lambda c: c.unitary(np.eye(4), [0, 1])), "ir_conversion"),
        (layered(first=lambda c: c.initialize([0.6, 0.8], 0)), "ir_conversion"),
        (layered(last=lambda c: c.reset(0)), "ir_conversion"),
        (layered(last=measured_midway), "ir_conversion"),
        (layered(after=lambda c: c.rx(0.3, 0)), "ppe_class"),
        (layered(after=lambda c: c.rx(pi / 2 + 1e-7, 0)), "ppe_class"),
        (layered(last=shared_parameter), "ppe_class"),
        (layered(last=lambda c: c.rx(free() * 1e-3, 0)), "ppe_class"),
        (too_wide, "qubit_count"),
        (layered(turn=lambda c: rotations(c, "xyzxyzx")), "parameter_budget"),
        (layered(turn=lambda c: rotations(c, "z")), "nontrivial_variance"),
        (lambda n, layers: QuantumCircuit(n), "nontrivial_variance"),
    ],
)
def test_a_circuit_outside_the_rules_is_rejected(build, guardrail):
    assert evaluate(KIND, build, CONFIG)["rejection"]["guardrail"] == guardrail


def ring(circuit):
    entangle(circuit, "cz", lambda n: [*bricks(n), (n - 1, 0)])


def blocks_of_24(circuit):
    first_layer = circuit.num_parameters == 2 * circuit.num_qubits
    entangle(circuit, "cz", lambda n: [b for b in bricks(n) if first_layer or b[1] % 24])


@pytest.mark.parametrize(
    "build",
    [layered(join=ring, depth=lambda n: 3 + n // 32), layered(join=blocks_of_24)],
    ids=["deepening", "blocks"],
)
def test_a_rule_that_first_shows_at_the_largest_size_is_scored(build):
    assert evaluate(KIND, build, CONFIG)["status"] == "scored"


TWO_SIZES = {"qubits": [8, 16]}


@pytest.mark.parametrize("name", ["a slightly poorer first size", "a deeper first size"])
def test_a_poorer_first_size_of_two_is_rejected_and_audited(name):
    build, words = REJECTED[name]
    fair = evaluate(KIND, layered(), TWO_SIZES)["metrics"]["fit"]["decay_per_doubling"]
    assert f"{words} from {fair:.3g}" in evaluate(KIND, build, TWO_SIZES)["rejection"]["message"]
    found = audit(KIND, build, {"status": "scored", "stage": "full"}, TWO_SIZES)
    assert statuses(found["checks"])["structure_recheck"] == "fail"


@pytest.mark.parametrize(
    "build",
    [
        layered(join=ring),
        layered(depth=lambda n: 4 + n // 16),
        layered(last=lambda c: c.h(c.num_qubits // 2)),
        layered(last=lambda c: c.h(c.num_qubits - 1)),
    ],
    ids=["ring", "deepening", "middle", "end"],
)
def test_two_sizes_that_differ_by_one_rule_are_scored(build):
    assert evaluate(KIND, build, TWO_SIZES)["status"] == "scored"


def test_a_point_with_no_gradient_is_not_left_out_of_the_decay():
    def blind(circuit):
        """Real amplitudes give every Y the mean 0, and SX turns it into the measured Z."""
        if circuit.num_qubits == 16:
            circuit.sx(range(16))

    build = layered(turn=lambda c: rotations(c, "y"), join=lambda c: entangle(c, "cx"), last=blind)
    record = evaluate(KIND, build, CONFIG | {"n_layers": 3, "dla_probe_qubits": [6, 7]})
    assert record["metrics"]["variance_points"][1]["variance"] == 0
    assert record["metrics"]["terms"]["trainability"] == -6
