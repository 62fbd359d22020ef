"""Where a guard is missing, no code runs unless the user opts out."""

import pytest
from qiskit.circuit import Parameter, QuantumCircuit

import qassay
from support.gateway_client import open_client
from support.servers import start_server

QASM = "OPENQASM 3; input float w; qubit q; U(w, 0, 0) q;"


@pytest.fixture
def script(tmp_path):
    (tmp_path / "a.py").write_text(
        f"open({str(tmp_path / 'ran')!r}, 'w').close()\n"
        "from qiskit.circuit import *\nqc = QuantumCircuit(1)\nqc.rx(Parameter('w'), 0)"
    )
    return tmp_path / "a.py"


def test_only_what_runs_no_code_works(script, tmp_path):
    (tmp_path / "a.qasm").write_text(QASM)
    circuit = QuantumCircuit(1)
    circuit.rx(Parameter("w"), 0)
    workflow = "examples/workflows/ising-chain-energy"
    with (
        start_server(landlock_max_abi=0) as server,
        qassay.Client(server.grpc_address, token=server.token) as client,
    ):
        for call in (
            lambda: client.lint(script),
            lambda: client.analyze(script),
            lambda: client.test(workflow),
        ):
            with pytest.raises(qassay.QassayError, match="QASSAY_ALLOW_UNCONFINED=1") as refusal:
                call()
            assert refusal.value.code == "isolation_missing"
        failure = client.evaluate(script, "state_synthesis").failure
        assert "QASSAY_ALLOW_UNCONFINED=1" in failure.message
        for ansatz in (circuit, QASM, tmp_path / "a.qasm"):
            assert client.analyze(ansatz, "Z0").gradients.variance_mean == pytest.approx(0.5)
        with open_client(server.ws_url, server.token) as editor:
            for kind in ("parse", "execute", "run_python"):
                editor.send(kind, code=script.read_text())
                assert "QASSAY_ALLOW_UNCONFINED=1" in editor.until("error")[-1]["message"]
    assert not (tmp_path / "ran").exists()


def test_one_setting_opts_out_with_a_warning(script, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("QASSAY_LANDLOCK_MAX_ABI", "0")
    monkeypatch.setenv("QASSAY_ALLOW_UNCONFINED", "1")
    with qassay.Client() as client:
        client.lint(script)
    assert (tmp_path / "ran").exists()
    assert "Landlock is not in force" in capfd.readouterr().err
