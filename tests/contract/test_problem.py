"""What the services make of the runner's account of a script, and of a request beside it."""

import json
import math

import pytest
from qiskit import transpile
from qiskit.circuit import Parameter, QuantumCircuit
from qiskit.quantum_info import SparsePauliOp

import qassay
from qassay.v1.runner_pb2 import Source
from qassay.v1.trainability_pb2 import InspectRequest
from qassay.v1.trainability_pb2_grpc import TrainabilityServiceStub
from qassay_wire.protocol import to_json
from support.canned_runner import TOKEN, canned_runner, script_for
from support.sample_results import analyze, client_of, edited
from support.servers import start_server

LOCAL_Z = "assuming that the cost is local_z"
OVERRIDE = "with the given observable in place of the script's own cost"
LOSS = "The script minimizes a squared error."


def rotations(*gates):
    """Returns one qubit with gates such as `ry w`."""
    circuit = QuantumCircuit(1)
    for name, parameter in map(str.split, gates):
        getattr(circuit, name)(Parameter(parameter), 0)
    return circuit


def evidence(part, origin, line=None):
    return {"part": f"PROBLEM_PART_{part}", "origin": f"ORIGIN_{origin}", "line": line}


def reading(cost, *gates, **fields):
    found = [evidence("CIRCUIT", "READ", 1), evidence("COST", "READ", 2)]
    return script_for(rotations(*gates), observable=cost, evidence=found, **fields)


def origins(holder):
    return {one.part: one.origin for one in holder.evidence}


@pytest.fixture(scope="module")
def runner():
    with canned_runner() as address:
        yield {"runner_address": address, "environment": {"NUCLEI_KERNEL_TOKEN": TOKEN}}


@pytest.fixture(scope="module")
def jobs(runner):
    with start_server("trainability", **runner) as started:
        yield started


@pytest.fixture(scope="module")
def lint(runner, tmp_path_factory):
    path = tmp_path_factory.mktemp("lint") / "ansatz.py"

    def run(code, observable=None):
        path.write_text(code)
        return client.lint(path, observable, budget_seconds=20)

    with start_server("lint", **runner) as started, client_of(started) as client:
        yield run


@pytest.fixture
def inspect(jobs):
    with jobs.channel() as channel:
        stub = TrainabilityServiceStub(channel)
        yield lambda code: to_json(stub.Inspect(InspectRequest(source=Source(code=code))))


def first_sentence(text):
    return " ".join(str(text).split()).partition(". ")[0]


def test_with_no_cost_every_finding_says_that_it_is_assumed(jobs, tmp_path):
    found = analyze(
        jobs, script_for(rotations("ry w")), None, analyses=["gradients", "lie", "training"]
    )
    assert found.gradients.finding.startswith(f"Gradients are healthy at this size, {LOCAL_Z}: a")
    for text in (found, found.training.finding, found.lie.prediction_note):
        assert LOCAL_Z in first_sentence(text)
    assert origins(found.provenance) == {"cost": "assumed"}
    found.report(tmp_path / "r.html")
    headline = f'"q-headline">Gradients are healthy at 1 qubit, {LOCAL_Z}.'
    assert headline in (tmp_path / "r.html").read_text()


def test_the_summary_leads_with_the_premise_whichever_analysis_is_first(jobs):
    found = analyze(jobs, script_for(rotations("ry w")), None, analyses=["landscape"])
    assert first_sentence(found) == f"This was analysed {LOCAL_Z}"


@pytest.mark.parametrize(
    "own", [{}, {"observable": "Z0", "evidence": [evidence("COST", "ASSUMED")]}]
)
def test_an_assumed_cost_condemns_no_ansatz_and_no_parameter(jobs, lint, tmp_path, own):
    code = script_for(rotations("rz v", "rz w"), **own)
    found, linted = analyze(jobs, code, None), lint(code)
    assert "nothing moves the assumed cost" in first_sentence(found)
    assert "-o" in found.gradients.finding
    assert "assumed cost" in next(d.message for d in linted.diagnostics if d.code == "TRN004")
    found.report(tmp_path / "r.html")
    said = f"{found} {linted.to_json()} {(tmp_path / 'r.html').read_text()}"
    assert not any(words in said for words in ("cannot train", "remov", "only one of them"))
    assert analyze(jobs, code, "Z0").gradients.finding.startswith("This ansatz cannot train: ")


def test_a_given_observable_overrides_the_scripts_cost_and_says_so(jobs):
    found = analyze(jobs, reading("2*X0", "ry w"), "Z0")
    assert found.gradients.variance_mean == 0.5
    assert OVERRIDE in first_sentence(found)
    assert "overrides the script's own cost, 2*X0" in found.provenance.assumptions[0]
    assert origins(found.provenance) == {"circuit": "read", "cost": "given"}


