"""Losses and data sets, through the command, the client and a real server."""

import json
from pathlib import Path

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

import qassay
from qassay import QassayError
from support.gateway_client import open_client

CASES = Path(__file__).parent.parent / "cases" / "data"
# These come from each framework's own simulator, on an exact grid of the weights.
EXPECTED = json.loads((CASES / "expected.json").read_text())
SHORT = {"training": {"steps": 60, "restarts": 4, "learning_rate": 0.1}}

POINTS = np.random.default_rng(0).uniform(-2.5, 2.5, (120, 2))
# A rule that ⟨Z0 Z1⟩ holds exactly, and that no line does.
KINDS = np.where(np.cos(POINTS + 0.4).prod(axis=1) > 0, "even", "odd")


@pytest.fixture(scope="module")
def client(server):
    with qassay.Client(server.grpc_address, token=server.token) as opened:
        yield opened


def model(width=2, is_blind=False):
    x, w = ParameterVector("x", width), ParameterVector("w", width)
    circuit = QuantumCircuit(width)
    for qubit in range(width):
        (circuit.rz if is_blind else circuit.ry)(x[qubit], qubit)
        circuit.ry(w[qubit], qubit)
    return circuit


@pytest.mark.parametrize("name", EXPECTED)
def test_a_case_gives_the_variances_of_its_loss(client, name):
    pytest.importorskip("pennylane")
    case = EXPECTED[name]
    given = {"data": CASES / "rows.csv", "label": "kind", "inputs": "x", "loss": "mse"}
    found = client.analyze(CASES / name, **(given if case["args"] else {})).gradients
    assert [row.variance for row in found.per_parameter] == pytest.approx(
        case["variances"], abs=1e-9
    )
    assert found.number_kind == "exact" and "over 6 rows" in found.finding


def test_the_websocket_takes_data_and_a_loss(server):
    *features, labels = np.loadtxt(CASES / "rows.csv", delimiter=",", skiprows=1, unpack=True)
    data = {"rows": np.transpose(features).tolist(), "labels": labels.tolist(), "inputs": ["x"]}
    job = {"code": (CASES / "two_features.py").read_text(), "analyses": ["gradients"]}
    with open_client(server.ws_url, server.token) as socket:
        socket.send("trainability_start", job_id="a", data=data, loss={"name": "mse"}, **job)
        rows = socket.until("trainability_result")[-1]["results"]["gradients"]["per_parameter"]
    expected = EXPECTED["two_features.py"]["variances"]
    assert [row["variance"] for row in rows] == pytest.approx(expected, abs=1e-9)


def test_every_analysis_honours_a_loss_or_says_that_it_does_not(client):
    found = client.analyze(
        model,
        "preset:global_z",
        data=(POINTS[:20], KINDS[:20]),
        inputs="x",
        params={"n_qubits": 2},
        analyses=["all", "training", "budget"],
        noise="depolarizing:0.01,0.01",
        settings=SHORT | {"scaling": {"qubits": [2, 3, 4]}, "landscape": {"resolution": 11}},
    )
    for text in (found.gradients.finding, found.scaling.fits[0].summary, found.training.finding):
        assert "assuming that the loss is the cross-entropy over 20 rows" in text
    assert "Without noise" in found.gradients.finding and found.training.learning.noiseless_loss
    assert found.landscape.is_loss and found.landscape.min > 0
    for view in (found.lie, found.expressibility, found.entanglement):
        assert any("The loss is left out" in warning for warning in view.warnings)
    assert {name: error.code for name, error in found.errors.items()} == {
        "budget": "unsupported_cost"
    }


def test_a_file_is_saved_as_its_numbers_and_its_names_stay_text(server, client, tmp_path):
    name, rows = "<script>alert(1)</script>", zip(POINTS.tolist(), KINDS, strict=True)
    lines = [f"{a};{b};{kind}\x1b[2J".replace(".", ",") for (a, b), kind in rows]
    table = tmp_path / "rows.csv"
    table.write_text("\n".join(["A private title", f"{name};$b$;{{{{7*7}}}}", *lines]))
    options = [str(CASES / "two_features.py"), "--data", str(table), "--label", "{{7*7}}"]
    options += ["--input", "x", "-a", "training", "-s", "training.steps=20"]
    options += ["--server", server.grpc_address]
    saved, page = tmp_path / "result.json", tmp_path / "report.html"
    done = server.command("analyze", *options, "--out", str(saved), "--report", str(page))
    assert done.returncode == 0 and "\x1b" not in done.stdout, done.stderr
    html = page.read_text()
    assert name not in html and "&lt;script&gt;alert(1)" in html and "{{7*7}}" in html
    assert "Held-out accuracy" in html and html.count("<svg") == 3
    assert "private title" not in saved.read_text()
    with pytest.raises(FileExistsError):
        client.analyze(model(), data=table, label="{{7*7}}", inputs="x").save(table)
    table.unlink()
    assert client.verify(saved)


def test_a_comparison_ranks_by_the_held_out_rows_and_calls_a_tie_a_tie(client):
    def compared(**ansatze):
        options = {"data": (POINTS, KINDS), "inputs": "x", "settings": SHORT}
        return client.compare(ansatze, "Z0*Z1", analyses=["training"], loss="mse", **options)

    found = compared(blind=model(is_blind=True), sighted=model())
    assert found.winner == "sighted" and "Held-out accuracy" in repr(found)
    own, linear, _ = found.analyses["sighted"].training.learning.scores
    assert own.value > 0.9 and linear.outcome == "better"
    tied = compared(one=model(), other=model())
    assert tied.winner is None and "do not separate one and other" in tied.finding


