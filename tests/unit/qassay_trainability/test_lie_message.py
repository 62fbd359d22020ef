"""The Lie result as the protocol's JSON."""

import json

import pytest

from qassay_trainability.analyses.lie import lie_to_proto
from qassay_wire.protocol import to_json
from support.lie_circuits import analyze, free, gate, heisenberg, layered


def as_json(*arguments, **settings):
    return json.loads(json.dumps(to_json(lie_to_proto(analyze(*arguments, **settings)))))


def two_ry_layers(n):
    return [*layered(n, 1, ["ry"]), *(gate("ry", q, angle=free(n + q)) for q in range(n))]


def test_the_protocols_example():
    result = as_json(3, two_ry_layers(3), "preset:local_z")
    expected = {
        "status": "complete",
        "reason": None,
        "n_qubits": 3,
        "dimension": 12,
        "dimension_lower_bound": 12,
        "max_dimension": 4096,
        "path": "pauli_strings",
        "generators": {"count": 6, "unique": 6, "examples": ["Y0", "Y1", "Y2", "Y0Z1"]},
        "fixed_gates": {"clifford": True, "handled_by": "clifford_conjugation"},
        "predicted_variance": None,
        "prediction_applicable": False,
        "prediction_quantity": "cost_variance",
        "abelian": False,
        "name": "su(2) + su(2) + su(2) + su(2)",
    }
    assert {key: result[key] for key in expected} == expected
    classification, purity = result["classification"], result["purity"]
    assert [classification[k] for k in ("label", "family", "confidence")] == [
        "other",
        "other",
        "none",
    ]
    assert purity["initial_state"] == purity["observable"] == 0
    assert purity["observable_in_algebra"] is purity["state_in_algebra"] is False
    assert [item["dimension"] for item in result["ideals"]["items"]] == [6, 6]
    assert result["simulability"]["kind"] == "g_sim_feasible"


def test_the_name_is_true_where_the_label_is_other():
    result = as_json(9, two_ry_layers(9))
    assert (result["name"], result["classification"]["label"]) == ("so(10) + so(10)", "other")


@pytest.mark.parametrize(("n", "fits"), [(26, True), (27, False)])
def test_a_dimension_is_a_number_only_while_a_double_holds_it(n, fits):
    result = as_json(n, layered(n, 4))
    assert result["dimension_decimal"] == str(4**n - 1)
    assert result["dimension"] == (4**n - 1 if fits else None)
    assert result["dimension_lower_bound"] == min(4**n - 1, 2**53 - 1)


def test_numbers_out_of_range_are_null_and_have_logarithms():
    result = as_json(1024, layered(1024, 4))
    assert result["purity"]["observable"] is result["predicted_variance"] is None
    assert result["purity"]["log2_observable"] == 1024
    assert result["log2_predicted_variance"] == pytest.approx(-1024)
    assert result["prediction_applicable"]


def test_what_a_truncated_closure_does_not_know_is_null():
    result = as_json(6, heisenberg(6), max_dimension=10)
    for key in "dimension", "ideals", "decomposition", "abelian", "name", "predicted_variance":
        assert result[key] is None
    assert set(result["purity"].values()) == {None}
    assert result["classification"]["family"] == "unknown"
    assert result["enclosing_algebra"]["dimension_decimal"] == "1020"
