"""What travels with a script and is saved with its result: no secret, and nothing unopened."""

import base64
import json
import re
import shutil

import pytest

import qassay
from qassay.files.source import read_source
from qassay.files.workflow_files import read_workflow
from qassay_wire.secrets import without_secrets

SECRETS = {name: f"{name}-pale-green-otter" for name in ("typed", "json", "module", "key", "param")}
SCRIPT = f"""\
import glob, json, os
from qiskit import QuantumCircuit, qasm2
from qiskit.circuit import Parameter
from qiskit_ibm_runtime import QiskitRuntimeService
import ibm_secrets

def never():
    return open("id_rsa"), open("client.pem"), open("patients.csv")

service = QiskitRuntimeService(token="{SECRETS["typed"]}")
known = [json.load(open("apikey.json"))["apikey"], ibm_secrets.MINE, os.environ["IONQ_API_KEY"]]
known.append(open(os.path.expanduser("~/.ibm_token")).read())
assert all(known) and os.getenv("IBM_TOKEN") is None
n = params.get("n_qubits", 2)
qc = QuantumCircuit(n).compose(qasm2.load("start.qasm"), [0])  # This reads in compiled code.
for k in range(len(glob.glob("rows/*.txt"))):
    qc.ry(json.load(open(f"scale_{{n}}.json")) * Parameter(f"w{{k}}"), 0)
"""
FILES = {
    "main.py": SCRIPT,
    "apikey.json": json.dumps({"name": "mine", "apikey": SECRETS["json"]}),
    "ibm_secrets.py": f"MINE = '{SECRETS['module']}'",
    "id_rsa": SECRETS["key"],
    "client.pem": SECRETS["key"],
    "patients.csv": "private rows",
    "start.qasm": "OPENQASM 2.0; qreg q[1]; U(0.3, 0, 0) q[0];",
    "rows/a.txt": "private rows",
    "rows/b.txt": "private rows",
    "scale_2.json": "1",
    "scale_3.json": "2",
    "scale_4.json": "Not JSON, so that this size fails after it has opened the file.",
    "scale_9.json": "3",
}


@pytest.fixture
def project(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def test_no_secret_is_sent(project):
    sent = read_source(project / "main.py", params={"account": {"token": SECRETS["param"]}})
    assert {"id_rsa", "apikey.json"} <= {file.path for file in sent.files}
    assert b"otter" not in sent.SerializeToString()


def test_a_saved_result_has_the_opened_files_without_secrets_and_verifies(server, project):
    def run(*arguments):
        return server.command(*arguments, "--server", server.grpc_address, cwd=project)

    done = run(
        *(
            "analyze",
            "main.py",
            "-o",
            "Z0",
            "-a",
            "gradients,scaling",
            "-s",
            "scaling.qubits=2,3,4",
        ),
        *("-p", f"api_key={SECRETS['param']}", "--out", "r.json", "--report", "r.html"),
    )
    assert done.returncode == 0, done.stderr
    text, page = (project / "r.json").read_text(), (project / "r.html").read_text()
    saved = json.loads(text)
    files = {f["path"]: base64.b64decode(f["content"]) for f in saved["request"]["source"]["files"]}
    opened = [
        "apikey.json",
        "ibm_secrets.py",
        *(f"scale_{n}.json" for n in (2, 3, 4)),
        "start.qasm",
    ]
    assert list(files) == opened
    assert not re.search("otter|private rows", f"{text} {page} {files} {done.stdout} {done.stderr}")
    rows = saved["results"]["gradients"]["per_parameter"]
    assert [low < 0.5 < high for low, high in (row["variance_ci95"] for row in rows)] == [True] * 2
    for shown in (" ".join(done.stdout.split()), page):
        assert ", ".join(opened) in shown
        assert "Withheld from main.py, params, apikey.json, ibm_secrets.py" in shown
    verified = run("verify", "r.json")
    assert verified.returncode == 0, verified.stdout + verified.stderr


def test_a_result_saved_with_a_secret_verifies_and_reports_without_it(
    server, tmp_path, monkeypatch
):
    (tmp_path / "a.py").write_text(
        f"from qiskit.circuit import *\ntoken = '{SECRETS['typed']}'\n"
        "qc = QuantumCircuit(1)\nqc.rx(Parameter('w'), 0)"
    )
    with qassay.Client(server.grpc_address, token=server.token) as client:
        with monkeypatch.context() as older:
            older.setattr("qassay.files.source.withhold_from_source", lambda source: None)
            client.analyze(tmp_path / "a.py", "Z0").save(tmp_path / "r.json")
        assert SECRETS["typed"] in (tmp_path / "r.json").read_text()
        assert client.verify(tmp_path / "r.json").holds
    qassay.Analysis.load(tmp_path / "r.json").report(tmp_path / "r.html")
    assert "otter" not in (tmp_path / "r.html").read_text()


def test_a_candidates_secret_is_not_saved(server, tmp_path):
    program = (
        f"from qiskit import QuantumCircuit\nAPI_KEY = '{SECRETS['typed']}'\n"
        "def build(*size):\n    return QuantumCircuit(3)"
    )
    (tmp_path / "c.py").write_text(program)
    server.command(
        "evaluate", "c.py", "--out", "r.json", "--server", server.grpc_address, cwd=tmp_path
    )
    saved = json.loads((tmp_path / "r.json").read_text())
    assert saved["request"]["program"] == without_secrets(program) != program


def test_a_workflows_secrets_are_not_sent_and_lint_still_finds_them(server, tmp_path):
    token = "pale-green-otter-" * 2
    shutil.copytree("examples/workflows/ising-chain-energy", tmp_path, dirs_exist_ok=True)
    (tmp_path / "run.py").write_text(f"\nIBM_TOKEN = '{token}'")
    (tmp_path / "apikey.json").write_text(FILES["apikey.json"])
    assert b"otter" not in read_workflow(tmp_path).SerializeToString()
    with qassay.Client(server.grpc_address, token=server.token) as client:
        findings = client.lint_workflow(tmp_path)
    assert [(f.path, f.line) for f in findings if f.code == "E013"] == [("run.py", 2)]