@pytest.mark.parametrize("given", [None, "2*X0", " x0 + X0 "])
def test_the_scripts_own_cost_overrides_nothing_however_it_is_written(jobs, inspect, given):
    code = reading("2*X0", "ry w")
    found = analyze(jobs, code, given)
    assert (found.gradients.variance_mean, found.provenance.premises) == (2, [])
    assert f"Cost {'given' if given else 'read'} at line 2" in str(found)
    assert inspect(code)["observable_declared"] == "2*X0"


def test_a_placed_observable_is_the_one_analysed(jobs):
    circuit = QuantumCircuit(3)
    circuit.ry(Parameter("w"), 2)
    found = analyze(jobs, script_for(circuit, placed_observable="Z2"), "Z0")
    assert (found.provenance.observable, found.gradients.variance_mean) == ("Z2", 0.5)


def test_a_loss_fails_only_an_analysis_that_names_no_observable(jobs, lint, inspect):
    code = script_for(rotations("rz w"), cost_refusal=LOSS)
    with pytest.raises(qassay.QassayError, match="squared error") as refused:
        analyze(jobs, code, None)
    assert refused.value.code == "unsupported_cost"
    assert OVERRIDE in first_sentence(analyze(jobs, code, "X0"))
    assert LOSS in inspect(code)["assumptions"][0]
    linted = lint(code)
    assert (linted.summary.skipped_rules, linted.summary.trn004) == (
        ["TRN001", "TRN004"],
        "skipped",
    )
    assert LOSS in linted.summary.assumptions[0]
    assert [found.code for found in linted.diagnostics] == ["TRN003", "TRN006"]
    assert "TRN004" in [found.code for found in lint(code, "Z0").diagnostics]


def test_noise_fails_every_analysis(jobs, lint, inspect):
    code = reading("Z0", "ry w", noise_refusal="The script adds depolarizing noise.")
    with pytest.raises(qassay.QassayError, match="depolarizing") as refused:
        analyze(jobs, code, "Z0")
    assert refused.value.code == "unsupported_noise"
    assert "depolarizing" in inspect(code)["assumptions"][0]
    assert "depolarizing" in lint(code).summary.assumptions[0]


def test_the_scripts_inputs_are_data_everywhere_and_the_requests_come_later(jobs, lint, inspect):
    inputs = [{"name": "x", "value": math.pi / 3}, {"name": "y"}]
    code = reading("Z0", "rx x", "ry w", "rz y", inputs=inputs, starting_point=[0.25])
    # The cost is cos(x) cos(w), so the variance is cos(x)² / 2.
    found = analyze(jobs, code, None, samples=4096)
    assert found.gradients.variance_mean == pytest.approx(1 / 8, rel=0.05)
    assert (found.provenance.settings["inputs"], found.provenance.starting_point) == (
        [],
        {"w": 0.25},
    )
    assert analyze(jobs, code, None, inputs={"x": 0}).gradients.variance_mean == pytest.approx(0.5)
    inspected = inspect(code)
    assert (
        inspected["parameters"] == [row["parameter"] for row in inspected["param_gates"]] == ["w"]
    )
    assert [row["name"] for row in inspected["inputs"]] == ["x", "y"]
    linted = lint(code)
    assert linted.summary.n_parameters == 1
    assert "TRN004" not in [found.code for found in linted.diagnostics]


def test_the_requests_inputs_replace_guessed_ones(jobs):
    guess = {"evidence": [evidence("WEIGHTS", "ASSUMED")], "premises": ["assuming that x is data"]}
    code = script_for(rotations("rx x", "ry w"), inputs=[{"name": "x"}], **guess)
    assert "assuming that x is data" in first_sentence(analyze(jobs, code, "Z0"))
    found = analyze(jobs, code, "Z0", inputs="w")
    assert [row.name for row in found.gradients.per_parameter] == ["x"]
    assert (found.provenance.premises, origins(found.provenance)["weights"]) == ([], "given")


