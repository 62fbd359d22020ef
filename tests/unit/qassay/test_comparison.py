"""What a comparison concludes from given energies, and its saved form."""

import json

import numpy as np
import pytest
from scipy.stats import mannwhitneyu

from qassay import Analysis, Comparison, QassayError
from qassay._results.ranking import separated
from support.paths import TESTS

SAVED = TESTS / "saved"
NEAR, FAR = np.linspace(-9.99, -9.92, 8), np.linspace(-9.5, -9, 8)


def trained(energies, ground=-10, observable="10*Z0 + 1e-3*Z1", price=5, is_set=True, **provenance):
    """Returns the sample's first analysis, as if its restarts had ended at these energies.

    The tolerance is 0.1, and `is_set` says whether the user chose it.
    """
    message = json.loads((SAVED / "comparison_v1.json").read_text())["ansatze"][0]["analysis"]
    message["results"]["training"] |= {
        "energies": list(energies),
        "restarts": len(energies),
        "best_energy": min(energies),
        "ground_energy": ground,
        "energy_scale": 10,
        "relative_error": ground and (min(energies) - ground) / 10,
        "reached": ground and sum(int(energy <= ground + 0.1) for energy in energies),
        "still_improving": False,
        "ties_within_tolerance": is_set,
    }
    message["provenance"] |= {"observable": observable, **provenance}
    message["provenance"]["costs"]["two_qubit_gates"] = price
    return Analysis(message, {})


@pytest.mark.parametrize(
    ("a", "b", "winner", "words"),
    [
        (FAR, NEAR, "b", "b trains best. Only b (in 8 of 8 restarts) gets within 1% of the exact"),
        (FAR, FAR + 1, "a", "None gets within 1% of the exact ground energy of -10. At best, a"),
        (NEAR, NEAR - 0.01, None, "a needs the fewest two-qubit gates"),
        (FAR, FAR + 0.05, None, "Training does not separate a and b."),
        ([-9.0] * 8, [-9.0 + 1e-9] * 8, None, "does not separate"),
        ([-9.99, *(FAR + 1)], FAR, None, "Only a (in 1 of 9 restarts)"),
        (
            NEAR[:3],
            FAR[:3],
            None,
            "Every restart of a ends lower than any of b, but they are too few",
        ),
    ],
)
def test_a_winner_is_named_only_on_evidence(a, b, winner, words):
    comparison = Comparison({"a": trained(a, price=4), "b": trained(b)})
    assert comparison.winner == winner
    assert words in comparison.finding


@pytest.mark.parametrize(
    ("errors", "is_set", "winner"),
    [
        ((2e-5, 0.02), False, "a"),
        ((2e-5, 0.02), True, None),
        ((0.099, 0.102), True, "a"),
        ((0.5, 0.502), True, "a"),
        ((1e-12, 1e-6), False, None),
    ],
)
def test_restarts_that_do_not_overlap_tie_only_within_a_set_or_negligible_tolerance(
    errors, is_set, winner
):
    a, b = (trained(-10 + error * np.linspace(1, 1.001, 8), is_set=is_set) for error in errors)
    comparison = Comparison({"b": b, "a": a})
    assert comparison.winner == winner
    assert f"{errors[1]:.3g}" in comparison.finding


def test_one_lucky_restart_does_not_stop_a_steadier_rival_from_winning():
    steady, lucky = (trained(own, is_set=False) for own in (NEAR, [-9.999, *FAR]))
    assert Comparison({"lucky": lucky, "steady": steady}).winner == "steady"


def test_without_a_ground_energy_none_is_said_to_reach_it():
    comparison = Comparison({"a": trained(FAR, None), "b": trained(NEAR, None)})
    assert comparison.winner == "b"
    assert "none can be said to reach it" in comparison.finding


def test_only_energies_of_one_observable_are_ranked():
    reordered = trained(FAR, observable="0.001*Z1 + 10*Z0")
    assert Comparison({"a": trained(NEAR), "b": reordered}).winner == "a"
    other = Comparison({"a": trained(NEAR), "b": trained(FAR, observable="10*X0")})
    assert other.winner is None
    assert "different observables" in other.finding


def test_unequal_widths_are_given_as_the_reason_for_no_ranking():
    wide = trained(FAR, observable="10*Z4", n_qubits=5)
    assert "observables, on 2 and 5 qubits," in Comparison({"a": trained(NEAR), "b": wide}).finding


