"""Scores of memory experiments: the definitions, honest circuits and untrusted text."""

import itertools
import math
import subprocess
import sys

import pytest
import stim
from scipy.stats import binomtest

from memories import ALL_GATES, Repetition, edited, generated, surface, surface_example, template
from qassay_discovery.evaluators.qec_memory import distance
from qassay_discovery.evaluators.qec_memory.config import Noise, QecConfig
from qassay_discovery.evaluators.qec_memory.layers import unroll
from qassay_discovery.evaluators.qec_memory.listing import read_listing
from qassay_discovery.evaluators.qec_memory.noise import add_noise
from qassay_discovery.evaluators.qec_memory.rates import Tally, suppression
from qassay_engine.errors import QassayError
from trials import audit, evaluate, statuses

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
    shots = {"min": 10**6, "max": 10**6}
    [row] = rows(build, {"distances": [d], "noise": {"model": model}, "shots": shots})
    chance = 3 / math.sqrt(rate * d * 10**6)
    assert row["ler_round"] == pytest.approx(rate, rel=0.1 + chance)
    assert (row["qubits"], row["detectors"], row["two_qubit_gates"]) == counts
    assert (row["fault_distance"], row["fault_distance_method"]) == (d, "exact_search")


def test_wilson_bounds():
    tally = Tally(10_000, 200, 3)
    assert tally.per_shot_ci95[1] == pytest.approx(0.0229339, abs=5e-8)
    assert tally.per_round_ci95[1] == pytest.approx(0.0077646, abs=5e-8)
    for errors in (0, 1, 37, 99, 100):
        expected = binomtest(errors, 100).proportion_ci(method="wilson")
        assert Tally(100, errors, 1).per_shot_ci95 == pytest.approx(tuple(expected))


def test_no_failures_give_the_ceiling_and_a_warning():
    record = evaluate(KIND, lambda d, rounds: template(d + 4, rounds))
    assert record["fitness"] == pytest.approx(5.3046, abs=5e-5)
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
    found = suppression(Tally(10**6, 400, 1), Tally(10**6, 100, 1))
    factor = math.exp(1.96 * math.sqrt(1 / 400 + 1 / 100))
    assert [found["value"], *found["ci95"]] == pytest.approx([4, 4 / factor, 4 * factor], rel=1e-3)
    assert suppression(Tally(1000, 10, 1), Tally(1000, 90, 1))["verdict"] == "anti-suppressing"
    assert suppression(Tally(1000, 10, 1), Tally(1000, 12, 1))["verdict"] == "inconclusive"
    assert suppression(Tally(1000, 500, 3), Tally(1000, 12, 3))["value"] is None
    assert Tally(1000, 500, 3).per_round == 0.5


def test_a_screen_skips_the_distance_and_pays_for_it():
    record = evaluate(KIND, lambda d, rounds: template(d - 1, rounds), stage="screen")
    assert statuses(record["guardrails"])["fault_distance"] == "skipped"
    assert record["metrics"]["distance_penalty"] == 1
    own = record["metrics"]["per_distance"]
    assert [(row["shots"], row["fault_distance"]) for row in own] == [(5000, None)] * 2
    assert record["fitness"] == pytest.approx(
        -math.log10(own[0]["ci95"][1] * own[1]["ci95"][1]) / 2 - 1
    )


def colour_code(d, rounds):
    return stim.Circuit.generated("color_code:memory_xyz", distance=2 * d - 1, rounds=rounds)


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


def teleported(d, rounds):
    """The data moves to new qubits after each round, which gives random results."""
    code = Repetition(d).start()
    other = [code.spare + i for i in range(d)]
    for _ in range(rounds):
        code.round().do("RX", other).tick()
        code.do("CX", itertools.chain(*zip(other, code.data, strict=True))).tick()
        results = code.records(code.measure("M", code.data))
        code.do("CX", itertools.chain(*zip(results, other, strict=True))).tick()
        code.data, other = other, code.data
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


def test_a_readout_in_place_of_the_last_round_is_scored_with_a_warning():
    def short(d, rounds):
        return template(d, rounds - 1)

    record = evaluate(KIND, short, QUICK)
    assert statuses(record["guardrails"])["duration"] == "warn"
    assert audit(KIND, short, record, QUICK)["verdict"] == "consistent"


def test_a_start_without_resets_is_scored_with_a_warning():
    record = evaluate(KIND, edited(template, "R 0 1 2 3 4\n", ""), QUICK)
    assert any("before any reset" in warning for warning in record["warnings"])


def test_spelling_does_not_change_a_score():
    def respelled(d, rounds):
        text = str(template(d, rounds)).replace("CX", "cnot[{#}]").replace("\n", " # {{\r\n\r\n")
        return f"\ufeffREPEAT 1 {{\n{text}\n}}"

    config = {"distances": [3], "noise": {"p": 0.02}}
    assert evaluate(KIND, respelled, config) == evaluate(KIND, template, config)


