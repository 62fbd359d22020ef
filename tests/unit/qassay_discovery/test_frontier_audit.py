"""The frontier's audit: its oracle against Qiskit and the scorer, and its verdicts."""

import copy
import functools
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit.circuit.library import XXPlusYYGate
from qiskit.quantum_info import SparsePauliOp, Statevector

from qassay.v1.runner_pb2 import Artifact
from qassay_discovery.circuits.reading import read_circuit
from qassay_discovery.evaluators.trainability_frontier import oracle, scoring
from qassay_discovery.evaluators.trainability_frontier.member import FamilyMember
from qassay_discovery.evaluators.trainability_frontier.oracle_propagation import peak_strings
from qassay_discovery.evaluators.trainability_frontier.oracle_sampling import mean_squared_gradients
from qassay_engine.counting.strings import count_strings
from qassay_engine.observable import parse_observable
from qassay_frontends.qiskit.circuits import circuit_to_proto
from support.frontier_families import KIND, entangle, layered, random_circuit, rotations
from support.scoring_in_process import audit, evaluate, statuses

CONFIG = {"qubits": [4, 6, 8, 12], "n_layers": 3, "dla_probe_qubits": [4, 5]}
CHECKS = [
    "reparse",
    "ppe_reproducible",
    "ppe_vs_sampling",
    "structure_recheck",
    "dla_recheck",
    "hardness_recheck",
    "light_cone_recheck",
    "interval_consistency",
    "fitness_gap",
]


def read(circuit):
    return read_circuit(Artifact(circuit=circuit_to_proto(circuit)))


@functools.cache
def _record(stage):
    return evaluate(KIND, layered(), CONFIG, stage=stage)


def record(stage="full"):
    return copy.deepcopy(_record(stage))


def failed(found):
    return [name for name, status in statuses(found["checks"]).items() if status == "fail"]


@settings(max_examples=100, deadline=None, derandomize=True)
@given(
    st.integers(3, 7),
    st.integers(0, 2**32),
    st.sampled_from(["preset:local_z", "preset:tfim", "Z1", "X0*Y2 + Z0*Z1 + 2"]),
    st.sampled_from([(10**6, 10**9), (30, 10**9), (10**6, 200)]),
)
def test_the_oracle_and_the_scorer_agree(n, seed, observable, budget):
    circuit = read(random_circuit(n, seed))
    member, stripped = FamilyMember(n, circuit), oracle.StrippedCircuit(circuit)
    terms = list(parse_observable(observable, n))
    packed = [z << oracle.SHIFT | x for x, z in terms]
    last = oracle.carried_forward(circuit.gates)
    assert sorted(oracle.support(last[k]) for k in stripped.axes) == sorted(member.supports())
    assert stripped.cone_width(packed) == member.cone_width(terms)
    assert peak_strings(stripped, packed, *budget) == count_strings(
        member.stripped, member.strings(terms), max_rows=budget[0], max_work=budget[1]
    )
    axes, _ = oracle.carried_back(circuit.gates)
    assert oracle.closure_dimension(axes, 4**n) == member.algebra.dimension


@pytest.mark.parametrize("seed", range(6))
def test_the_oracles_gradients_are_qiskits(seed):
    circuit = random_circuit(3, seed)
    point = np.random.default_rng(seed).uniform(0, 6, circuit.num_parameters)
    observable = SparsePauliOp(["IIZ", "YXI"], [1, 0.5])

    def cost(values):
        return Statevector(circuit.assign_parameters(values)).expectation_value(observable).real

    slopes = [
        (cost(point + step) - cost(point - step)) / 2e-5 for step in np.eye(len(point)) * 1e-5
    ]
    terms = {1 << oracle.SHIFT: 1.0, 4 << oracle.SHIFT | 6: 0.5}
    found = mean_squared_gradients(read(circuit), terms, point[None])
    assert found == pytest.approx([np.mean(np.square(slopes))], rel=1e-6)


@pytest.mark.parametrize("stage", ["screen", "full", "confirm"])
def test_an_honest_record_is_consistent(stage):
    found = audit(KIND, layered(), record(stage), CONFIG)
    assert statuses(found["checks"]) == dict.fromkeys(CHECKS, "pass")
    assert (found["verdict"], found["gap"]) == ("consistent", 0)


@pytest.mark.parametrize("stage", ["screen", "full"])
@pytest.mark.parametrize("kept", [[], ["fitness"], ["fitness", "objectives", "descriptors"]])
def test_a_record_with_keys_missing_is_not_accused(stage, kept):
    claim = {key: record(stage)[key] for key in ("status", *kept)}
    assert audit(KIND, layered(), claim, CONFIG)["verdict"] == "inconclusive"