def test_one_of_another_width_leaves_the_rest_ranked():
    wide = trained(NEAR - 5, -15, observable="15*Z4", n_qubits=5)
    comparison = Comparison({"wide": wide, "a": trained(FAR), "b": trained(NEAR)})
    assert comparison.winner == "b"
    assert comparison.finding.startswith("b trains best.")
    assert "wide has another observable, on 5 qubits, so it is not ranked." in comparison.finding


def test_two_widths_are_ranked_apart_and_have_no_one_winner():
    wide = {"observable": "10*Z4", "n_qubits": 5}
    runs = [trained(NEAR), trained(FAR, **wide), trained(FAR), trained(NEAR, **wide)]
    comparison = Comparison(dict(zip("abcd", runs, strict=True)))
    assert comparison.winner is None
    assert "Of a and c, on 2 qubits: a trains best." in comparison.finding
    assert "Of b and d, on 5 qubits: d trains best." in comparison.finding


def test_many_ansatze_get_a_ranked_overview_and_figures_of_the_leaders():
    runs = {f"n{k}": trained(FAR + 1 - k / 100) for k in range(11)}
    comparison = Comparison(runs | {"best": trained(NEAR), "x": QassayError("no_circuit", "None.")})
    ranked = ["best", *reversed(runs)]
    assert "n7 stops 1.43 (14.3%) short and 7 more." in comparison.finding
    lines = str(comparison).split("\n\n")[1].splitlines()
    assert [line.split()[0] for line in lines] == ["Ansatz", *ranked]
    assert lines[1].split()[:6] == ["best", "-9.99", "0.01", "8", "of", "8"]
    legend = comparison.figures()["training"].legends[0]
    assert [text.get_text() for text in legend.get_texts()][:-2] == ranked[:8]


def test_the_text_names_a_chosen_circuit_and_gives_a_failure_no_column():
    chosen = trained(NEAR, notes=["chose the circuit probs, and not cost", "expanded 2 blocks"])
    text = str(
        Comparison({"a": chosen, "b": QassayError("no_circuit", "None."), "c": trained(FAR)})
    )
    assert "a: qassay chose the circuit probs, and not cost." in text
    assert "b failed. None." in text
    assert ["a", "c"] in [line.split() for line in text.splitlines()]


def test_a_failure_is_named_and_drives_no_terminal():
    failure = QassayError("execution_error", "Line 2: \x1b[2J")
    comparison = Comparison({"\x1b[1m": failure, "a": trained(NEAR), "b": trained(FAR)})
    assert comparison.winner == "a"
    assert "could not be trained, and might do better" in comparison.finding
    assert "\x1b" not in str(comparison)
    assert Comparison({"x": failure, "a": trained(NEAR)}).winner is None


def test_separation_is_the_test_of_mann_and_whitney():
    rng = np.random.default_rng(0)
    verdicts = []
    for _ in range(200):
        a, b = rng.integers(0, 12, 16), rng.integers(2, 14, 9)
        verdicts.append(separated(a.tolist(), b.tolist(), 0))
        chance = mannwhitneyu(a, b, alternative="less", method="asymptotic").pvalue
        assert verdicts[-1] == (chance < 0.025)
    assert 20 < sum(verdicts) < 180


def test_values_within_the_margin_count_as_tied():
    low, high = [0, 0, 0, 0], [1, 1, 1, 1]
    assert [separated(low, high, margin) for margin in (0.99, 1, 1.01)] == [True, False, False]


def test_the_first_format_opens_and_saves_unchanged(tmp_path):
    comparison = Comparison.load(SAVED / "comparison_v1.json")
    assert (comparison.labels, comparison.winner) == (["ry", "rz", "broken"], "ry")
    assert comparison.analyses["ry"].training.ground_energy == pytest.approx(-(2**0.5))
    assert comparison.errors["broken"].code == "execution_error"
    comparison.save(tmp_path / "again.json")
    again, first = (p.read_text() for p in (tmp_path / "again.json", SAVED / "comparison_v1.json"))
    assert json.loads(again)["ansatze"] == json.loads(first)["ansatze"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ((SAVED / "analysis_v1.json").read_text(), "not a saved comparison"),
        ('{"format_version": 1, "type": "comparison", "ansatze": [3]}', "not a saved comparison"),
        ('{"format_version": 2}', "Upgrade qassay"),
    ],
    ids=["analysis", "damaged", "newer"],
)
def test_another_file_is_refused(tmp_path, text, words):
    (tmp_path / "other.json").write_text(text)
    with pytest.raises(QassayError, match=words):
        Comparison.load(tmp_path / "other.json")
