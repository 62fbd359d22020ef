"""Audits of memory experiments: lies are caught, and honest records are not accused."""

import ast
import copy
import random
from pathlib import Path

import numpy as np
import pytest
import stim

from qassay_discovery.evaluators import qec_memory
from qassay_discovery.evaluators.qec_memory.audit.claims import MemoryClaim, Rank, SampledShots
from qassay_discovery.evaluators.qec_memory.audit.duration import (
    Timeline,
    crowded_layer,
    rescheduled,
)
from qassay_discovery.evaluators.qec_memory.audit.experiment import stopping_points, with_noise
from qassay_discovery.evaluators.qec_memory.audit.limits import within_limits
from qassay_discovery.evaluators.qec_memory.audit.reading import ParsedCircuit
from qassay_discovery.evaluators.qec_memory.config import Noise, QecConfig
from qassay_discovery.evaluators.qec_memory.layers import (
    find_crowding,
    separate_basis_changes,
    unroll,
)
from qassay_discovery.evaluators.qec_memory.listing import read_listing
from qassay_discovery.evaluators.qec_memory.noise import add_noise
from qassay_discovery.evaluators.qec_memory.rounds import trace_lifetime
from qassay_engine.errors import QassayError
from support.qec_memories import ALL_GATES, edited, generated, surface, template
from support.scoring_in_process import audit, evaluate, statuses

KIND = "qec_memory"
CONFIG = {"noise": {"p": 0.02}}
ROW = ("metrics", "per_distance", 1)
RATE = ("objectives", "logical_error_per_round")


@pytest.fixture(scope="module")
def record():
    return evaluate(KIND, template, CONFIG)


def failures(claim, config=CONFIG):
    checks = statuses(audit(KIND, template, claim, config)["checks"])
    return [id for id, status in checks.items() if status == "fail"]


def changed(record, path, change):
    """`change` maps the value at `path` to a new one. None removes it."""
    record = part = copy.deepcopy(record)
    for key in path[:-1]:
        part = part[key]
    if change:
        part[path[-1]] = change(part[path[-1]])
    else:
        del part[path[-1]]
    return record


def test_an_honest_record(record):
    found = audit(KIND, template, record, CONFIG)
    assert found["verdict"] == "consistent"
    assert [check["id"] for check in found["checks"]] == [
        *("parse", "noiseless", "gate_set", "qubit_budget", "has_observable", "deterministic"),
        *("duration", "decodable", "exact_fault_distance", "nontrivial_observable"),
        *("observables_flippable", "evaluator_fault_distance", "code_rank"),
        *("ler_matches_evaluator", "model_robustness"),
    ]
    switched = evaluate(KIND, template, {"noise": {"p": 0.02, "model": "si1000"}})
    assert found["audit_fitness"] == pytest.approx(switched["fitness"], abs=0.1 / 50)


