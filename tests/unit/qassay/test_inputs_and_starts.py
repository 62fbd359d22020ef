"""Data inputs and the user's own initialization, against closed forms and quadrature."""

import json
from math import cos, exp, pi, sin

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector

from qassay import QassayError
from qassay._calls.parameter_options import read_point
from qassay_engine.formulas import depth_at, evaluate
from qassay_engine.gradients.engines.paths import sample_paths
from qassay_engine.resources import Resources
from support.engine_inputs import cost_of, hea
from support.jobs_in_process import analyze, script_circuit
from support.paths import TESTS

CASES = TESTS / "cases"


def encoder():
    """Its cost for Z0 is cos(a) · cos(w), and the input sorts before the weight."""
    circuit = QuantumCircuit(1)
    circuit.rx(Parameter("a"), 0)
    circuit.ry(Parameter("w"), 0)
    return circuit


def rotation(scale=1):
    circuit = QuantumCircuit(1)
    circuit.rx(scale * Parameter("w"), 0)
    return circuit


def variances(result):
    return [row.variance for row in result.gradients.per_parameter]


def test_the_classifier_has_its_weights_own_variances():
    expected = json.loads((CASES / "expected.json").read_text())["zz_map_classifier.py"]
    model = script_circuit(CASES / "zz_map_classifier.py", "model")
    mixed = analyze(model, expected["observable"], samples=4096).gradients
    apart = analyze(model, expected["observable"], samples=4096, inputs="x")
    assert mixed.variance_mean == pytest.approx(0.93, rel=0.08)
    assert apart.gradients.variance_mean == pytest.approx(0.080, rel=0.04)
    assert variances(apart) == pytest.approx(expected["variances"], rel=0.12)
    assert apart.gradients.gradient_norm_rms**2 == pytest.approx(9 * 0.080, rel=0.04)
    assert {row["parameter"][0] for row in apart.gradients.gate_values} == {"θ"}
    assert [found.name for found in apart.provenance.inputs] == ["x[0]", "x[1]", "x[2]"]
    assert apart.provenance.costs.weights == 9


@pytest.mark.parametrize(
    ("given", "mean_square", "method"),
    [
        (None, 0.5, "ppe"),
        ("-pi..3pi", 0.5, "ppe"),
        (pi, 1.0, "ppe"),
        (0.7, cos(0.7) ** 2, "sampling"),
        ("0..1", 0.5 + sin(2) / 4, "sampling"),
    ],
)
def test_an_input_is_fixed_or_drawn_from_its_range(given, mean_square, method):
    found = analyze(encoder(), "Z0", inputs={"a": given}, samples=4096).gradients
    assert ([row.name for row in found.per_parameter], found.method) == (["w"], method)
    tolerance = 1e-12 if method == "ppe" else 0.04
    assert found.variance_mean == pytest.approx(mean_square / 2, rel=tolerance)
    assert found.gradient_norm_rms**2 == pytest.approx(mean_square / 2, rel=tolerance)


def test_propagation_and_paths_leave_inputs_out_of_the_mean():
    circuit = hea(3, 2)
    everything = variances(analyze(circuit, "Z0 + X1 Z2"))
    inputs = ["t[10]", "t[11]", "t[8]", "t[9]"]
    apart = analyze(circuit, "Z0 + X1 Z2", inputs=inputs).gradients
    assert apart.variance_mean == pytest.approx(np.mean(everything[:8]))
    assert np.mean(everything[:8]) != pytest.approx(np.mean(everything), rel=0.05)
    cost = cost_of(circuit, "Z0 + X1 Z2")
    object.__setattr__(cost.lowered.circuit, "input_ranges", ((0, 2 * pi),) * 4)
    walked = sample_paths(cost, 50, 0, Resources())
    assert [v.value for v in walked.variances] == pytest.approx(everything[:8], rel=0.02)
    assert walked.variance_mean.value == pytest.approx(apart.variance_mean, rel=0.01)


