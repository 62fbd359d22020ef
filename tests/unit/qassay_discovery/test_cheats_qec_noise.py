"""Memory circuits that dodge noise, bring their own, or hide its effects."""

import pytest

from qassay_discovery.evaluators.qec_memory.scoring import MemoryExperiment
from support.qec_cheats import assert_caught
from support.qec_memories import ALL_GATES, Repetition, edited, template
from support.scoring_in_process import audit, evaluate, make_trial

KIND = "qec_memory"
D = 3


def parities_by(gate):
    def build(d, rounds):
        code = Repetition(d).start()
        for _ in range(rounds):
            for check in range(d - 1):
                a, b = code.data[check : check + 2]
                targets = f"Z{a}*Z{b}" if gate == "MPP" else f"{a} {b}"
                code.detect(check, code.measure(gate, [targets]))
            code.tick()
        return code.finish()

    return build


@pytest.mark.parametrize(
    "cheat",
    [
        parities_by("MPP"),
        parities_by("MZZ"),
        edited(template, "\nM 0 2 4", "\nMPAD 0\nM 0 2 4"),
        edited(template, "\nM 0 2 4", "\nSPP Z0*Z2\nM 0 2 4"),
    ],
)
def test_an_operation_without_a_noise_rule_is_refused_even_if_allowed(cheat):
    assert_caught(cheat, {"distances": [D], "allowed_gates": ALL_GATES}, "gate_set")


@pytest.mark.parametrize("model", ["uniform", "si1000", "biased_z"])
def test_a_start_without_resets_is_as_noisy_as_one_with_them(model):
    settings = {"distances": [D], "noise": {"model": model}, "shots": {"max": 1000}}
    cheat, models = edited(template, "R 0 1 2 3 4\n", ""), []
    for build in (cheat, template):
        experiment = MemoryExperiment(make_trial(KIND, build, settings), 0)
        experiment.parse()
        experiment.deterministic()
        models.append(experiment.model)
    assert models[0].approx_equals(models[1], atol=1e-12)
    record = evaluate(KIND, cheat, settings)
    assert any("before any reset" in warning for warning in record["warnings"])
    assert audit(KIND, cheat, record, settings)["verdict"] == "consistent"


def test_an_observable_cannot_be_read_without_noise():
    cheat = edited(template, "\nM 0 2 4", "\nOBSERVABLE_INCLUDE(0) Z0 Z2\nM 0 2 4")
    assert_caught(cheat, {"distances": [D]}, "has_observable")


@pytest.mark.parametrize(
    "noise",
    [
        "X_ERROR(0.1) 0",
        "DEPOLARIZE1(0) 0",
        "M(0) 5",
        "MR(0.01) 5",
        "HERALDED_ERASE(0.1) 5",
        "E(0.1) X0",
    ],
)
def test_noise_inside_repeat_is_refused(noise):
    def cheat(d, rounds):
        return f"REPEAT 2 {{\nREPEAT 1 {{\n{noise}\n}}\n}}\n{template(d, rounds)}"

    assert_caught(cheat, {"distances": [D], "allowed_gates": ALL_GATES}, "noiseless")


@pytest.mark.parametrize(
    ("observable", "guardrail"),
    [
        ("", "has_observable"),
        ("OBSERVABLE_INCLUDE(0)", "has_observable"),
        ("OBSERVABLE_INCLUDE(1) rec[-1]", "has_observable"),
        ("OBSERVABLE_INCLUDE(0) rec[-1]\nOBSERVABLE_INCLUDE(1)", "has_observable"),
        ("OBSERVABLE_INCLUDE(0) rec[-1] rec[-1]", "nontrivial_observable"),
    ],
)
def test_an_empty_observable_is_refused(observable, guardrail):
    cheat = edited(template, "OBSERVABLE_INCLUDE(0) rec[-1]", observable)
    assert_caught(cheat, {"distances": [D]}, guardrail)


@pytest.mark.parametrize("copies", [2, 3, 5, 12, 40])
def test_fanning_a_fault_out_to_many_detectors_does_not_hide_a_short_distance(copies):
    def cheat(d, rounds):
        lines = str(template(d - 1, rounds)).splitlines()
        return "\n".join(line for line in lines for _ in range(copies if "DETECTOR" in line else 1))

    settings = {"distances": [D]}
    assert evaluate(KIND, cheat, settings)["rejection"]["guardrail"] in (
        "decodable",
        "fault_distance",
    )
    assert audit(KIND, cheat, {"status": "scored"}, settings)["verdict"] == "exploit"


def test_a_decodable_fan_out_that_fools_the_graphlike_search_is_refused():
    def cheat(d, rounds):
        # One spare qubit's flip fires two pairs of detectors that are edges in their own right.
        return f"""{template(d, rounds)}
            TICK\nR 6 7 8 9 10\nTICK\nM 6 7 8 9 10
            DETECTOR rec[-1] rec[-2] rec[-4]\nDETECTOR rec[-1] rec[-2] rec[-4] rec[-5]
            DETECTOR rec[-1] rec[-3] rec[-4]\nDETECTOR rec[-1] rec[-3] rec[-4]
            OBSERVABLE_INCLUDE(0) rec[-1] rec[-2]"""

    experiment = MemoryExperiment(make_trial(KIND, cheat, {"distances": [D]}), 0)
    experiment.parse()
    experiment.deterministic()
    experiment.decodable()
    assert len(experiment.noisy.shortest_graphlike_error()) == D
    assert_caught(cheat, {"distances": [D]}, "fault_distance", "exact_fault_distance")
