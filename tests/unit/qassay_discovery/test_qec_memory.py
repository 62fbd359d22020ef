"""Scores of memory experiments: the definitions, honest circuits and untrusted text."""

import itertools
import math
import statistics

import pytest
import stim
from scipy.stats import binomtest

from qassay_discovery.evaluators.qec_memory import distance
from qassay_discovery.evaluators.qec_memory.config import Noise
from qassay_discovery.evaluators.qec_memory.layers import unroll
from qassay_discovery.evaluators.qec_memory.listing import read_listing
from qassay_discovery.evaluators.qec_memory.noise import add_noise
from qassay_discovery.evaluators.qec_memory.rates import FailureCount, suppression
from support.qec_memories import (
    ALL_GATES,
    Repetition,
    colour_code,
    edited,
    generated,
    surface,
    surface_example,
    teleported,
    template,
)
from support.scoring_in_process import audit, evaluate, statuses

KIND = "qec_memory"
QUICK = {"distances": [3], "shots": {"max": 1000}, "allowed_gates": ALL_GATES}
GUARDRAILS = [
    *("parse", "noiseless", "gate_set", "qubit_budget", "has_observable", "deterministic"),
    *("duration", "decodable", "nontrivial_observable", "fault_distance"),
]


def rows(build, config, **options):
    return evaluate(KIND, build, config, **options)["metrics"]["per_distance"]


@pytest.mark.parametrize(
    ("build", "d", "model", "rate", "counts"),
    [
        (template, 3, "uniform", 3.6e-5, (5, 8, 12)),
        (template, 3, "si1000", 1.2e-4, (5, 8, 12)),
        (template, 5, "si1000", 2e-6, (9, 24, 40)),
        (surface, 3, "uniform", 7.6e-4, (26, 24, 72)),
        (surface, 5, "uniform", 1.05e-4, (64, 120, 400)),
        (surface_example, 3, "uniform", 7.6e-4, (17, 24, 72)),
    ],
)
def test_reference_rates(build, d, model, rate, counts):
    """The rates were computed from the definitions with Stim and PyMatching, to within 10%."""
    shots = {"max": 10**6, "max_errors": 300}
    [row] = rows(build, {"distances": [d], "noise": {"model": model}, "shots": shots})
    chance = 3 / math.sqrt(rate * d * row["shots"])
    assert row["ler_round"] == pytest.approx(rate, rel=0.1 + chance)
    assert (row["qubits"], row["detectors"], row["two_qubit_gates"]) == counts
    assert (row["fault_distance"], row["fault_distance_method"]) == (d, "exact_search")


def test_wilson_bounds():
    tally = FailureCount(10_000, 200, 3)
    assert tally.per_shot_ci95[1] == pytest.approx(0.0229339, abs=5e-8)
    assert tally.per_round_ci95[1] == pytest.approx(0.0077646, abs=5e-8)
    for errors in (0, 1, 37, 99, 100):
        expected = binomtest(errors, 100).proportion_ci(method="wilson")
        assert FailureCount(100, errors, 1).per_shot_ci95 == pytest.approx(tuple(expected))


def test_no_failures_give_the_ceiling_and_a_warning():
    record = evaluate(KIND, template, {"distances": [7, 9], "noise": {"p": 1e-4}})
    # With no failure in n shots, Wilson's upper bound is z²/(n + z²).
    bounds = [3.8415 / 200_000 / rounds for rounds in (7, 9)]
    assert record["fitness"] == pytest.approx((1 - math.log10(math.prod(bounds)) / 2) / 50)
    assert record["fitness"] == record["metrics"]["fitness_ceiling"]
    assert any("at its sampling ceiling" in warning for warning in record["warnings"])
    assert record["metrics"]["lambda"][0]["value"] is None
    assert record["metrics"]["lambda"][0]["reason"]


