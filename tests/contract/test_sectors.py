"""Sectors and absolute tolerances, from each framework and through each way in."""

import json

import pytest

import qassay
from support.gateway_client import open_client
from support.sample_results import words
from support.symmetric_problems import HEH

PENNYLANE = """\
import pennylane as qml
from pennylane import numpy as np
singles, doubles = qml.qchem.excitations(2, 4)
@qml.qnode(qml.device("default.qubit", wires=4))
def circuit(theta):
    qml.AllSinglesDoubles(theta, range(4), qml.qchem.hf_state(2, 4), singles, doubles)
    return qml.expval(qml.Z(0))
theta = np.zeros(3, requires_grad=True)
"""
CIRQ = """\
import cirq, sympy
q = cirq.LineQubit.range(4)
a, b, c = sympy.symbols("a b c")
circuit = cirq.Circuit(
    cirq.X(q[0]), cirq.X(q[1]),
    cirq.FSimGate(a, b)(q[0], q[2]), cirq.givens(c)(q[1], q[3]), cirq.ISWAP(q[0], q[2]) ** 0.3,
)
"""
QISKIT = "from qiskit.circuit.library import real_amplitudes\nansatz = real_amplitudes(4)\n"


def test_the_command_compares_frameworks_in_a_named_sector_and_the_result_verifies(
    server, tmp_path
):
    for name, code in {"sd": PENNYLANE, "fsim": CIRQ, "hea": QISKIT}.items():
        (tmp_path / f"{name}.py").write_text(code)
    goal = "-s", "training.sector=N=2,Sz=0", "-s", "training.absolute_tolerance=1.6e-3"
    options = "-o", HEH, "-a", "training", *goal, "--server", server.grpc_address
    files = "sd.py", "fsim.py", "hea.py"
    done = server.command("compare", *files, *options, "--json", "--out", "c.json", cwd=tmp_path)
    found = json.loads(done.stdout)
    assert (done.returncode, found["winner"]) == (0, "sd")
    assert "within 0.0016 of the exact ground energy of -2.85114" in found["finding"]
    runs = [entry["analysis"]["results"]["training"] for entry in found["ansatze"]]
    kept = [[one["kept_value"] for one in run["symmetries"]] for run in runs]
    assert kept == [[2, 0], [2, 0], [None, None]]
    with qassay.Client(server.grpc_address, token=server.token) as client:
        assert client.verify(qassay.Comparison.load(tmp_path / "c.json").analyses["hea"])


def test_the_page_and_the_text_give_the_sector(server, tmp_path):
    (tmp_path / "sd.py").write_text(PENNYLANE)
    with qassay.Client(server.grpc_address, token=server.token) as client:
        found = client.analyze(tmp_path / "sd.py", HEH, analyses=["training", "expressibility"])
    assert (found.training.reached, found.expressibility.sector.dimension) == (16, 4)
    found.report(tmp_path / "page.html")
    for text in (" ".join(str(found).split()), words((tmp_path / "page.html").read_text())):
        assert "A lower energy, -3.01406, lies outside that sector." in text
        assert "N = 2, Sz = 0, which the ansatz keeps to; 4 states" in text
        assert f"whole space it is {found.expressibility.whole_space_kl:.3g}" in text


def test_the_websocket_takes_a_sector_and_a_reference_energy(server):
    goal = {"sector": "N=3", "reference_energy": -3.014, "absolute_tolerance": 0.002}
    with open_client(server.ws_url, server.token) as socket:
        start = {"code": QISKIT, "observable": HEH, "settings": {"training": goal}}
        socket.send("trainability_start", job_id="a", analyses=["training"], **start)
        result = socket.until("trainability_result")[-1]
    assert goal.items() <= result["provenance"]["settings"]["training"].items()
    training = result["results"]["training"]
    assert training["sector"] == {"text": "N = 3", "values": {"N": 3}, "dimension": 4}
    assert training["absolute_error"] == pytest.approx(0, abs=0.002)
    assert training["reached"] > 0
