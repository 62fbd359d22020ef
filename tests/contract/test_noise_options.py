"""Noise from the command, the client and the WebSocket, through real services."""

import json
import re

import numpy as np
import pytest
from qiskit.circuit.library import real_amplitudes
from qiskit_aer import noise

import qassay
from support.gateway_client import open_client

SCRIPT = """
from qiskit.circuit.library import real_amplitudes
circuit = real_amplitudes(3, reps=1)
"""
DAMPED = f"""{SCRIPT}
from qiskit_aer.noise import amplitude_damping_error
circuit.append(amplitude_damping_error(0.1), [0])
"""
ONE_TURN = """
OPENQASM 3.0;
include "stdgates.inc";
input float w;
qubit[1] q;
ry(w) q[0];
"""
IDEAL_ANALYSES = ["lie", "expressibility", "entanglement", "landscape"]
SMALL = {"expressibility": {"pairs": 100}, "entanglement": {"samples": 16}}


@pytest.fixture
def client(server):
    with qassay.Client(server.grpc_address, token=server.token) as opened:
        yield opened


def test_analyses_that_cannot_honour_noise_say_so_and_the_result_verifies(client, tmp_path):
    model = noise.NoiseModel()
    model.add_all_qubit_quantum_error(noise.amplitude_damping_error(0.1), "ry")
    options = {"analyses": IDEAL_ANALYSES, "settings": SMALL}
    noisy = client.analyze(real_amplitudes(3, reps=1), "Z0", noise=model, **options)
    ideal = client.analyze(real_amplitudes(3, reps=1), "Z0", **options)
    assert noisy.landscape.values == ideal.landscape.values
    assert ideal.provenance.noise is None
    for name in IDEAL_ANALYSES:
        assert "Noise is left out" in getattr(noisy, name).warnings[0]
    assert str(noisy).count("Noise is left out") == len(IDEAL_ANALYSES)
    assert noisy.provenance.noise.channel_count == 6
    assert "no error for these: cx" in noisy.provenance.warnings[0]
    noisy.save(tmp_path / "noisy.json")
    assert client.verify(tmp_path / "noisy.json").holds


def test_the_command_routes_onto_a_fake_device(server, tmp_path):
    (tmp_path / "ansatz.py").write_text(SCRIPT)
    shared = "analyze", tmp_path / "ansatz.py", "-a", "lie", "--server", server.grpc_address
    provenance = json.loads(server.command(*shared, "--noise", "fake:manila@2", "--json").stdout)[
        "provenance"
    ]
    assert provenance["settings"]["noise"]["model"] == "fake:manila@2"
    assert provenance["noise"]["clause"] == "under the noise of fake:manila@2"
    assert len(provenance["noise"]["physical_qubits"]) == provenance["n_qubits"] == 3
    assert (provenance["evidence"][-1]["part"], provenance["evidence"][-1]["origin"]) == (
        "noise",
        "given",
    )


def test_a_result_shows_what_runs_on_the_device_under_a_short_headline(client):
    circuit = real_amplitudes(4, reps=1, entanglement="full")
    short = {"training": {"steps": 10, "restarts": 2}}
    analyses = ["gradients", "training"]
    found = client.analyze(circuit, "Z0", noise="fake:manila", analyses=analyses, settings=short)
    placed, page = found.provenance.noise, found._repr_html_()
    assert placed.two_qubit_gate_count > found.provenance.costs.two_qubit_gates == 6
    for text in (" ".join(str(found).split()), page):
        assert f"{placed.two_qubit_gate_count} two-qubit gates once compiled" in text
        assert f"end at {str(placed.physical_qubits)[1:-1]}" in text
    headline, detail = re.search('q-headline">(.*)</p>\\s*<p class="q-detail">(.*)', page).groups()
    assert "fake:manila" in headline and len(headline) <= 140 and "true error" in detail


def test_an_unknown_device_fails_the_job(client):
    with pytest.raises(qassay.QassayError, match="Unknown fake device 'nowhere'"):
        client.analyze(real_amplitudes(2), noise="fake:nowhere")


def test_none_leaves_out_the_scripts_channels_and_says_so(client, tmp_path):
    (tmp_path / "damped.py").write_text(DAMPED)
    found = client.analyze(tmp_path / "damped.py", "Z0", noise="none")
    assert "with the script's own noise left out" in found.gradients.finding
    ideal = client.analyze(real_amplitudes(3, reps=1), "Z0")
    assert found.gradients.variance_mean == ideal.gradients.variance_mean


