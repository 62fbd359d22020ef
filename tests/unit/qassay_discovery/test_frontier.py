"""The trainability frontier's scores, against published values, closed forms and Qiskit."""

import runpy
import subprocess
import sys
from math import log2, log10

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import Operator, SparsePauliOp

from qassay.v1.runner_pb2 import Artifact
from qassay_discovery.circuits.features import circuit_features
from qassay_discovery.circuits.reading import read_circuit
from qassay_discovery.circuits.variance import variance_point
from qassay_discovery.evaluators import find_evaluator
from qassay_discovery.evaluators.trainability_frontier.decay import fit_decay
from qassay_discovery.evaluators.trainability_frontier.member import FamilyMember
from qassay_discovery.judging.trials import score_trial
from qassay_engine.counting.strings import count_strings
from qassay_engine.errors import QassayError
from qassay_engine.lowering import lower
from qassay_engine.pauli import Pauli
from qassay_engine.scaling import Point
from qassay_frontends.qiskit.circuits import circuit_to_proto
from qassay_wire.protocol import to_json
from support.frontier_families import KIND, chain, entangle, free, layered, rotations
from support.paths import ROOT
from support.scoring_in_process import evaluate, make_trial, statuses

TEMPLATE = runpy.run_path(ROOT / "examples/discovery/frontier.py")["build"]
SMALL = {"qubits": [8, 12, 16, 20]}


def read(circuit):
    return read_circuit(Artifact(circuit=circuit_to_proto(circuit)))


def test_the_template_has_its_published_values():
    record = evaluate(KIND, TEMPLATE)
    metrics = record["metrics"]
    variances = [point["variance"] for point in metrics["variance_points"]]
    assert variances == pytest.approx([0.1127167, 0.1046508, 0.1006179, 0.0986015], abs=1e-7)
    assert metrics["fit"]["preferred"] == "power_law"
    assert metrics["fit"]["alpha"] == pytest.approx(0.06358, abs=1e-5)
    assert record["objectives"]["beta"]["value"] == pytest.approx(0.00293, abs=1e-5)
    assert [probe["dimension"] for probe in metrics["dla_probes"]] == [255, 1023, 4095]
    assert record["descriptors"] == {
        "dla_fill_fraction": 1.0,
        "light_cone_qubits": 7,
        "two_qubit_gates_per_layer": 5.0,
        "log2_dla_dimension": 11.9996,
    }
    assert record["fitness"] == pytest.approx(7 * log10(2) / 2 - 0.06358, abs=1e-5)
    assert sum(metrics["terms"].values()) == pytest.approx(record["fitness"])
    assert set(statuses(record["guardrails"]).values()) == {"pass"}
    # A change here is a new version of S.
    assert metrics["pp_exact_cost"]["strings"] == 19956
    assert metrics["settings"]["string_count_version"] == 2


def test_a_screen_takes_the_secant_of_two_sizes():
    record = evaluate(KIND, TEMPLATE, stage="screen")
    slope = log2(0.1127167 / 0.1046508) / 8
    assert record["objectives"]["beta"]["ci95"] is None
    assert record["objectives"]["beta"]["fit_method"] == "secant"
    assert record["objectives"]["beta"]["value"] == pytest.approx(slope, rel=1e-4)
    assert record["fitness"] == pytest.approx(3.5 * log10(2) - 8 * slope, abs=1e-5)
    assert record["metrics"]["settings"]["max_frontier"] == 20_000


def ring(n):
    return [*chain(n), (n - 1, 0)]


def zz_by_cx(circuit):
    for a, b in chain(circuit.num_qubits):
        circuit.cx(a, b)
        circuit.rz(2 * free(), b)
        circuit.cx(a, b)


def doubled(circuit):
    for qubit in range(circuit.num_qubits):
        circuit.rx(2 * free(), qubit)
        circuit.ry(2 * free(), qubit)
    for bond in chain(circuit.num_qubits):
        circuit.rzz(2 * free(), *bond)


def random_axes(circuit):
    draw = np.random.default_rng([circuit.num_qubits, circuit.num_parameters])
    for qubit in range(circuit.num_qubits):
        for axis in draw.permutation(list("xyz")):
            getattr(circuit, f"r{axis}")(free(), qubit)


def every_third(circuit):
    rotations(circuit)
    circuit.h(range(0, circuit.num_qubits, 3))