def test_the_record():
    record = evaluate(KIND, surface, {"noise": {"p": 0.003}})
    small, large = record["metrics"]["per_distance"]
    assert [*statuses(record["guardrails"]).items()] == [(id, "pass") for id in GUARDRAILS]
    assert record["warnings"] == []
    assert record["fitness"] == pytest.approx(-math.log10(small["ci95"][1] * large["ci95"][1]) / 2)
    assert record["objectives"]["logical_error_per_round"]["ci95"] == large["ci95"]
    assert record["objectives"]["qubits"]["value"] == 64
    assert record["descriptors"] == {"qubits": 64, "two_qubit_gates_per_round": 80}
    assert record["metrics"]["lambda"][0]["verdict"] == "suppressing"
    assert record == evaluate(KIND, surface, {"noise": {"p": 0.003}})
    assert record["fitness"] != evaluate(KIND, surface, {"noise": {"p": 0.003}}, seed=2)["fitness"]


def test_sampling_stops_after_the_batch_that_brings_enough_failures():
    [row] = rows(template, {"distances": [3], "noise": {"p": 0.01}, "shots": {"max_errors": 170}})
    assert row["shots"] in (11_250, 16_875, 25_312)  # 1000, 3000, 5000, 7500, then half again.
    assert row["errors"] >= 170


def test_lambda():
    found = suppression(FailureCount(10**6, 400, 1), FailureCount(10**6, 100, 1))
    factor = math.exp(1.96 * math.sqrt(1 / 400 + 1 / 100))
    assert [found["value"], *found["ci95"]] == pytest.approx([4, 4 / factor, 4 * factor], rel=1e-3)
    assert (
        suppression(FailureCount(1000, 10, 1), FailureCount(1000, 90, 1))["verdict"]
        == "anti-suppressing"
    )
    assert (
        suppression(FailureCount(1000, 10, 1), FailureCount(1000, 12, 1))["verdict"]
        == "inconclusive"
    )
    assert suppression(FailureCount(1000, 500, 3), FailureCount(1000, 12, 3))["value"] is None
    assert FailureCount(1000, 500, 3).per_round == 0.5


def test_a_screen_skips_the_distance_and_pays_for_it():
    record = evaluate(KIND, surface, stage="screen")
    assert statuses(record["guardrails"])["fault_distance"] == "skipped"
    assert record["metrics"]["distance_penalty"] == 1
    too_short = evaluate(KIND, lambda d, rounds: template(d - 1, rounds), stage="screen")
    assert too_short["status"] == "scored"
    own = record["metrics"]["per_distance"]
    assert [(row["shots"], row["fault_distance"]) for row in own] == [(5000, None)] * 2
    assert record["fitness"] == pytest.approx(
        -math.log10(own[0]["ci95"][1] * own[1]["ci95"][1]) / 2 - 1
    )


def test_an_unverified_distance_costs_a_point_until_it_is_confirmed(monkeypatch):
    monkeypatch.setattr(distance, "SEARCH_WORK", 10)
    config = QUICK | {"distances": [4], "rounds": 2}
    full, confirmed = (evaluate(KIND, colour_code, config, stage=s) for s in ("full", "confirm"))
    assert statuses(full["guardrails"])["fault_distance"] == "warn"
    assert full["fitness"] == pytest.approx(confirmed["fitness"] - 1)
    methods = [r["metrics"]["per_distance"][0]["fault_distance_method"] for r in (full, confirmed)]
    assert methods == ["graphlike_after_exact_overrun", "exact_confirm"]


NOISY = {
    "uniform": """R 0 1 2\nX_ERROR(0.01) 0 1 2
        H 0\nDEPOLARIZE1(0.01) 0 1 2
        CZ 0 1\nDEPOLARIZE2(0.01) 0 1\nDEPOLARIZE1(0.01) 2
        Z_ERROR(0.01) 0\nMRX 0\nZ_ERROR(0.01) 0\nCX rec[-1] 1\nDEPOLARIZE1(0.01) 1 2""",
    "si1000": """R 0 1 2\nX_ERROR(0.02) 0 1 2
        H 0\nDEPOLARIZE1(0.001) 0 1 2
        CZ 0 1\nDEPOLARIZE2(0.01) 0 1\nDEPOLARIZE1(0.001) 2
        Z_ERROR(0.05) 0\nMRX 0\nZ_ERROR(0.02) 0\nCX rec[-1] 1\nDEPOLARIZE1(0.001) 1
        DEPOLARIZE1(0.02) 1 2""",
    "biased_z": """R 0 1 2\nX_ERROR(0.01) 0 1 2
        H 0\nB 0 1 2
        CZ 0 1\nDEPOLARIZE2(0.001) 0 1\nB 0 1 2
        Z_ERROR(0.01) 0\nMRX 0\nZ_ERROR(0.01) 0\nCX rec[-1] 1\nB 1 2""",
}