def test_what_the_runner_says_is_capped_and_checked(jobs, inspect):
    long = [f"{k} {'words ' * 500}" for k in range(100)]
    wrong = [evidence("CIRCUIT", "READ", 10**6) | {"detail": long[0]}] * 50
    code = script_for(
        rotations("ry w"),
        assumptions=long,
        premises=long,
        evidence=wrong,
        inputs=[{"name": "absent"}],
        starting_point=[math.nan],
        settable={"table": {"text": long[0]}, "n": {"integer": 3}},
    )
    provenance = analyze(jobs, code, "Z0").provenance
    assert len(provenance.model_dump_json()) < 25_000
    assert [(one.part, one.line) for one in provenance.evidence] == [
        ("circuit", None),
        ("cost", None),
    ]
    assert (provenance.inputs, provenance.starting_point) == ([], {})
    assert inspect(code)["settable"] == {"n": 3, "table": None}
    with pytest.raises(qassay.QassayError, match="sets x to inf"):
        analyze(
            jobs, reading("Z0", "rx x", "ry w", inputs=[{"name": "x", "value": math.inf}]), None
        )


def test_a_comparison_says_whose_cost_is_assumed(jobs, tmp_path):
    (tmp_path / "a.py").write_text(reading("Z0", "ry w"))
    (tmp_path / "b.py").write_text(script_for(rotations("rz w")))
    with client_of(jobs) as client:
        found = client.compare([tmp_path / "a.py", tmp_path / "b.py"], analyses=["training"])
        assert client.verify(found)
    lead = f"a trains best, {LOCAL_Z} (for b)"
    assert first_sentence(found) == lead
    found.report(tmp_path / "r.html")
    assert f'"q-headline">{lead}.<' in (tmp_path / "r.html").read_text()


def test_a_result_saved_without_premises_holds_with_a_note(jobs, tmp_path):
    def unsay(saved):
        for key in ("assumptions", "evidence", "premises", "starting_point"):
            del saved["provenance"][key]
        finding = "This ansatz cannot train: no parameter moves the cost."
        saved["results"]["gradients"]["finding"] = finding

    path = edited(analyze(jobs, script_for(rotations("rz w")), None), unsay, tmp_path / "r.json")
    with client_of(jobs) as client:
        verification = client.verify(path)
    assert verification.holds
    assert LOCAL_Z in verification.notes[0]
    qassay.Analysis.load(path).report(tmp_path / "r.html")


def test_a_huge_cost_is_abbreviated_and_can_be_sent_back(jobs, lint, inspect):
    circuit = QuantumCircuit(14)
    circuit.ry(Parameter("w"), 0)
    strings = ("*".join(f"Z{q}" for q in range(14) if k >> q & 1) for k in range(1, 2**14))
    code = script_for(circuit, observable=" + ".join(f"{2.0**-14}*{text}" for text in strings))
    declared = inspect(code)["observable_declared"]
    assert "16,383 terms" in declared
    found = analyze(jobs, code, declared)
    # The cost is cos²(w/2) less a constant, so its derivative is -sin(w) / 2.
    assert (found.gradients.variance_mean, found.provenance.premises) == (pytest.approx(1 / 8), [])
    assert "P(00000000000000 on qubits 0 to 13)" in str(found)
    assert len(json.dumps([found.to_json(), lint(code).to_json(), inspect(code)])) < 10_000
    with pytest.raises(qassay.QassayError, match="abbreviated"):
        analyze(jobs, reading("Z0", "ry w"), declared)


@pytest.mark.parametrize(
    ("options", "premise"),
    [
        ({"params": {"n_qubit": 9}}, "does not seem to use the value given for n_qubit"),
        ({"settings": {"size": {"qubits": 9}}}, "at the script's own width of 2 in place of 9"),
        ({"observable": SparsePauliOp("Z")}, "the 1-qubit observable is on the circuit's first"),
    ],
)
def test_what_was_not_honoured_is_in_the_first_sentence(server, tmp_path, options, premise):
    (tmp_path / "a.py").write_text(
        "from qiskit.circuit import *\nqc = QuantumCircuit(2)\nqc.rx(Parameter('w'), 0)"
    )
    with qassay.Client(server.grpc_address, token=server.token) as client:
        result = client.analyze(tmp_path / "a.py", **{"observable": "Z0", **options})
    assert premise in result.gradients.finding.partition(":")[0]


@pytest.mark.parametrize("layout", [[3, 2], [1, 0]])
def test_an_observable_follows_a_transpiled_objects_layout(server, layout):
    circuit = QuantumCircuit(2)
    circuit.ry(Parameter("w"), 0)
    line = [[0, 1], [1, 2], [2, 3]]
    placed = transpile(circuit, coupling_map=line, initial_layout=layout, optimization_level=0)
    wide = SparsePauliOp("IZ").apply_layout(placed.layout)
    with qassay.Client(server.grpc_address, token=server.token) as client:
        for observable, variance in ((SparsePauliOp("IZ"), 0.5), (wide, 0.5), (None, 0.125)):
            found = client.analyze(placed, observable).gradients.variance_mean
            assert found == pytest.approx(variance)
