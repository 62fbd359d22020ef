"""Comparisons, and the settings that they need, through a real server."""

import json
from pathlib import Path

import pytest

import qassay
from support.engine_inputs import hea
from support.gateway_client import open_client

EXAMPLES = sorted((Path(__file__).parents[2] / "examples" / "heisenberg").glob("*.py"))
PRODUCT = """\
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
n, layers = params.get("n_qubits", 2), params.get("n_layers", 1)
assert n != 5
qc = QuantumCircuit(n)
for q, angle in enumerate(ParameterVector("x", n)):
    qc.rx(angle, q)
for k, angle in enumerate(ParameterVector("w", n * layers)):
    getattr(qc, params.get("gate", "ry"))(angle, k % n)
"""


@pytest.fixture
def compare(server, tmp_path):
    def run(*arguments):
        (tmp_path / "product.py").write_text(PRODUCT)
        (tmp_path / "broken.py").write_text("1 / 0")
        done = server.command("compare", *arguments, "--server", server.grpc_address, cwd=tmp_path)
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture
def client(server):
    with qassay.Client(server.grpc_address, token=server.token) as connected:
        yield connected


def test_the_heisenberg_example_picks_the_hamiltonian_variational_ansatz(compare, tmp_path):
    sizes = "--qubits", "4,6,8,10", "--depth", "n/2"
    done = compare(*EXAMPLES, *sizes, "-s", "lie.max_dimension=50", "--out", "found.json")
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("hamiltonian_variational trains best.")
    assert "xpressib" not in done.stdout
    found = qassay.Comparison.load(tmp_path / "found.json")
    assert found.winner == "hamiltonian_variational"
    for analysis in found.analyses.values():
        # Four times the open ten-site chain's -4.258035207 in spin-1/2 units.
        assert analysis.training.ground_energy == pytest.approx(-17.03214083, abs=1e-7)
        sizes = [(point.n_qubits, point.n_layers) for point in analysis.scaling.points]
        assert sizes == [(4, 2), (6, 3), (8, 4), (10, 5)]
        assert [fit.depth for fit in analysis.scaling.fits] == ["n/2"]
    assert found.analyses["hardware_efficient"].lie.name == "su(1024)"


def test_one_file_at_several_values_survives_a_failing_one(compare):
    done = compare("product.py", "-p", "gate=rz,ry", "-p", "gate=nope", "--input", "x=0", "--json")
    found = json.loads(done.stdout)
    assert (done.returncode, found["winner"]) == (1, "gate=ry")
    assert [entry["label"] for entry in found["ansatze"]] == ["gate=rz", "gate=ry", "gate=nope"]
    assert found["ansatze"][2]["error"]["code"] == "execution_error"


def test_a_fault_of_the_command_is_reported_once(compare):
    done = compare("product.py", "-p", "n_layers=1,2", "--input", "data")
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.count("The circuit has") == 1


def test_a_varied_depth_reaches_the_study_and_normalization_is_no_plateau(client, tmp_path):
    (tmp_path / "product.py").write_text(PRODUCT)
    found = client.compare(
        tmp_path / "product.py", vary={"n_layers": [1, 2]}, inputs="x", analyses=["scaling"]
    )
    for layers, analysis in enumerate(found.analyses.values(), 1):
        [fit] = analysis.scaling.fits
        assert (fit.n_layers, fit.normalized_verdict) == (layers, "polynomial")
        assert (fit.power_law.alpha, fit.normalized_power_law.alpha) == pytest.approx((2, 0))
    assert found.winner is None
    assert "plateau" not in str(found)


def test_default_widths_fit_the_observable(client, tmp_path):
    (tmp_path / "product.py").write_text(PRODUCT)
    options = {"vary": {"gate": ["rx", "ry"]}, "params": {"n_qubits": 5}, "analyses": ["scaling"]}
    found = client.compare(tmp_path / "product.py", "Z4", **options).analyses["gate=ry"]
    assert [point.n_qubits for point in found.scaling.points] == [6, 8, 10, 12, 16, 20, 24, 32]


def test_a_depth_that_a_script_ignores_is_not_shown_as_its_depth(client, tmp_path):
    (tmp_path / "flat.py").write_text(PRODUCT.replace('params.get("n_layers", 1)', "len('x')"))
    options = {"analyses": ["scaling"], "settings": {"scaling": {"qubits": [2, 3], "depth": "n"}}}
    found = client.compare(tmp_path / "flat.py", vary={"gate": ["rx", "ry"]}, **options)
    assert str(found).count("2 to 3; its own") == 2


def test_circuits_are_compared_without_a_study(client):
    found = client.compare([hea(2, 1, None, ("rz",)), hea(2, 1, None), "missing.py"], "X0 + Z1")
    assert (found.labels, found.winner) == (["ansatz 1", "ansatz 2", "missing"], "ansatz 2")
    assert found.analyses["ansatz 2"].completed == ["gradients", "lie", "training"]
    assert not found.analyses["ansatz 2"].errors
    assert "no weight has an effect" in str(found)
    with pytest.raises(qassay.QassayError, match="a: Cannot read"):
        client.compare({"a": "missing.py", "b": "absent.py"})
    with pytest.raises(qassay.QassayError, match="this has 1"):
        client.compare([hea(2, 1)])


def test_the_websocket_takes_the_same_settings(server):
    settings = {
        "inputs": [{"name": "x", "range": [-3.141592653589793, 3.141592653589793]}],
        "initialization": {
            "range": [0, 6.283185307179586],
            "around": [{"name": "w", "values": [1]}],
        },
        "scaling": {"qubits": [2, 3, 4, 5, 8], "depth": "log2(n)"},
        "training": {"steps": 0},
    }
    with open_client(server.ws_url, server.token) as socket:
        start = {"code": PRODUCT, "observable": "preset:global_z", "settings": settings}
        socket.send("trainability_start", job_id="a", analyses=["scaling", "training"], **start)
        result = socket.until("trainability_result")[-1]
        socket.send("trainability_start", job_id="b", analyses=[], code=PRODUCT)
        assert "training" not in (six := socket.until("trainability_result")[-1]["results"])
    assert len(six) == 6
    scaling = result["results"]["scaling"]
    assert [point["n_layers"] for point in scaling["points"]] == [1, 2, 2, 3, 3]
    variances = [point["variance"] for point in scaling["points"]]
    assert variances == [4.0**-2, 4.0**-3, 4.0**-4, None, 4.0**-8]
    [fit] = scaling["fits"]
    assert (fit["depth"], fit["verdict"]) == ("log2(n)", "barren_plateau")
    assert scaling["parameter_range"] == "uniform in [0, 2π) about the given point"
    assert result["results"]["training"]["curve_steps"] == [0, 1]
    assert (
        "The setting steps is outside its range, so 1 was used." in result["provenance"]["warnings"]
    )


def test_qasm_text_is_no_path_and_gets_a_study_if_its_width_is_a_constant(server):
    fixed = 'OPENQASM 3; include "stdgates.inc"; input float a; qubit[2] q; ry(a) q;'
    sized = fixed.replace("qubit[2]", "const int n_qubits = 2; qubit[n_qubits]")
    with qassay.Client(server.grpc_address, token=server.token) as client:
        found = client.compare([fixed, sized], settings={"training": {"steps": 2}}).analyses
    studied = {label: "scaling" in analysis.completed for label, analysis in found.items()}
    assert studied == {"ansatz 1": False, "ansatz 2": True}
