"""An output is written whole or not at all: never over an input, nor for a job with no result."""

import json
import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import SparsePauliOp, Statevector
from typer.testing import CliRunner

import qassay
import qassay_cli.main
import qsolve._cli
from qsolve._outputs import write_whole
from support.servers import QASSAY, outside_environment

ROOT = Path(__file__).parents[2]
SCRIPT = """\
import json
from qiskit.circuit import Parameter, QuantumCircuit
import helper
qc = QuantumCircuit(30)
qc.rx(json.load(open("data.json")) * Parameter("w"), range(30))
qc.cx(range(29), range(1, 30))
def never(): return open("../outside.json"), Path("molecule").with_suffix(".json")
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (folder := tmp_path / "project").mkdir()
    files = {"a.py": SCRIPT, "data.json": "1", "helper.py": "x = 1", "point.json": "[0.1]"}
    files["molecule.json"] = "[]"
    for name, text in (
        files | {"r.json": "good", "r.html": "good", "../outside.json": "1"}
    ).items():
        (folder / name).write_text(text)
    (folder / "link.json").symlink_to("data.json")
    os.link(folder / "point.json", folder / "twin.json")
    shutil.copytree(ROOT / "examples/workflows/ising-chain-energy", folder / "w")
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def command(server, folder):
    def run(*arguments):
        arguments = [*arguments, "--server", server.grpc_address]
        return CliRunner().invoke(
            qassay_cli.main.app, arguments, env={"QASSAY_TOKEN": server.token}
        )

    return run


@pytest.mark.parametrize(
    "arguments",
    [
        "analyze a.py -o Q7 --report r.html",
        "analyze a.py -o Z0 -a expressibility --report r.html",
        "compare a.py a.py -o Z0 -a expressibility --report r.html",
        "evaluate helper.py",
        "audit helper.py",
    ],
)
def test_a_job_that_gave_nothing_replaces_nothing(command, folder, arguments):
    done = command(*arguments.split(), "--out", "r.json")
    assert done.exit_code in (1, 2) and "r.json is left as it was" in done.stderr
    assert (folder / "r.json").read_text() == (folder / "r.html").read_text() == "good"


@pytest.mark.parametrize(
    "arguments",
    [
        "analyze a.py --out data.json",
        "analyze a.py --out helper.py",
        "analyze a.py --out link.json",
        "analyze a.py --out molecule.json",
        "analyze a.py --out ../outside.json",
        "analyze a.py -p file=r.json --out r.json",
        "analyze a.py --around point.json --out point.json",
        "analyze a.py --around point.json --out twin.json",
        "compare a.py -p file=point.json,r.html --report r.html",
        "test w --out w/src/workflow.py",
        "run w -i data.json --out w/benchmarks/cases.yaml",
    ],
)
def test_an_input_is_refused_as_an_output(command, arguments):
    before = Path(arguments.split()[-1]).read_bytes()
    done = [command(*arguments.split())]
    if arguments.startswith(("test", "run")):
        done.append(CliRunner().invoke(qsolve._cli.app, arguments.split()))
    assert all(one.exit_code == 2 and "The job reads" in one.stderr for one in done)
    assert Path(arguments.split()[-1]).read_bytes() == before


def test_an_earlier_result_in_a_workflow_may_be_replaced(command, folder):
    example = str(next((folder / "w/examples").glob("*.json")))
    shutil.copy(ROOT / "tests/saved/workflow_run_v1.json", folder / "w/r.json")
    assert command("run", "w", "-i", example, "--estimate", "--out", "w/r.json").exit_code == 0
    assert "circuits_on_target" in json.loads((folder / "w/r.json").read_text())


def test_the_client_saves_over_no_input(server, folder):
    with qassay.Client(server.grpc_address, token=server.token) as client:
        result = client.analyze("a.py", "Z0", around="point.json")
    os.chdir("..")
    for write in (result.save, result.report, qassay.Comparison({"a": result}).save):
        for name in ("a.py", "data.json", "point.json"):
            with pytest.raises(FileExistsError):
                write(folder / name)


def test_a_full_disk_leaves_the_earlier_files_whole(server, folder):
    def fill_up():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    before = sorted(folder.glob("*")) + sorted(folder.glob(".*"))
    arguments = ["analyze", "a.py", "-o", "Z0", "--out", "r.json", "--report", "r.html"]
    done = subprocess.run(
        [*QASSAY, *arguments, "--server", server.grpc_address],
        env=outside_environment() | {"QASSAY_TOKEN": server.token, "PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=fill_up,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1 and "Cannot write r.json" in done.stderr
    assert "Mean variance" in done.stdout
    assert (folder / "r.json").read_text() == (folder / "r.html").read_text() == "good"
    assert sorted(folder.glob("*")) + sorted(folder.glob(".*")) == before


def test_a_link_its_permissions_and_a_pipe_are_kept(folder):
    (folder / "data.json").chmod(0o600)
    write_whole("link.json", "new")
    assert (folder / "link.json").is_symlink() and (folder / "data.json").read_text() == "new"
    assert (folder / "data.json").stat().st_mode & 0o777 == 0o600
    reading, writing = os.pipe()
    write_whole(f"/dev/fd/{writing}", "piped")
    assert os.read(reading, 10) == b"piped"
    for end in (reading, writing):
        os.close(end)


def test_the_best_point_binds_in_order_even_from_an_older_file(server, tmp_path):
    circuit = QuantumCircuit(3)
    for k, weight in enumerate(ParameterVector("w", 12)):
        circuit.ry(weight, k % 3)
        circuit.cx(k % 3, (k + 1) % 3)
    cost = SparsePauliOp(["ZZI", "IXX", "XIZ"], [1, 0.7, 0.4])
    with qassay.Client(server.grpc_address, token=server.token) as client:
        result = client.analyze(circuit, cost, analyses=["training"])
    result.save(tmp_path / "r.json")
    saved = json.loads((tmp_path / "r.json").read_text())
    training = saved["results"]["training"]
    points = [result.training.best_point, training["best_point"]]
    del training["best_point_order"]
    (tmp_path / "r.json").write_text(json.dumps(saved, sort_keys=True))
    points.append(qassay.Analysis.load(tmp_path / "r.json").training.best_point)
    for point in points:
        state = Statevector(circuit.assign_parameters(list(point.values())))
        assert state.expectation_value(cost).real == pytest.approx(result.training.best_energy)