def test_gates_are_priced_and_classical_control_is_free():
    build = edited(template, "TICK\n", "TICK\nSWAP 0 1\nISWAP 2 3\nCX sweep[0] 4\nTICK\n", 1)
    assert rows(build, QUICK)[0]["two_qubit_gates"] == 12 + 3 + 2


VALID = "R 0\nM 0\nOBSERVABLE_INCLUDE(0) rec[-1]\n"
SPREAD = "DETECTOR rec[-1]\n" * 20_000 + "OBSERVABLE_INCLUDE(0) rec[-1]"
BAD = {
    "prose": ("not a circuit", "parse"),
    "open tag": ("H[tag", "parse"),
    "open block": ("REPEAT 2 {\nH 0", "parse"),
    "not ASCII": ("H é\0", "parse"),
    "deep": ("REPEAT 1 {\n" * 100_000 + "}\n" * 100_000, "parse"),
    "deep behind tags": ("REPEAT[}] 1 { # }\n" * 100_000, "parse"),
    "not allowed": ("C_XYZ 0", "gate_set"),
    "far qubit": ("QUBIT_COORDS(0) 16777215", "qubit_budget"),
    "long": ("REPEAT 9223372036854775807 {\n" * 30 + "H 0\n" + "}\n" * 30, "qubit_budget"),
    "long and empty": ("REPEAT 1000000000000 {\n}\n" + VALID, "qubit_budget"),
    "one over": ("REPEAT 1999998 {\nTICK\n}\n" + VALID, "qubit_budget"),
    "many targets": ("REPEAT 100000 {\nH" + " 0" * 1000 + "\n}", "qubit_budget"),
    "empty": ("", "has_observable"),
    "far observable": ("M 0\nOBSERVABLE_INCLUDE(1e18) rec[-1]", "has_observable"),
    "random": ("H 0\nM 0\nOBSERVABLE_INCLUDE(0) rec[-1]", "deterministic"),
    "before the start": (VALID + "DETECTOR rec[-16777215]", "deterministic"),
    "bit as a target": (VALID + "CX 0 rec[-1]", "deterministic"),
    "spread": ("REPEAT 50000 {\nH 0 0\nTICK\n}\nM 0\n" + SPREAD, "deterministic"),
    "short": (str(template(3, 1)), "duration"),
    "no detectors": (
        "R 0\nREPEAT 3 {\nTICK\nM 0\n}\nOBSERVABLE_INCLUDE(0) rec[-1]",
        "fault_distance",
    ),
    "too small": (str(template(2, 3)), "fault_distance"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_circuit_is_rejected_by_its_guardrail(name):
    text, guardrail = BAD[name]
    record = evaluate(KIND, lambda d, rounds: text, {"distances": [3]})
    assert record["rejection"]["guardrail"] == guardrail
    assert record["rejection"]["message"].startswith("d = 3: ")
    if name != "spread":  # Its audit takes seconds.
        found = audit(
            KIND, lambda d, rounds: text, record, {"distances": [3], "shots": {"max": 1000}}
        )
        assert found["verdict"] == "consistent"


def test_an_undecodable_code_is_rejected():
    assert evaluate(KIND, colour_code, QUICK)["rejection"]["guardrail"] == "decodable"


def test_each_guardrail_covers_every_size_before_the_next():
    record = evaluate(KIND, lambda d, rounds: "X_ERROR(0.1) 0" if d == 3 else "?")
    assert record["rejection"]["guardrail"] == "parse"


def test_allowed_gates_match_by_alias():
    gates = ["cnot", "RZ", "MZ", "MRZ", "TICK", "DETECTOR", "OBSERVABLE_INCLUDE"]
    config = QUICK | {"allowed_gates": gates}
    assert evaluate(KIND, template, config)["status"] == "scored"
    assert "REPEAT" in evaluate(KIND, HONEST["repetition"], config)["rejection"]["message"]


@pytest.mark.parametrize(
    "config",
    [
        *({"distances": d} for d in ([], [1], [16], [3, 3], [5, 3], [2, 3, 4, 5, 6], [3.5])),
        *({"rounds": rounds} for rounds in (0, 101, "3", True)),
        *({"noise": noise} for noise in ({"p": 0.06}, {"p": 0}, {"bias": 0.5}, {"model": "x"})),
        *({"shots": shots} for shots in ({"min": 99}, {"max": 999}, {"max_errors": 0})),
        *({"allowed_gates": gates} for gates in ([], ["T"])),
        {"decoder": "bposd"},
        {"max_qubits": 2001},
    ],
)
def test_a_bad_config_is_refused(config):
    with pytest.raises(QassayError, match=next(iter(config))):
        QecConfig.read(config)


def test_the_catalogue_loads_no_decoder():
    script = (
        "import sys, qassay_discovery.evaluators.qec_memory;"
        "assert not {'pymatching', 'stim', 'scipy'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