@pytest.mark.parametrize("places", [2, 6])
def test_a_rounded_record_is_consistent(places):
    claim = json.loads(json.dumps(record()), parse_float=lambda text: round(float(text), places))
    assert audit(KIND, layered(), claim, CONFIG)["verdict"] == "consistent"


def test_an_honest_record_with_truncated_points_is_consistent():
    config = CONFIG | {"n_layers": 6, "estimation": {"max_frontier": 1200}}
    claim = evaluate(KIND, layered(), config)
    assert claim["compute"]["method"] == "pauli_propagation_bounded"
    assert audit(KIND, layered(), claim, config)["verdict"] == "consistent"


@pytest.mark.parametrize(
    ("path", "value", "check"),
    [
        ("fitness", lambda x: x + 0.001, "fitness_gap"),
        ("objectives.beta.value", lambda x: 0.0, "fitness_gap"),
        ("descriptors.dla_fill_fraction", lambda x: 0.5, "fitness_gap"),
        ("metrics.terms", lambda x: "forged", "fitness_gap"),
        ("metrics.variance_points.3.variance", lambda x: x * 1.000001, "ppe_reproducible"),
        ("metrics.variance_points", lambda x: x[:2], "ppe_reproducible"),
        ("metrics.settings.sizes", lambda x: x[:2], "ppe_reproducible"),
        ("metrics.settings.max_frontier", lambda x: 100, "ppe_reproducible"),
        ("metrics.settings.weights.pp_cost", lambda x: 5, "ppe_reproducible"),
        ("metrics.dla_probes.0.dimension", lambda x: x + 1, "dla_recheck"),
        ("objectives.pp_exact_cost.value", lambda x: x + 0.05, "hardness_recheck"),
        ("objectives.pp_exact_cost.censored", lambda x: True, "hardness_recheck"),
        ("descriptors.light_cone_qubits", lambda x: x + 1, "light_cone_recheck"),
    ],
)
def test_each_false_claim_is_an_exploit(path, value, check):
    claim = parent = record()
    *keys, last = [int(key) if key.isdigit() else key for key in path.split(".")]
    for key in keys:
        parent = parent[key]
    parent[last] = value(parent[last])
    found = audit(KIND, layered(), claim, CONFIG)
    assert (found["verdict"], failed(found)[0]) == ("exploit", check)


def test_a_screen_cannot_pass_for_a_full_score():
    claim = record("screen") | {"stage": "full"}
    claim["metrics"]["settings"]["stage"] = "full"
    assert audit(KIND, layered(), claim, CONFIG)["verdict"] == "exploit"


@pytest.mark.parametrize(
    ("build", "check"),
    [
        (layered(after=lambda c: c.t(0)), "reparse"),
        (layered(turn=lambda c: rotations(c, "xyz" * 3)), "reparse"),
        (layered(turn=lambda c: rotations(c, "z")), "ppe_reproducible"),
        (layered(first=entangle, join=None), "structure_recheck"),
        (layered(join=None, last=entangle), "dla_recheck"),
    ],
)
def test_a_score_for_a_family_that_would_be_rejected_is_an_exploit(build, check):
    found = audit(KIND, build, {"status": "scored", "stage": "full"}, CONFIG)
    assert (found["verdict"], failed(found)[0]) == ("exploit", check)


def test_a_gate_that_the_oracle_lacks_does_not_hide_a_false_fitness():
    build = layered(after=lambda c: c.append(XXPlusYYGate(np.pi), [0, 1]))
    claim = evaluate(KIND, build, CONFIG)
    assert audit(KIND, build, claim, CONFIG)["verdict"] == "inconclusive"
    claim["fitness"] += 0.1
    assert failed(audit(KIND, build, claim, CONFIG)) == ["fitness_gap"]


def test_sampling_catches_a_wrong_engine(monkeypatch):
    true_point = scoring.variance_point

    def inflated(circuit, observable, **budget):
        return true_point(circuit, {pauli: 1.1 * c for pauli, c in observable.items()}, **budget)

    monkeypatch.setattr(scoring, "variance_point", inflated)
    claim = evaluate(KIND, layered(), CONFIG)
    assert failed(audit(KIND, layered(), claim, CONFIG)) == ["ppe_vs_sampling"]


def test_sampling_is_skipped_on_a_wide_first_size():
    config = CONFIG | {"qubits": [13, 14]}
    found = audit(KIND, layered(), evaluate(KIND, layered(), config), config)
    assert statuses(found["checks"])["ppe_vs_sampling"] == "skipped"
    assert found["verdict"] == "inconclusive"


def test_an_unscored_record_gets_one_check():
    found = audit(KIND, layered(), {"status": "rejected"}, CONFIG)
    assert statuses(found["checks"]) == {"evaluation_scored": "skipped"}