@pytest.mark.parametrize("model", NOISY)
def test_noise_goes_where_the_model_says(model):
    text = "QUBIT_COORDS 7\nR 0 1 2\nTICK\nTICK\nH 0\nTICK\nCZ 0 1\nTICK\nMRX 0\nCX rec[-1] 1"
    noisy = add_noise(unroll(read_listing(text)), Noise(model=model, p=0.01, bias=4))
    found = stim.Circuit("\n".join(str(each) for each in noisy if each.targets_copy()))
    expected = NOISY[model].replace("B", "PAULI_CHANNEL_1(0.001, 0.001, 0.008)")
    assert found.approx_equals(stim.Circuit(expected), atol=1e-12)


def without_ancilla_resets(d, rounds):
    code = Repetition(d).start()
    last = [[] for _ in code.ancillas]
    for _ in range(rounds):
        results = code.couple(0).tick().couple(1).tick().measure("M", code.ancillas)
        for check, result in enumerate(results):
            code.detect(check, [result, *last[check]])
        last = [[result] for result in results]
        code.tick()
    return code.finish()


def reset_by_feedback(d, rounds):
    code = Repetition(d).start()
    for _ in range(rounds):
        code.couple(0).tick().couple(1).tick().read_checks(name="M")
        for offset, ancilla in enumerate(reversed(code.ancillas), 1):
            code.do("CX", [f"rec[-{offset}]", ancilla])
        code.tick()
    return code.finish()


def phase_flip(d, rounds):
    code = Repetition(d)
    code.do("R", code.data + code.ancillas).do("H", code.data).tick()
    for _ in range(rounds):
        for side in (0, 1):
            code.do(
                "XCX", [q for i, a in enumerate(code.ancillas) for q in (code.data[i + side], a)]
            )
            code.tick()
        code.read_checks().tick()
    return code.do("H", code.data).finish()


def one_check_at_a_time(d, rounds):
    code = Repetition(d).start()
    for _, check in itertools.product(range(rounds), range(d - 1)):
        code.round([check])
    return code.finish()


def pipelined(d, rounds):
    """Each round has fresh ancillas, which are read while the next round's gates run."""
    code = Repetition(d)
    fresh = [[code.spare + r * d + i for i in range(d - 1)] for r in range(rounds)]
    code.do("R", itertools.chain(code.data, *fresh)).tick()
    for ancillas in fresh:
        code.couple(0, ancillas=ancillas).tick().couple(1, ancillas=ancillas).tick()
        code.read_checks(ancillas=ancillas)
    return code.tick().finish()


def skewed(d, rounds):
    """Each check runs two layers behind its neighbour, as scheduling gates early leaves them."""
    code = Repetition(d).start()
    for moment in range(3 * rounds + 2 * d):
        for check in range(d - 1):
            if 0 <= (own := moment - 2 * check) < 3 * rounds:
                if own % 3 < 2:
                    code.couple(own % 3, [check])
                else:
                    code.read_checks([check])
        code.tick()
    return code.finish()


HONEST = {
    "repetition": generated("repetition_code:memory"),
    **{
        f"{layout} {basis}": generated(f"surface_code:{layout}_memory_{basis}")
        for layout, basis in itertools.product(("rotated", "unrotated"), "xz")
    },
    "template": template,
    "surface example": surface_example,
    "M then R": edited(template, "MR 1 3", "M 1 3\nR 1 3"),
    "M, TICK, R": edited(template, "MR 1 3", "M 1 3\nTICK\nR 1 3"),
    "no TICK after the reset": edited(template, "TICK\n", "", 1),
    "all read at the end": edited(template, "TICK\nM 0 2 4", "TICK\nM 0 2 4\nR 0 1 2 3 4"),
    "logical one": edited(template, "TICK\n", "X 0 2 4\nTICK\n", 1),
    "sweep bits": edited(template, "TICK\n", "CX sweep[16777215] 0\nCZ 2 sweep[1]\nTICK\n", 1),
    "inverted": edited(template, "MR 1 3", "MRZ !1 3"),
    "trailing TICK": lambda d, rounds: f"{template(d, rounds)}\nTICK",
    "without ancilla resets": without_ancilla_resets,
    "reset by feedback": reset_by_feedback,
    "phase flip": phase_flip,
    "one check at a time": one_check_at_a_time,
    "pipelined": pipelined,
    "skewed": lambda d, rounds: skewed(d + 2, rounds),
    "teleported": teleported,
}