@pytest.mark.parametrize(
    ("path", "change", "check"),
    [
        (("fitness",), lambda x: x + 0.01 / 50, "ler_matches_evaluator"),
        (("fitness",), lambda x: x - 1, "ler_matches_evaluator"),
        (("stage",), lambda _: "screen", "ler_matches_evaluator"),
        ((*RATE, "value"), lambda x: x * 0.95, "ler_matches_evaluator"),
        ((*RATE, "ci95", 1), lambda x: x * 0.95, "ler_matches_evaluator"),
        ((*ROW, "errors"), lambda x: x - 3, "ler_matches_evaluator"),
        ((*ROW, "shots"), lambda x: 10**400, "ler_matches_evaluator"),
        ((*ROW, "ci95", 0), lambda x: 0, "ler_matches_evaluator"),
        ((*ROW, "ler_shot"), lambda x: "low", "ler_matches_evaluator"),
        ((*ROW, "saturated"), lambda x: True, "ler_matches_evaluator"),
        ((*ROW, "d"), lambda x: 7, "ler_matches_evaluator"),
        (("metrics", "distance_penalty"), lambda x: 1, "ler_matches_evaluator"),
        (("metrics", "lambda", 0, "value"), lambda x: x * 1.1, "ler_matches_evaluator"),
        (("metrics", "lambda", 0, "verdict"), lambda x: "inconclusive", "ler_matches_evaluator"),
        (("objectives", "qubits", "value"), lambda x: x - 1, "qubit_budget"),
        (("descriptors", "two_qubit_gates_per_round"), lambda x: x - 1, "qubit_budget"),
        ((*ROW, "two_qubit_gates"), lambda x: x - 1, "qubit_budget"),
        ((*ROW, "detectors"), lambda x: x + 1, "qubit_budget"),
        ((*ROW, "score_share"), lambda x: x / 2, "code_rank"),
        (("metrics", "checks_both_bases"), lambda x: True, "code_rank"),
        ((*ROW, "fault_distance"), lambda x: x - 1, "evaluator_fault_distance"),
        ((*ROW, "fault_distance"), lambda x: x + 1, "evaluator_fault_distance"),
    ],
)
def test_a_false_number_is_an_exploit(record, path, change, check):
    assert failures(changed(record, path, change)) == [check]


def test_a_modest_lie_that_agrees_with_itself_is_an_exploit(record):
    flattering = evaluate(KIND, template, {"noise": {"p": 0.016}})
    assert flattering["fitness"] - record["fitness"] < 0.3 / 50
    assert failures(flattering) == ["ler_matches_evaluator"]


def test_stopping_early_on_a_lucky_streak_is_an_exploit():
    lucky = evaluate(KIND, template, {"shots": {"max": 1000}})
    assert failures(lucky, {}) == ["ler_matches_evaluator"]


def test_a_bare_fitness_is_tested_too(record):
    bare = {"status": "scored", "fitness": record["fitness"], "stage": "full"}
    assert audit(KIND, template, bare, CONFIG)["verdict"] == "inconclusive"
    assert failures(bare | {"fitness": record["fitness"] + 0.3 / 50}) == ["ler_matches_evaluator"]


def paths(data, path=()):
    for key, value in data.items() if isinstance(data, dict) else enumerate(data):
        if isinstance(data, dict):
            yield (*path, key)
        if isinstance(value, dict | list):
            yield from paths(value, (*path, key))


@pytest.mark.parametrize("stage", ["screen", "full", "confirm"])
def test_missing_keys_never_make_an_honest_record_false(stage):
    rng = random.Random(1)
    whole = evaluate(KIND, template, CONFIG, stage=stage)
    assert audit(KIND, template, whole, CONFIG)["verdict"] == "consistent"
    for _ in range(12):
        claim = {key: whole[key] for key in ("fitness", "stage", "objectives", "metrics")}
        for _ in range(rng.randint(1, 25)):
            if choices := [*paths(claim)]:
                claim = changed(claim, rng.choice(choices), None)
        assert failures(claim | {"status": "scored"}) == []


@pytest.mark.parametrize("rate", [0, 1e-5, 1e-4, 2e-3, 0.3])
def test_chance_alone_does_not_reach_an_accusation(rate):
    rng = np.random.default_rng(2)
    config = QecConfig.read({"distances": [3]})

    def run():
        shots = failed = 0
        for total in stopping_points(config.shots):
            if failed < config.shots.max_errors:
                shots, failed = total, failed + int(rng.binomial(total - shots, rate))
        return SampledShots(shots, failed)

    for _ in range(400):
        shots, errors = run()
        claim = {"metrics": {"per_distance": [{"shots": shots, "errors": errors}]}, "stage": "full"}
        assert not [*MemoryClaim(claim, config).false_rates([run()], 12.5, [Rank(True, [1])])]