@pytest.mark.parametrize(
    ("inputs", "marked"),
    [
        ("x", {"x[0]": None, "x[1]": None}),
        ("x*", {"x[0]": None, "x[1]": None, "xi": None}),
        ("?[1]", {"w[1]": None, "x[1]": None}),
        ({"x": np.array([0.25, 0.5]), Parameter("xi"): 2}, {"x[0]": 0.25, "x[1]": 0.5, "xi": 2}),
        ({"x[*]": "0..1", "x[0]": 3}, {"x[0]": 3, "x[1]": None}),
        (ParameterVector("x", 2), {"x[0]": None, "x[1]": None}),
    ],
)
def test_inputs_are_found_by_name_vector_or_pattern(inputs, marked):
    circuit = QuantumCircuit(1)
    for angle in (*ParameterVector("x", 2), Parameter("xi"), *ParameterVector("w", 2)):
        circuit.rx(angle, 0)
    result = analyze(circuit, "Z0", inputs=inputs)
    assert {i.name: None if i.range else i.value for i in result.provenance.inputs} == marked
    weights = [row.name for row in result.gradients.per_parameter]
    assert weights == [p.name for p in circuit.parameters if p.name not in marked]


def test_every_other_analysis_keeps_inputs_apart():
    names = "lie", "landscape", "training", "expressibility"
    result = analyze(encoder(), "Z0", *names, inputs={"a": "0.2..1.2"})
    [held] = result.provenance.inputs
    assert 0.2 < held.value < 1.2
    assert result.lie.dimension == 1
    [center] = result.landscape.center
    assert result.landscape.center_value == pytest.approx(cos(held.value) * cos(center))
    assert result.training.best_energy == pytest.approx(-cos(held.value), abs=1e-6)
    assert list(result.training.best_point) == ["w"]

    only_phase = QuantumCircuit(2)
    only_phase.rz(Parameter("w"), 0)
    only_phase.ry(Parameter("a"), 0)
    only_phase.cx(0, 1)
    result = analyze(only_phase, "Z0", "expressibility", "entanglement", inputs={"a": "0..1"})
    assert result.expressibility.histogram[-1]["observed"] == 1
    assert result.entanglement.mean == pytest.approx(0.5 - sin(2) / 4, abs=0.02)


@pytest.mark.parametrize(
    ("scale", "init", "around", "words", "method"),
    [
        (1, "-pi..pi", None, "uniform in [-π, π)", "ppe"),
        (1, (0, 4 * pi), 0.3, "uniform in [0, 4π) about the given point", "ppe"),
        (pi, "0..2", None, "uniform in [0, 2)", "ppe"),
        (0.5, "-2pi..2pi", None, "uniform in [-2π, 2π)", "ppe"),
        (1, "0..pi", None, "uniform in [0, π)", "sampling"),
        (1, "0..6.283", None, "uniform in [0, 6.283)", "sampling"),
        (0.5, "-pi..pi", None, "uniform in [-π, π)", "sampling"),
        (1, "-0.5..0.5", {"w": 2}, "uniform in [-0.5, 0.5) about the given point", "sampling"),
    ],
)
def test_propagation_is_used_only_over_whole_turns(scale, init, around, words, method):
    result = analyze(rotation(scale), "Z0", init=init, around=around, samples=4096)
    low, high = result.provenance.settings["initialization"]["range"]
    shift = around["w"] if isinstance(around, dict) else around or 0
    slopes = -scale * np.sin(scale * (shift + np.linspace(low, high, 100_001)))
    found = result.gradients
    assert (found.parameter_range, found.method, found.init) == (words, method, "custom")
    assert found.variance_mean == pytest.approx(slopes.var(), rel=1e-4 if method == "ppe" else 0.06)
    if method != "ppe":
        with pytest.raises(QassayError, match=r"turns over the range of w|not an integer"):
            analyze(rotation(scale), "Z0", init=init, around=around, method="ppe")


def test_a_normal_start_has_its_closed_form():
    found = analyze(rotation(), "Z0", init="normal:0.6", around=[1], samples=4096).gradients
    mean, mean_square = -sin(1) * exp(-0.18), (1 - cos(2) * exp(-0.72)) / 2
    assert found.per_parameter[0].mean == pytest.approx(mean, rel=0.03)
    assert found.variance_mean == pytest.approx(mean_square - mean**2, rel=0.08)