def test_the_websocket_takes_the_desktop_apps_noise_and_names_unknown_settings(server):
    given = {"depolarizing_p": 0.1, "readout_flip_p": 0.02, "shots": 0, "t1": 5}
    with open_client(server.ws_url, server.token) as socket:
        fields = {"job_id": "a", "code": SCRIPT, "analyses": ["lie"]}
        socket.send("trainability_start", **fields, settings={"noise": given, "tempo": 1})
        result = socket.until("trainability_result")[-1]
        refusal = socket.ask(
            "trainability_start", **fields, settings={"noise": {"depolarizing_p": 2}}
        )
    assert result["status"] == "complete"
    assert result["provenance"]["noise"]["clause"] == (
        "under global depolarizing noise of 0.1 and a readout error of 0.02"
    )
    assert result["provenance"]["warnings"] == [
        f"The setting {key} is unknown, so it has no effect." for key in ("noise.t1", "tempo")
    ]
    assert refusal["code"] == "invalid_request"


def test_the_websocket_gives_the_variance_under_the_desktop_apps_noise(server):
    """The cost is k cos w, and a shifted circuit's shot has the mean variance 1 − k²/2."""
    k, shots = (1 - 0.1) * (1 - 2 * 0.02), 50
    given = {"depolarizing_p": 0.1, "readout_flip_p": 0.02, "shots": shots}
    with open_client(server.ws_url, server.token) as socket:
        fields = {"job_id": "a", "code": ONE_TURN, "observable": "Z0", "analyses": ["gradients"]}
        socket.send("trainability_start", **fields, settings={"noise": given})
        found = socket.until("trainability_result")[-1]["results"]["gradients"]
    [row] = found["per_parameter"]
    assert row["variance"] - row["shot_variance"] == pytest.approx(k**2 / 2)
    assert row["shot_variance"] == pytest.approx((1 - k**2 / 2) / (2 * shots), rel=0.15)


def test_the_command_trains_and_budgets_under_noise_and_the_result_verifies(server, tmp_path):
    """Depolarizing noise of 0.1 makes the cost 0.9 cos w, whose least is still at w = π."""
    script, saved, page = (tmp_path / name for name in ("turn.qasm", "turn.json", "turn.html"))
    script.write_text(ONE_TURN)
    printed = server.command(
        *("analyze", script, "-o", "Z0", "--noise", "depolarizing:0.1,0"),
        *("-a", "gradients", "-a", "training", "-a", "budget", "-s", "budget.target_error=0.05"),
        *("--out", saved, "--report", page, "--server", server.grpc_address),
    )
    found = qassay.Analysis.load(saved)
    assert found.training.best_energy == pytest.approx(-0.9)
    assert found.training.noise.true_energy == pytest.approx(-1)
    assert np.cos(found.training.best_point["w"]) == pytest.approx(-1)
    assert (found.budget.verdict, found.budget.reported_error) == ("reached", pytest.approx(0.1))
    assert found.budget.device_s == pytest.approx(250e-6 * found.budget.total_shots)
    for analysis in (found.gradients, found.training, found.budget):
        assert "under depolarizing noise of 0.1 and 0" in analysis.finding.partition(": ")[0]
    for text in (printed.stdout, page.read_text()):
        assert "Fewest shots needed" in text and "True energy" in text
    assert server.command("verify", saved, "--server", server.grpc_address).returncode == 0


def test_a_result_does_not_verify_under_other_noise(client, tmp_path):
    script, saved = tmp_path / "turn.qasm", tmp_path / "turn.json"
    script.write_text(ONE_TURN)
    options = {"analyses": ["training"], "settings": {"noise": {"shots": 100}}}
    found = client.analyze(script, "Z0", noise="depolarizing:0.1,0", **options)
    assert found.training.finding.startswith("Training with 100 shots for each circuit would")
    found.save(saved)
    assert client.verify(saved).holds
    saved.write_text(saved.read_text().replace("depolarizing:0.1,0", "depolarizing:0.2,0"))
    assert not client.verify(saved).holds


def test_the_websocket_finds_a_budget_and_says_what_the_noise_forbids(server):
    budget = {"target_error": 0.05, "use_reported_energy": True, "work_s": 0.1}
    settings = {"noise": {"readout_flip_p": 0.1}, "budget": budget}
    with open_client(server.ws_url, server.token) as socket:
        fields = {"job_id": "a", "code": ONE_TURN, "observable": "Z0", "analyses": ["budget"]}
        socket.send("trainability_start", **fields, settings=settings)
        result = socket.until("trainability_result")[-1]
    found = result["results"]["budget"]
    assert (found["verdict"], found["reported_error"]) == ("noise_forbids", pytest.approx(0.2))
    assert not result["provenance"]["warnings"]


def test_lint_says_that_it_leaves_noise_out(server):
    with open_client(server.ws_url, server.token) as socket:
        reply = socket.ask("trainability_lint", code=DAMPED, observable="Z0")
    assert reply["diagnostics"]
    assert all("Noise is left out" in found["message"] for found in reply["diagnostics"])
    assert reply["summary"]["evidence"][-1]["line"] == 6