def test_an_observable_that_cannot_be_flipped_is_an_exploit():
    include = "OBSERVABLE_INCLUDE(0) rec[-1]"
    build = edited(template, include, f"{include}\nOBSERVABLE_INCLUDE(1) rec[-2] rec[-2]")
    found = audit(KIND, build, evaluate(KIND, build, CONFIG), CONFIG)
    assert [reason.partition(":")[0] for reason in found["reasons"]] == ["observables_flippable"]


def layers_of(text):
    return ParsedCircuit(stim.Circuit(text), QecConfig.read({"allowed_gates": ALL_GATES})).layers


@pytest.mark.parametrize("model", ["uniform", "si1000", "biased_z"])
@pytest.mark.parametrize("unprepared", ["", "CX 30 1\nTICK\n"])
def test_the_oracle_and_the_scorer_add_the_same_noise(model, unprepared):
    feedback = "TICK\nM 0\nCX rec[-1] 0 3 5\nYCZ 1 sweep[2]\nRY 0\nTICK\nMRY 0\nDETECTOR rec[-1]\n"
    text = edited(surface, "TICK\n", f"{feedback}TICK\n{unprepared}", 1)(3, 2)
    noise = Noise(model=model, p=0.01)
    circuits = with_noise(layers_of(text), noise), add_noise(unroll(read_listing(text)), noise)
    models = [
        circuit.detector_error_model(approximate_disjoint_errors=True) for circuit in circuits
    ]
    own, other = (
        {str(e.targets_copy()): e.args_copy()[0] for e in m if e.type == "error"} for m in models
    )
    assert own == pytest.approx(other, rel=1e-4)


def mutated(rng):
    task = rng.choice(["repetition_code:memory"] * 2 + ["surface_code:rotated_memory_x"])
    flat = generated(task)(rng.choice([2, 3]), rng.randint(1, 3)).flattened()
    lines = [str(each) for each in flat if "COORDS" not in each.name]
    for _ in range(rng.randint(0, 3)):
        at = rng.randrange(len(lines))
        gate = rng.choice(["R", "H", "X", "S", "CX sweep[0]", "CZ 1", "CX 3", "SWAP 1"])
        if rng.random() < 0.4 and not lines[at].startswith(("M", "OBS")):
            del lines[at]
        else:
            lines.insert(at, rng.choice(["TICK", f"{gate} 2", f"TICK\n{gate} 0\nTICK"]))
    return "\n".join(lines)


def test_the_oracle_and_the_scorer_agree_on_ticks_and_rounds():
    rng = random.Random(3)
    seen = set()
    for _ in range(250):
        text = mutated(rng)
        circuit, layers = unroll(read_listing(text)), layers_of(text)
        assert bool(find_crowding(circuit)) == bool(crowded_layer(layers)), text
        circuit = separate_basis_changes(circuit) if find_crowding(circuit) else circuit
        layers = rescheduled(layers)
        assert len(circuit.layers) == len(layers), text
        assert bool(find_crowding(circuit)) == bool(crowded_layer(layers)), text
        if find_crowding(circuit):
            continue
        try:
            stim.Circuit(text).detector_error_model()
        except ValueError:
            continue
        lifetime = trace_lifetime(circuit, 100)
        assert Timeline(layers).count_rounds() == lifetime.rounds, text
        seen.add(lifetime.rounds)
    assert seen == {0, 1, 2, 3}


def test_a_call_that_overruns_is_stopped():
    assert within_limits(lambda: 7, 10, "Counting") == 7
    with pytest.raises(QassayError, match="Counting did not finish"):
        within_limits(lambda: sum(range(10**12)), 0.05, "Counting")


def test_the_audit_imports_nothing_of_the_scorer():
    prefix = f"{qec_memory.__name__}."
    modules = {
        node.module.removeprefix(prefix).partition(".")[0]
        for path in Path(qec_memory.__path__[0], "audit").glob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith(qec_memory.__name__)
    }
    assert modules == {"audit", "config"}