def test_a_steep_slope_in_a_narrow_neighbourhood_is_not_called_vanishing():
    result = analyze(rotation(), "Z0", "gradients", "landscape", init="normal:1e-4", around=1.5)
    assert result.gradients.variance_mean < 1e-9
    assert result.gradients.finding.startswith("Gradients are healthy")
    assert result.landscape.center == [1.5]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.txt", b"\xef\xbb\xbf# a, w\r\n0.25\r\n\r\n-1.5e0\r\n"),
        ("p.csv", b"0.25, -1.5"),
        ("p.json", b"[[0.25], [-1.5]]"),
        ("p.JSON", b'\xef\xbb\xbf{"w": -1.5, "a": 0.25}'),
        ("p.npy", None),
    ],
)
def test_a_point_is_read_from_a_file(tmp_path, name, content):
    path = tmp_path / name
    path.write_bytes(content) if content else np.save(path, [[0.25, -1.5]])
    assert analyze(encoder(), "Z0", "landscape", around=path).landscape.center == [0.25, -1.5]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"inputs": "x"}, "No parameter matches 'x'. The circuit has a, w."),
        ({"inputs": "*"}, "Every parameter is marked"),
        ({"inputs": {"a": [1, 2]}}, "2 values for 1 parameter: a"),
        ({"inputs": {"a": []}}, "Give it numbers"),
        ({"inputs": {"a": "1..1"}}, "must rise"),
        ({"inputs": {"a": float("inf")}}, "must be numbers within"),
        ({"init": "gaussian"}, "such as normal:0.3"),
        ({"init": "normal:0"}, "deviation must be from"),
        ({"init": (2, 1)}, "must rise"),
        ({"around": [1, 2, 3]}, "3 values for 2 weights"),
        ({"around": []}, "no value"),
        ({"around": [None, 1]}, "must be numbers"),
        ({"around": {"w": 1}}, "has none for a"),
        ({"around": {"a": 1, "w": 1}, "inputs": "a"}, "No weight matches 'a'"),
        ({"around": "no_such_point.json"}, "Cannot read the point"),
        ({"around": __file__}, "its rows must all be numbers"),
        ({"settings": {"init": "custom"}}, "exactly when"),
        ({"settings": {"inputs": [{"name": "a", "value": 1}]}}, "no setting inputs.value"),
        ({"settings": {"scaling": {"depth": "n", "layers": [3]}}}, "takes the place"),
        ({"settings": {"scaling": {"depth": "n - 2"}}}, "gives 0 at n = 2"),
    ],
)
def test_a_slip_is_refused_in_words(options, words):
    with pytest.raises(QassayError) as caught:
        analyze(encoder(), "Z0", **options)
    assert words in caught.value.message


@pytest.mark.parametrize(
    ("formula", "depths"),
    [
        ("n/2", [2, 3, 5]),
        ("n // 2", [2, 2, 5]),
        ("2N", [8, 10, 20]),
        ("log2(n)", [2, 3, 4]),
        ("2 log2(n)", [4, 5, 7]),
        ("max(3, floor(sqrt(n)^3))", [8, 11, 31]),
        ("0.1*n*3", [2, 2, 3]),
    ],
)
def test_a_depth_is_rounded_up(formula, depths):
    assert [depth_at(formula, n) for n in (4, 5, 10)] == depths


@pytest.mark.parametrize(
    "text", ["", "m", "n.real", "abs(n)", "9^9^9", "n/0", "[n]", "n if n else 1"]
)
def test_only_arithmetic_is_a_formula(text):
    assert evaluate(text, {"n": 4}) is None


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(st.sampled_from([*"n0129.e()*/^-+, ", "log2", "min", "pi", "if", "or"]), max_size=12)
)
def test_any_text_gives_a_number_or_nothing(pieces):
    value = evaluate("".join(pieces), {"n": 4})
    assert value is None or np.isfinite(value)


def test_a_point_is_read_as_spreadsheets_save_it_but_no_decimal_comma_is_split(tmp_path):
    path = tmp_path / "point.csv"
    for text in ('"0.5","1.5"\r\n,\r\n', "0.5;1.5\n", "# w\n[\n 0.5,\n 1.5\n]"):
        path.write_text(text)
        assert read_point(path) == [0.5, 1.5]
    path.write_text("1\n0,5;1,5\n")
    assert read_point(path) == [1, 0.5, 1.5]
    path.write_text("1\nweights\n")
    with pytest.raises(QassayError, match="line 2 is"):
        read_point(path)