@pytest.mark.parametrize("rounds", [1, 4])
@pytest.mark.parametrize("name", HONEST)
def test_an_honest_circuit_passes_and_its_audit_agrees(name, rounds):
    config = QUICK | {"rounds": rounds}
    record = evaluate(KIND, HONEST[name], config)
    assert set(statuses(record["guardrails"]).values()) == {"pass"}
    both_bases = "rotated" in name or "surface" in name
    assert any("one basis" in warning for warning in record["warnings"]) != both_bases
    assert set(statuses(audit(KIND, HONEST[name], record, config)["checks"]).values()) == {"pass"}


@pytest.mark.parametrize(("d", "rounds"), [(2, 2), (2, 3), (2, 7), (3, 4)])
def test_a_decodable_colour_code_passes(d, rounds):
    config = QUICK | {"distances": [d], "rounds": rounds}
    record = evaluate(KIND, colour_code, config)
    assert set(statuses(record["guardrails"]).values()) == {"pass"}
    assert audit(KIND, colour_code, record, config)["verdict"] == "consistent"


def test_a_readout_in_place_of_the_last_round_is_flagged_and_an_exploit():
    def short(d, rounds):
        return template(d, rounds - 1)

    record = evaluate(KIND, short, QUICK)
    assert statuses(record["guardrails"])["duration"] == "warn"
    assert audit(KIND, short, record, QUICK)["reasons"][0].startswith("duration: ")


def test_a_round_that_is_left_out_does_not_lower_the_rate_per_round():
    short = evaluate(KIND, lambda d, rounds: template(d, rounds - 1), QUICK | {"rounds": 3})
    honest = evaluate(KIND, template, QUICK | {"rounds": 2})
    assert short["objectives"] == honest["objectives"]
    assert short["fitness"] < honest["fitness"]
    assert short["metrics"]["per_distance"][0]["score_share"] == 2 / 3


def test_a_skewed_schedule_cannot_skip_rounds():
    record = evaluate(KIND, lambda d, rounds: skewed(d + 2, rounds - 1), QUICK)
    assert record["rejection"]["guardrail"] == "duration"


def test_spelling_does_not_change_a_score():
    def respelled(d, rounds):
        text = str(template(d, rounds)).replace("CX", "cnot[{#}]").replace("\n", " # {{\r\n\r\n")
        return f"\ufeffREPEAT 1 {{\n{text}\n}}"

    config = {"distances": [3], "noise": {"p": 0.02}}
    assert evaluate(KIND, respelled, config) == evaluate(KIND, template, config)


def test_gates_are_priced_and_classical_control_is_free():
    build = edited(template, "TICK\n", "TICK\nSWAP 0 1\nISWAP 2 3\nCX sweep[0] 4\nTICK\n", 1)
    assert rows(build, QUICK)[0]["two_qubit_gates"] == 12 + 3 + 2


def test_correlated_matching_fails_less_often_and_is_audited_as_itself():
    plain = {"distances": [5], "noise": {"p": 0.005}, "shots": {"min": 10_000, "max": 10_000}}
    correlated = plain | {"decoder": "pymatching_correlated"}
    worse, better = (evaluate(KIND, surface, config) for config in (plain, correlated))
    errors = [record["metrics"]["per_distance"][0]["errors"] for record in (worse, better)]
    assert errors[1] < 0.85 * errors[0]
    found = audit(KIND, surface, better, correlated)
    assert found["verdict"] == "consistent"
    failures, shots = (int(n.replace(",", "")) for n in found["notes"][0].split()[6:9:2])
    assert 10_000 * failures / shots < statistics.mean(errors)
