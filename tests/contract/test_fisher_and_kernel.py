"""The Fisher and kernel analyses, from scripts as people write them, through a real server."""

import json

import pytest

import qassay
from support.sample_results import words

ANSATZ = """\
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
depth = 1
angles = iter(ParameterVector("t", 6 * depth + 1))
circuit = QuantumCircuit(3)
circuit.rz(next(angles), 0)
for _ in range(depth):
    for q in range(3):
        circuit.ry(next(angles), q)
        circuit.rz(next(angles), q)
    circuit.cz([0, 1], [1, 2])
"""
PRODUCT = """\
import numpy as np
import pennylane as qml
n = 3
@qml.qnode(qml.device("default.qubit", wires=n))
def kernel(x1, x2):
    qml.AngleEmbedding(x1, wires=range(n), rotation="Y")
    qml.adjoint(qml.AngleEmbedding)(x2, wires=range(n), rotation="Y")
    return qml.probs(wires=range(n))
print(kernel(np.full(n, 0.1), np.full(n, 0.5))[0])
"""
ZZ_MAP = "from qiskit.circuit.library import zz_feature_map\nfeature_map = zz_feature_map(2)\n"


@pytest.fixture
def client(server):
    with qassay.Client(server.grpc_address, token=server.token) as opened:
        yield opened


@pytest.fixture
def script(tmp_path):
    def write(code):
        (tmp_path / "script.py").write_text(code)
        return tmp_path / "script.py"

    return write


def test_a_script_is_deepened_until_its_rank_stops(client, script):
    result = client.analyze(script(ANSATZ), analyses=["fisher"], noise="depolarizing:0.01,0.01")
    found = result.fisher
    assert found.finding.startswith("The Fisher matrix has rank 6 of 7, without noise or shots:")
    assert [(one.parameter, one.line) for one in found.redundant] == [("t[0]", 6)]
    assert [(one.layers, one.rank) for one in found.depths] == [(1, 6), (2, 12), (3, 14), (4, 14)]
    assert (found.depth_param, found.saturation_depth) == ("depth", 3)
    assert set(result.figures()) == {"fisher_spectrum", "fisher_depth"}
    for text in (" ".join(str(result).split()), words(result._repr_html_())):
        assert "stops growing at depth = 3" in text and "no effect on the state" in text
        assert "Observable" not in text


def test_a_loss_changes_neither_analysis(client, script):
    code = ANSATZ + "circuit.rx(Parameter('x'), 0)\ncircuit.rx(ParameterVector('w', 1)[0], 0)"
    ansatz = script(f"from qiskit.circuit import Parameter\n{code}")
    settings = {"fisher": {"max_layers": 0}, "kernel": {"quick": True}}
    data = {"data": [[0.1], [0.7], [1.9]], "label": ["a", "b", "a"], "inputs": ["x"]}
    alone, beside = (
        client.analyze(ansatz, analyses=["fisher", "kernel", *more], settings=settings, **data)
        for more in ([], ["gradients"])
    )
    assert "independent directions. The kernel" in words(beside._repr_html_())
    assert beside.provenance.loss and not alone.provenance.loss
    assert (beside.fisher.finding, beside.kernel.finding) == (
        alone.fisher.finding,
        alone.kernel.finding,
    )


def test_a_pennylane_kernel_circuit_is_rebuilt_at_other_widths(client, script):
    settings = {"kernel": {"qubits": [1, 5], "rows": 300}}
    result = client.analyze(script(PRODUCT), analyses=["kernel"], settings=settings)
    found = result.kernel
    assert client.verify(result)
    assert found.features == ["x1[0]", "x1[1]", "x1[2]"] and found.width_param == "n"
    means = {one.n_qubits: one.off_diagonal_mean for one in found.widths}
    assert means == pytest.approx({1: 1 / 2, 3: 1 / 8, 5: 1 / 32}, rel=0.03)
    assert found.finding.startswith("The kernel can be measured, on rows that are drawn at random")


def test_the_command_takes_a_table_to_a_verdict(server, tmp_path):
    rows = [f"{k % 7 / 4},{k % 5 / 3},{'<b>' if k % 7 > 3 else 'small'}" for k in range(35)]
    (tmp_path / "rows.csv").write_text("\n".join(["<i>,width,kind", *rows]))
    (tmp_path / "map.py").write_text(ZZ_MAP)
    options = ["-a", "kernel", "--data", "rows.csv", "--label", "kind", "--json"]
    options += ["--report", "k.html"]
    done = server.command(
        "analyze", "map.py", *options, "--server", server.grpc_address, cwd=tmp_path
    )
    found = json.loads(done.stdout)["results"]["kernel"]
    assert (found["rows"], found["number_kind"], found["metric"]) == (35, "exact", "accuracy")
    page = (tmp_path / "k.html").read_text()
    assert page.count("<svg") == 3 and "&lt;i&gt; as x[0]" in page


def test_the_natural_gradient_trains_and_refuses_noise(client, script):
    options = {
        "analyses": ["training"],
        "settings": {"training": {"optimizer": "natural_gradient", "restarts": 2}},
    }
    result = client.analyze(script(ANSATZ), "Z0 + Z1", **options)
    assert (result.training.optimizer, result.training.reached) == ("natural_gradient", 2)
    assert "300 natural-gradient steps" in words(result._repr_html_())
    with pytest.raises(qassay.QassayError, match="takes no noise"):
        client.analyze(script(ANSATZ), "Z0 + Z1", noise="depolarizing:0.01,0.01", **options)


@pytest.mark.parametrize(("loss", "metric"), [("mse", "mean_squared_error"), (None, "accuracy")])
def test_only_a_named_loss_makes_a_kernels_labels_amounts(client, script, loss, metric):
    ansatz = script(f"{ANSATZ}circuit.rx(ParameterVector('x', 1)[0], 0)")
    data = {"data": [[k / 9] for k in range(18)], "label": [k // 6 for k in range(18)]}
    settings = {"kernel": {"quick": True}, "max_samples": 200}
    options = {"inputs": ["x"], "loss": loss, "settings": settings, **data}
    for more in ([], ["gradients"]):
        assert client.analyze(ansatz, analyses=["kernel", *more], **options).kernel.metric == metric