def test_whole_numbers_under_a_squared_error_are_amounts(client):
    ratings = np.round(2 * np.cos(POINTS).prod(axis=1))
    options = {"data": (POINTS, ratings), "inputs": "x", "loss": "mse", "settings": SHORT}
    found = client.analyze(model(), "2*Z0*Z1", analyses=["training"], **options)
    run = found.training
    outputs = 2 * np.cos(POINTS + list(run.best_point.values())).prod(axis=1)
    expected = np.mean((outputs - ratings)[run.learning.held_out_rows] ** 2)
    assert run.learning.scores[0].value == pytest.approx(expected)
    assert not found.provenance.data.classes


@pytest.mark.parametrize("numbers", [(0, 1, 2), (1, 2)])
def test_numbered_classes_get_the_answer_that_named_ones_do(client, numbers):
    places = np.digitize(POINTS[:, 0], np.linspace(-2.5, 2.5, len(numbers) + 1)[1:-1])
    numbered, named = (
        client.analyze(
            model(),
            data=(POINTS, labels[places]),
            inputs="x",
            analyses=["training"],
            settings=SHORT,
        )
        for labels in (np.array(numbers), np.array(list("abc")))
    )
    assert numbered.training.finding == named.training.finding
    assert "the cross-entropy over 120 rows" in numbered.training.finding
    assert "rows and with" not in numbered.training.finding
    assert "6.283" not in numbered._repr_html_().partition("Provenance")[2]


def test_an_assumed_output_is_scaled_to_amounts_and_a_given_one_is_said_to_fall_short(client):
    prices = 300 + 100 * np.cos(POINTS + 0.4).sum(axis=1) / 2
    options = {"data": (POINTS, prices), "inputs": "x", "analyses": ["training"], "settings": SHORT}
    run = client.analyze(model(), **options).training
    means = np.cos(POINTS + list(run.best_point.values())).mean(axis=1)
    outputs = np.interp(means, (-1, 1), (prices.min(), prices.max()))
    expected = np.mean((outputs - prices)[run.learning.held_out_rows] ** 2)
    assert run.learning.scores[0].value == pytest.approx(expected) and expected < prices.var() / 10
    assert "scaled to the labels' range: " in run.finding
    assert "its output cannot reach: " in client.analyze(model(), "Z0", **options).training.finding
    both = client.analyze(model(), **options | {"analyses": ["gradients", "kernel"]})
    assert "output" in both.gradients.finding and "output" not in both.kernel.finding


def test_a_column_that_turns_its_gate_many_times_is_named(client):
    table = {"length": POINTS[:, 0], "mass": np.linspace(0, 200 * np.pi, len(POINTS))}
    found = client.analyze(model(), data=table, inputs="x", analyses=["entanglement"])
    [warning] = found.provenance.warnings
    assert "up to 100 full times over their range: mass." in warning


SCRIPT = """
import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector
from scipy.optimize import minimize

X = np.linspace(0.1, 3, 14)
y = {labels}

def output(w, x):
    circuit = QuantumCircuit(1)
    circuit.ry(x + w[0], 0)
    return Statevector(circuit).probabilities()[1]

minimize(lambda w: sum({weight} * (output(w, x) - t) ** 2 for x, t in zip(X, y)), [0.1])
"""


def test_each_kind_of_score_keeps_its_own_rows_in_a_comparison(client, tmp_path):
    paths = {"classes": tmp_path / "classes.py", "amounts": tmp_path / "amounts.py"}
    paths["classes"].write_text(SCRIPT.format(labels="1.0 * (X > 2)", weight="(1 + t)"))
    paths["amounts"].write_text(SCRIPT.format(labels="X / 3", weight="1"))
    found = client.compare(paths, analyses=["training"], settings=SHORT)
    assert "weights on the classes move" in found.analyses["classes"].training.finding
    lines = [line.strip() for line in repr(found).splitlines()]
    first = next(k for k, line in enumerate(lines) if line.startswith("Held-out accuracy"))
    assert all(line.endswith("–") for line in lines[first : first + 4])
    assert lines[first + 4].startswith("Held-out mean squared error")
    assert all("–" in line and "%" not in line[10:] for line in lines[first + 4 : first + 8])


def test_a_variance_that_a_logarithm_makes_infinite_has_only_a_lower_bound(client):
    settings = {"max_samples": 4096}
    found = client.analyze(
        model(1), "Z0", data=([[0], [1]], ["a", "b"]), inputs="x", settings=settings
    )
    assert (found.gradients.variance_mean, found.gradients.variance_mean_ci95[1]) == (None, np.inf)
    assert "at least" in repr(found) and found.gradients.shots.per_derivative


def test_rows_without_labels_give_the_mean_of_the_observable(client):
    found = client.analyze(model(1), "Z0", data=[[0], [2]], inputs="x", analyses=["training"])
    assert found.training.best_energy == pytest.approx(-np.cos(1), abs=1e-6)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"data": (POINTS, KINDS)}, "nothing to fill. Its columns of features number 2"),
        ({"data": np.ones((3, 3)), "inputs": "x"}, r"3 columns of features .* 2 inputs"),
        ({"data": POINTS, "inputs": "x", "loss": "mse"}, "Give --data and --label"),
        ({"data": (POINTS, POINTS[:, 0]), "inputs": "x", "loss": "cross-entropy"}, "amounts"),
        ({"data": (POINTS, KINDS), "inputs": "x", "method": "ppe"}, "does not apply to a loss"),
    ],
)
def test_a_request_that_cannot_be_learnt_from_names_the_cause(client, options, cause):
    with pytest.raises(QassayError, match=cause):
        client.analyze(model(), **options)
