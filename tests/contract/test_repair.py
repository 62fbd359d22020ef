"""Repairs from the command and the client, rerun by `analyze` and trained by PennyLane itself."""

import json

import numpy as np
import pennylane as qml
import pytest
from qiskit import QuantumCircuit, qasm3
from qiskit.circuit import ParameterVector
from scipy.optimize import minimize

from qassay import QassayError, load_result
from support.engine_inputs import hea
from support.sample_results import client_of

WIDTH = 12
PLATEAU = f"""
from qiskit.circuit import ParameterVector, QuantumCircuit

n, layers = {WIDTH}, params.get("n_layers", 4)
t, circuit = iter(ParameterVector("t", n * layers)), QuantumCircuit(n)
for _ in range(layers):
    for q in range(n):
        circuit.ry(next(t), q)
    circuit.cz(range(n - 1), range(1, n))
nuclei_observable = "preset:global_z"
"""
SHORT = {"training": {"steps": 100, "restarts": 6}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("repair")
    (made / "plateau.py").write_text(PLATEAU)
    return made


@pytest.fixture(scope="module")
def command(server, folder):
    return lambda *given: server.command(*given, cwd=folder)


@pytest.fixture(scope="module")
def found(server, command):
    short = ["-s", "training.steps=100", "-s", "training.restarts=6"]
    remote = ["--server", server.grpc_address]
    files = ["--report", "page.html", "--out", "saved.json", "--csv", "table.csv"]
    done = command("repair", "plateau.py", *short, *remote, "--json", *files)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def option(arguments, name):
    return arguments[arguments.index(name) + 1] if name in arguments else None


def circuit_of(arguments, folder):
    text = (folder / arguments[0]).read_text()
    if arguments[0].endswith(".qasm"):
        return qasm3.loads(text)
    depth = option(arguments, "--param")
    names = {"params": {"n_layers": int(depth.split("=")[1])} if depth else {}}
    exec(text, names)
    return names["circuit"]


def trained_parity(arguments, folder):
    """Trains the repaired problem with PennyLane, and returns the original cost at the end."""
    circuit, rng = circuit_of(arguments, folder), np.random.default_rng(0)
    names = [parameter.name for parameter in circuit.parameters]
    start = rng.uniform(0, 2 * np.pi, len(names))
    if init := option(arguments, "--init"):
        start = rng.normal(0, float(init.split(":")[1]), len(names))
    if around := option(arguments, "--around"):
        start += [json.loads((folder / around).read_text())[name] for name in names]
    cost = parity = qml.prod(*map(qml.Z, range(WIDTH)))
    if "+" in (text := option(arguments, "--observable") or ""):
        terms = [term.split("*Z") for term in text.replace("- ", "+ -").split("+")]
        cost = qml.dot([float(size) for size, _ in terms], [qml.Z(int(q)) for _, q in terms])

    @qml.qnode(qml.device("lightning.qubit", wires=WIDTH))
    def mean(weights, observable):
        for gate in circuit.data:
            wires = [circuit.find_bit(qubit).index for qubit in gate.qubits]
            if gate.name == "cz":
                qml.CZ(wires)
            else:
                [weight] = gate.params[0].parameters
                qml.RY(
                    float(gate.params[0].gradient(weight).real) * weights[names.index(weight.name)],
                    wires,
                )
        return qml.expval(observable)

    slope = qml.grad(lambda weights: mean(weights, cost))
    end = minimize(
        lambda weights: float(mean(weights, cost)),
        start,
        jac=lambda weights: slope(qml.numpy.array(weights)),
        method="L-BFGS-B",
        options={"maxiter": 25},
    )
    return float(mean(end.x, parity))


def test_a_plateau_gets_verified_repairs_best_first_and_its_file_is_left_alone(found, folder):
    verified = [repair for repair in found["repairs"] if repair["verified"]]
    assert found["verdict"] == "repaired"
    assert {"local_cost", "narrow_start"} <= {repair["kind"] for repair in verified}
    assert found["repairs"][: len(verified)] == sorted(verified, key=lambda r: r["after"]["shots"])
    assert verified[0]["shot_ratio"] > 100
    seeds = [found["before"]["seed"], *(repair["after"]["seed"] for repair in found["repairs"])]
    assert len(set(seeds)) == len(seeds)
    assert (folder / "plateau.py").read_text() == PLATEAU
    page = (folder / "page.html").read_text()
    assert "A repair is verified" in page and page.count("<svg") == 2
    assert "trained by Adam on exact gradients" in page


def test_each_repair_is_reproduced_by_its_arguments_and_trains_in_pennylane(found, command, folder):
    for repair in found["repairs"]:
        done = command("analyze", *repair["arguments"], "--json")
        shots = json.loads(done.stdout)["results"]["gradients"]["shots"]["per_derivative"]
        assert 1 / 3 < shots / repair["after"]["shots"] < 3, repair["kind"]
        if repair["verified"]:
            assert shots < found["before"]["shots"]
            assert trained_parity(repair["arguments"], folder) < -0.9, repair["kind"]


def test_a_start_with_large_gradients_that_trains_worse_is_not_verified(server):
    """With the last qubit up, the cost is a shallow bowl about 0. With it down, it is a parity."""
    weights, circuit = ParameterVector("w", WIDTH + 1), QuantumCircuit(WIDTH + 1)
    for qubit, weight in enumerate(weights):
        circuit.ry(weight, qubit)
    parity, last = "*".join(f"Z{q}" for q in range(WIDTH)), f"Z{WIDTH}"
    bowl = "".join(f" - 0.002*Z{q} - 0.002*Z{q}*{last}" for q in range(WIDTH))
    cost, offer = f"0.5*{parity} - 0.5*{parity}*{last}{bowl}", {w.name: 0.0 for w in weights}
    with client_of(server) as client:
        found = client.repair(circuit, cost, offers=[offer], settings={"training": {"steps": 100}})
    [offered] = [repair for repair in found.repairs if repair.kind == "offered_start"]
    assert offered.after.shots < found.before.shots / 10
    assert (offered.verified, offered.outcome) == (False, "trains_worse")


def test_a_healthy_ansatz_needs_nothing_and_one_that_cannot_move_gets_nothing(server):
    circuit = QuantumCircuit(2)
    circuit.rz(ParameterVector("t", 1)[0], 0)
    with client_of(server) as client:
        stuck = client.repair(circuit, "Z0", settings=SHORT)
        circuit.ry(ParameterVector("u", 1)[0], 0)
        healthy = client.repair(circuit, "Z0")
        with pytest.raises(QassayError, match="time limit must be above 0"):
            client.repair(circuit, "Z0", time_limit=0)
    assert (healthy.verdict, healthy.repairs) == ("healthy", [])
    assert "needs no repair" in str(healthy)
    assert stuck.verdict == "not_repaired"
    assert stuck.finding.startswith("Nothing that was tried helps")


def test_ctrl_c_keeps_what_has_been_verified(server, folder):
    def interrupt(_, __, activity):
        if activity == "Trying a narrower start":
            raise KeyboardInterrupt

    with client_of(server) as client:
        found = client.repair(folder / "plateau.py", settings=SHORT, progress=interrupt)
    assert found.cut_short
    assert [(repair.kind, repair.verified) for repair in found.repairs] == [("local_cost", True)]


def test_the_time_limit_ends_a_search_with_what_it_has(server):
    """Each step of this search is quick, and together they take far longer than the limit."""
    with client_of(server) as client:
        stages = []
        while not stages or stages[-1] is None:
            try:
                limit = 2 ** len(stages)
                stages.append(client.repair(hea(WIDTH, 30), "preset:heisenberg", time_limit=limit))
            except QassayError as error:  # A busy machine may not even measure the gradients.
                assert error.code == "wall_limit"
                stages.append(None)
    assert stages[-1].cut_short and stages[-1].before.shots > 10_000


def test_a_poor_verdict_and_lint_point_to_the_command(server, command):
    for name in ("analyze", "lint"):
        done = command(name, "plateau.py", "--server", server.grpc_address)
        assert "qassay repair" in " ".join(done.stdout.split())


def test_a_depth_that_also_sets_the_target_is_left_alone(server, tmp_path):
    target = "for _ in range(layers):\n    circuit.rx(0.05, range(n))\n"
    path = tmp_path / "compiling.py"
    path.write_text(PLATEAU.replace("for _ in range(layers):", f"{target}for _ in range(layers):"))
    with client_of(server) as client:
        found = client.repair(path, settings={"training": {"steps": 20, "restarts": 4}})
    assert found.repairs and not any(repair.change.params for repair in found.repairs)


def test_repairs_export_alike_from_the_command_and_from_their_saved_result(found, folder):
    loaded = load_result(folder / "saved.json")
    assert loaded.to_csv() == (folder / "table.csv").read_text(encoding="utf-8-sig")
    shots = loaded.to_frame().query("quantity == 'shots'")
    evidence = [found["before"], *(repair["after"] for repair in found["repairs"])]
    assert list(shots.low) == [one["shots_ci95"][0] for one in evidence]
    assert not any("--csv" in repair["arguments"] for repair in found["repairs"])