ORDINARY = {
    "CX bricks": (layered(join=lambda c: entangle(c, "cx")), {"n_layers": 3}),
    "CZ ladder": (layered(join=lambda c: entangle(c, "cz", chain)), {}),
    "CZ ring": (layered(join=lambda c: entangle(c, "cz", ring)), {"n_layers": 3}),
    "CX ladder": (layered(join=lambda c: entangle(c, "cx", chain)), {"n_layers": 2}),
    "ISWAP bricks": (layered(join=lambda c: entangle(c, "iswap")), {"n_layers": 3}),
    "last rotations": (layered(last=rotations), {"n_layers": 3}),
    "one more parameter": (layered(last=lambda c: c.rx(free(), 0)), {}),
    "H first": (layered(first=lambda c: c.h(range(c.num_qubits))), {}),
    "RZZ by 2θ": (layered(turn=doubled, join=None), {"n_layers": 2}),
    "random axes": (layered(turn=random_axes), {"n_layers": 3}),
    "period three": (layered(turn=every_third), {"n_layers": 3}),
    "deepening": (layered(depth=lambda n: 4 if n < 16 else 5), {"dla_probe_qubits": [5, 6]}),
    "one term": (layered(), {"observable": "3*Z0"}),
    "Ising": (layered(), {"observable": "preset:tfim", "n_layers": 3}),
    "global": (layered(), {"observable": "preset:global_z", "n_layers": 2}),
    "odd sizes": (layered(), {"qubits": [7, 10, 16, 21]}),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_family_gets_the_plain_formula(name):
    build, config = ORDINARY[name]
    record = evaluate(KIND, build, SMALL | config)
    assert record["rejection"] is None
    metrics = record["metrics"]
    sizes, variances = np.array(
        [(point["n_qubits"], point["variance"]) for point in metrics["variance_points"]]
    ).T
    (beta, _), beta_misfit, *_ = np.polyfit(sizes, -np.log2(variances), 1, full=True)
    (alpha, _), alpha_misfit, *_ = np.polyfit(np.log2(sizes), -np.log2(variances), 1, full=True)
    decays = [beta * sizes[-1] / 2, alpha]
    inconclusive = metrics["fit"]["verdict"] == "inconclusive"
    decay = max(decays) if inconclusive else decays[int(alpha_misfit[0] < beta_misfit[0])]
    width = record["descriptors"]["light_cone_qubits"]
    hardness = min(record["objectives"]["pp_exact_cost"]["value"], width * log10(2))
    assert record["fitness"] == pytest.approx(hardness / 2 - np.clip(decay, 0, 6))
    assert width <= plain_cone(build(int(sizes[-1]), metrics["settings"]["n_layers"]), config)


def plain_cone(circuit, config):
    """The qubits that one term reaches through the gates as written, which bound its cone."""
    n, widest = circuit.num_qubits, 0
    terms = {
        "3*Z0": [({0}, True)],
        "preset:tfim": [({q}, False) for q in range(n)] + [(set(b), True) for b in chain(n)],
        "preset:global_z": [(set(range(n)), True)],
    }.get(config.get("observable"), [({q}, True) for q in range(n)])
    gates = [(i.name, {circuit.find_bit(q).index for q in i.qubits}) for i in circuit.data]
    for cone, all_z in terms:
        for name, qubits in reversed(gates):
            if cone & qubits and not (all_z and name in ("rz", "cz", "rzz")):
                cone, all_z = cone | qubits, False
        widest = max(widest, len(cone))
    return widest


@pytest.mark.parametrize(
    "build", [layered(), layered(first=rotations, turn=zz_by_cx, join=rotations)], ids=["CZ", "ZZ"]
)
def test_the_cone_is_the_support_of_the_heisenberg_operator(build):
    circuit = build(7, 2)
    unitary = Operator(circuit.assign_parameters(np.arange(circuit.num_parameters) + 0.5))
    heisenberg = unitary.adjoint() @ Operator(SparsePauliOp("IIIZIII")) @ unitary
    strings = SparsePauliOp.from_operator(heisenberg, atol=1e-12, rtol=0).paulis
    width = FamilyMember(7, read(circuit)).cone_width([Pauli(z=8)])
    assert width == (strings.x | strings.z).any(axis=0).sum() < 7


def test_inexact_points_are_charged_and_flagged():
    config = {"qubits": [4, 8, 16], "n_layers": 6, "estimation": {"max_frontier": 260}}
    record = evaluate(KIND, layered(), config)
    assert record["metrics"]["exactness"] == {"inexact_sizes": [8, 16], "penalty": 2 / 3}
    assert record["metrics"]["fit"]["fit_method"] == "unavailable"
    assert record["objectives"]["pp_exact_cost"]["censored"] is True
    assert record["fitness"] == pytest.approx(-6 + log10(260) / 2 - 2 / 3)
    assert statuses(record["guardrails"])["exactness"] == "warn"
    assert record["compute"]["method"] == "pauli_propagation_bounded"


def test_an_inexact_first_point_is_rejected():
    record = evaluate(KIND, layered(), {"n_layers": 8, "estimation": {"max_frontier": 100}})
    assert record["rejection"]["guardrail"] == "nontrivial_variance"


@pytest.mark.parametrize(
    ("variance", "bits"), [(lambda n: n**-1.5, 1.5), (lambda n: 2 ** (-n / 8), 4), (float, 0)]
)
def test_decay_is_in_bits_for_each_doubling(variance, bits):
    points = [Point(n, *[variance(n)] * 3) for n in (8, 16, 32, 64)]
    assert fit_decay(points).bits == pytest.approx(bits)


def test_the_gradient_map_finds_dead_lines():
    trial = make_trial(KIND, layered(), SMALL)
    for index, instruction in enumerate(trial.artifacts[0].circuit.instructions):
        instruction.line = 1 + (instruction.gate == "rz" and index >= 3 * 23)
    record = score_trial(find_evaluator(KIND), trial)
    found = to_json(record)["metrics"]["gradient_map"]
    assert found["lines"] == [
        {"line": 1, "parameters": 56, "variance": pytest.approx(0.1127167 * 8 / 7), "dead": False},
        {"line": 2, "parameters": 8, "variance": 0, "dead": True},
    ]
    assert found["dead_fraction"] == 0.5


@pytest.mark.parametrize(
    "config",
    [
        {"qubits": [8]},
        {"qubits": [8, 8]},
        {"qubits": [3, 8]},
        {"dla_probe_qubits": [5, 4]},
        {"observable": "Z8"},
        {"estimation": {"max_frontier": 99}},
        {"weights": {"cost": 1}},
    ],
)
def test_a_bad_config_is_refused(config):
    with pytest.raises(QassayError) as caught:
        find_evaluator(KIND).config.read(config)
    assert caught.value.code == "invalid_config"


def test_the_catalogue_entry_loads_no_numba():
    code = f"import sys, qassay_discovery.evaluators.{KIND}; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("layers", [2, 3])
def test_the_count_is_that_of_a_dense_heisenberg_operator(layers):
    """After a first layer that flips every qubit, nothing is shed."""
    circuit = layered()(4, layers)
    later = QuantumCircuit(4)
    for index, instruction in enumerate(circuit.data):
        if index >= 8 or instruction.name == "rz":
            later.append(instruction)
    angles = np.random.default_rng(0).uniform(0, 6, later.num_parameters)
    unitary = Operator(later.assign_parameters(angles))
    observable = Operator(SparsePauliOp(["IIIZ", "IIZI", "IZII", "ZIII"]))
    dense = SparsePauliOp.from_operator(
        unitary.adjoint() @ observable @ unitary, atol=1e-12, rtol=0
    )
    terms = [Pauli(z=1 << q) for q in range(4)]
    lowered = lower(read(circuit))
    assert count_strings(lowered, terms, max_rows=999, max_work=9999) == (len(dense), False)
    assert count_strings(lowered, terms, max_rows=len(dense), max_work=9999).censored is False
    assert count_strings(lowered, terms, max_rows=9, max_work=9999) == (9, True)
    assert count_strings(lowered, terms, max_rows=999, max_work=1) == (4, True)


@pytest.mark.parametrize(
    ("bonds", "pattern"),
    [
        ([], "none"),
        ([(a, b) for a in range(4) for b in range(a)], "all_to_all"),
        (ring(4), "ring"),
        ([(0, 2), (0, 3)], "long_range"),
        ([(1, 0), (1, 2)], "ladder"),
        ([(0, 1), (0, 1), (1, 2), (1, 2), (2, 3), (2, 3)], "ladder"),
        ([(0, 1), (2, 3), (1, 2)], "brick"),
        ([(1, 2), (0, 1), (2, 3)], "nearest_neighbor"),
    ],
)
def test_entangler_patterns(bonds, pattern):
    circuit = QuantumCircuit(4)
    entangle(circuit, "cx", lambda n: bonds)
    assert circuit_features(read(circuit), 1)["entangler_pattern"] == pattern


def test_features():
    circuit = QuantumCircuit(3)
    circuit.p(free(), 0)
    circuit.rx(free(), 1)
    circuit.ry(0.1, 2)
    circuit.rzz(free(), 0, 1)
    circuit.cz(1, 2)
    circuit.swap(0, 1)
    assert circuit_features(read(circuit), 2) == {
        "n_qubits": 3,
        "n_layers": 2,
        "n_params": 3,
        "parametric_gates": 3,
        "params_per_qubit": 1,
        "params_per_layer": 1.5,
        "two_qubit_gates": 6,
        "two_qubit_gates_per_layer": 3,
        "two_qubit_depth": 6,
        "rotation_axis_counts": {"X": 1, "Z": 1, "ZZ": 1},
        "rotation_axes": "XZ",
        "entangler": "mixed",
        "distinct_bonds": 2,
        "connectivity_fraction": 2 / 3,
        "entangler_pattern": "ladder",
    }


def test_a_variance_point_is_exact_stopped_or_failed():
    circuit, z = layered(turn=lambda c: rotations(c, "y"), join=None)(5, 1), {Pauli(z=31): 1.0}
    exact = variance_point(read(circuit), z, max_rows=100, seconds=1)
    assert (exact.variance, exact.interval, exact.status) == (1 / 32, (1 / 32, 1 / 32), "complete")
    stopped = variance_point(read(circuit), z, max_rows=100, seconds=0)
    assert (stopped.variance, stopped.status) == (None, "budget_exhausted")
    assert stopped.interval[0] <= 1 / 32 <= stopped.interval[1]
    circuit.t(0)
    failed = variance_point(read(circuit), z, max_rows=100, seconds=1)
    assert (failed.status, failed.error.code) == ("failed", "ppe_not_applicable")
