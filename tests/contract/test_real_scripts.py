"""Scripts as people write them, through the command and a real sandbox."""

import json
from pathlib import Path
from statistics import median

import pytest

import qassay
from qassay import QassayError

CASES = Path(__file__).parent.parent / "cases" / "scripts"
# These come from each framework's own simulator, on an exact grid of the weights.
EXPECTED = json.loads((CASES / "expected.json").read_text())

pytest.importorskip("pennylane")

VQE = """\
import time
from qiskit.circuit.library import real_amplitudes
from qiskit.primitives import StatevectorEstimator
from qiskit.quantum_info import Pauli
from scipy.optimize import minimize
ansatz = real_amplitudes(2, reps=1)
def energy(w):
    return StatevectorEstimator().run([(ansatz, Pauli("XZ"), w)]).result()[0].data.evs
minimize(energy, [0.1] * 4)
"""


@pytest.fixture(scope="module")
def client(server):
    with qassay.Client(server.grpc_address, token=server.token) as opened:
        yield opened


@pytest.mark.parametrize("name", EXPECTED)
def test_a_script_gives_the_variances_of_its_own_cost(server, name):
    case = EXPECTED[name]
    options = [*case["args"], "--samples", "4096", "--json", "--server", server.grpc_address]
    done = server.command("analyze", name, *options, cwd=CASES)
    assert done.returncode == 0, done.stdout
    rows = json.loads(done.stdout)["results"]["gradients"]["per_parameter"]
    for row, variance in zip(rows, case["variances"], strict=True):
        low, high = row["variance_ci95"]
        assert abs(row["variance"] - variance) <= 1.3 * (high - low) + 1e-9


@pytest.mark.parametrize(
    ("name", "variance", "weight_count"),
    [
        ("qaoa_own_operator.py", pytest.approx(31, rel=0.1), 4),
        ("two_outputs.py", pytest.approx(2), 1),
        ("braket.qasm", pytest.approx(0.5), 1),
        # Each qubit is at 0 with a mean square of 5/16, and its derivative has one of 1/16.
        ("global_cost.py", pytest.approx((5 / 16) ** 15 / 16), 32),
    ],
)
def test_a_file_that_is_easy_to_misread_gets_its_known_variance(
    client, name, variance, weight_count
):
    samples = 4096 if name.startswith("qaoa") else None
    found = client.analyze(CASES / "misread" / name, samples=samples).gradients
    assert (found.variance_mean, len(found.per_parameter)) == (variance, weight_count)
    assert "cannot train" not in found.finding


@pytest.mark.parametrize(
    ("name", "typical", "weight_count"),
    [("layer_left_by_loop.py", 2.9e-5, 1120), ("transpiled.py", 0.12, 9)],
)
def test_the_whole_logical_ansatz_gets_its_typical_variance(client, name, typical, weight_count):
    rows = client.analyze(CASES / "misread" / name).gradients.per_parameter
    assert len(rows) == weight_count
    assert median(row.variance for row in rows if row.variance) == pytest.approx(typical, rel=0.05)


@pytest.mark.parametrize(
    ("name", "needs", "observable", "weight_count"),
    [
        ("estimator_qnn.py", "qiskit_machine_learning", "*".join(f"Z{q}" for q in range(12)), 48),
        ("jax_jit.py", "jax", "Z0", 24),
    ],
)
def test_other_libraries_are_followed_in_the_sandbox(client, name, needs, observable, weight_count):
    pytest.importorskip(needs)
    found = client.analyze(CASES / "misread" / name, samples=16)
    assert (found.provenance.observable, found.provenance.premises) == (observable, [])
    assert len(found.gradients.per_parameter) == weight_count


def test_with_no_cost_the_first_sentence_says_what_was_assumed(client):
    found = client.analyze(CASES / "misread" / "deep_argparse.py", params={"n": 3})
    assert "assuming that the cost is local_z" in found.gradients.finding.partition(":")[0]
    assert len(found.gradients.per_parameter) == 18


def test_a_qubit_that_two_numberings_disagree_on_is_refused(client):
    with pytest.raises(QassayError, match=r"LineQubit\(1\) or.*LineQubit\(2\)"):
        client.analyze(CASES / "misread" / "cirq_idle.py")


@pytest.mark.parametrize(
    "rest", ["time.sleep(3600)", "while True:\n    try: sum(range(999))\n    except: pass"]
)
def test_a_script_that_runs_on_after_its_training_is_stopped_and_verifies(client, tmp_path, rest):
    (tmp_path / "vqe.py").write_text(VQE + rest)
    found = client.analyze(tmp_path / "vqe.py")
    assert (found.provenance.observable, found.provenance.premises) == ("Z0*X1", [])
    assert "was still running on line 1" in found.provenance.assumptions[0]
    assert client.verify(found)


def test_a_loss_is_analysed_unless_an_observable_takes_its_place(client, tmp_path):
    path = tmp_path / "loss.py"
    path.write_text(VQE.replace("minimize(energy", "minimize(lambda w: energy(w) ** 2"))
    assert "for the script's own loss" in client.analyze(path).gradients.finding
    assert "in place of the script's own cost" in client.analyze(path, "Z0").gradients.finding
    assert "loss" in client.lint(path).summary.assumptions[-1]


def test_a_scaling_study_reads_the_cost_anew_at_each_width(client, tmp_path):
    code = VQE.replace("(2, reps=1)", "(N, reps=0)").replace('"XZ"', '"Z" * N')
    (tmp_path / "vqe.py").write_text("N = 3\n" + code.replace("* 4", "* N"))
    points = client.analyze(tmp_path / "vqe.py", analyses=["scaling"]).scaling.points
    assert [point.variance for point in points] == pytest.approx([2.0**-n for n in (4, 6, 8, 10)])
