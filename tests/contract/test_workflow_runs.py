"""A sandboxed run gives what a local one does."""

from pathlib import Path

import grpc
import pytest

from qassay import QassayError
from qassay.files.workflow_files import read_workflow
from qassay.v1.runner_pb2 import RunWorkflowRequest
from qassay.v1.runner_pb2_grpc import RunnerServiceStub
from qsolve import estimate_run, run_workflow
from qsolve.benchmark import run_benchmarks
from support.sandboxed_workflows import INPUT, before_quantum, client_of, refusal_of, write_workflow

LIBRARY_CIRCUITS = """
    from qiskit.circuit.library import QFTGate, UnitaryGate, efficient_su2, zz_feature_map
    from qiskit.quantum_info import SparsePauliOp, random_unitary

    rng = np.random.default_rng(ctx.seed)
    ansatz = efficient_su2(3, reps=1)
    angles = rng.uniform(0, 6, (3, ansatz.num_parameters))
    swept = ctx.sampler.run([(ansatz.measure_all(inplace=False), angles, 50)]).result()[0]
    energy = ctx.estimator.run([(ansatz, SparsePauliOp(["ZZI", "XIY"], [1, 0.5]), angles[0])])

    block = QuantumCircuit(2, name="entangle", global_phase=0.4)
    block.ry(0.7, 0)
    block.cx(0, 1)
    left, right = ClassicalRegister(1, "left"), ClassicalRegister(3, "right")
    mixed = QuantumCircuit(QuantumRegister(1, "a"), QuantumRegister(3, "b"), left, right)
    mixed.compose(zz_feature_map(2).assign_parameters([0.3, 1.1]), [0, 3], inplace=True)
    mixed.append(block.to_gate().control(1), [3, 1, 2])
    mixed.append(QFTGate(2), [0, 1])
    mixed.append(UnitaryGate(random_unitary(4, seed=1)), [2, 0])
    mixed.mcx([0, 1, 2], 3)
    mixed.measure([3, 0, 1, 2], [0, 1, 2, 3])
    split = ctx.backend.run(mixed, shots=200).result().get_counts()

    first = swept.metadata["qsolve"][0]["dispatch"]
    ctx.report_mitigation([first], swept.data.meas[0].get_counts(), methods=["none"], kept=0.9,
                          steps=[{"name": "none", "shots": np.int64(50)}])
    seen = [swept.data.meas.get_counts(), float(energy.result()[0].data.evs), list(split.items())]
"""
BRANCHES = """
    flag, out = ClassicalRegister(2, "flag"), ClassicalRegister(1, "out")
    circuit = QuantumCircuit(QuantumRegister(3), flag, out)
    circuit.h([0, 1])
    circuit.measure([0, 1], flag)
    with circuit.if_test((flag, 2)) as otherwise:
        circuit.ry(1.0, 2)
    with otherwise:
        with circuit.if_test((flag[0], 1)):
            circuit.x(2)
    circuit.reset(0)
    circuit.measure(2, out)
    seen = ctx.backend.run(circuit, shots=300, seed_simulator=5).result().get_counts()
"""
MANY_THREADS = """
    from concurrent.futures import ThreadPoolExecutor

    def sample(seed):
        ctx.emit("sampling", seed=seed)
        return ctx.backend.run(bell(), shots=50, seed_simulator=seed).result().get_counts()

    with ThreadPoolExecutor(4) as pool:
        seen = list(pool.map(sample, range(20)))
"""
CAUGHT_ERRORS = """
    seen = []
    for attempt in (
        lambda: ctx.backend.run(bell(), shots=10**6),
        lambda: ctx.backend.run(QuantumCircuit(1)),
        lambda: ctx.report_mitigation([7], {"00": 1}),
        lambda: ctx.report_mitigation([], {"00": 1}),
    ):
        try:
            attempt()
        except Exception as error:
            seen.append([type(error).__name__, str(error)])
    assert len(seen) == 4
"""
ODD_VALUES = 'seen = {"z": 2**80, "a": [1.0, 1, True, None, "θ"], "m": {}}'
CHEMISTRY = """
    from pyscf import cc, fci, gto, scf

    field = scf.RHF(gto.M(atom="H 0 0 0; H 0 0 0.74", basis="sto-3g", verbose=0)).run()
    coupled = cc.CCSD(field)
    coupled.max_memory = 0  # Its integrals then go to files.
    seen = [fci.FCI(field).kernel()[0], coupled.run().e_tot]
    assert abs(seen[0] + 1.137284) < 1e-5 and abs(seen[1] - seen[0]) < 1e-6
"""
LEARNING = """
    from sklearn.cluster import KMeans
    from sklearn.datasets import load_iris
    from sklearn.model_selection import cross_val_score
    from sklearn.svm import SVC

    x, y = load_iris(return_X_y=True)
    seen = [*cross_val_score(SVC(kernel="precomputed"), x @ x.T, y, cv=3)]
    seen.append(KMeans(3, random_state=ctx.seed).fit(x).inertia_)
"""


@pytest.mark.parametrize(
    ("code", "target"),
    [
        pytest.param(LIBRARY_CIRCUITS, "sim-cpu", id="library"),
        pytest.param(LIBRARY_CIRCUITS, "fake:manila@2", id="library-with-noise"),
        pytest.param(BRANCHES, "sim-cpu", id="branches"),
        pytest.param(MANY_THREADS, "sim-cpu", id="threads"),
        pytest.param(CAUGHT_ERRORS, "sim-cpu", id="caught-errors"),
        pytest.param(ODD_VALUES, "sim-cpu", id="odd-values"),
        pytest.param(CHEMISTRY, "sim-cpu", id="pyscf"),
        pytest.param(LEARNING, "sim-cpu", id="scikit-learn"),
    ],
)
def test_a_run_gives_the_local_result(server, tmp_path, code, target):
    for package in {"pyscf", "sklearn"} & set(code.replace(".", " ").split()):
        pytest.importorskip(package)
    folder = write_workflow(tmp_path, before_quantum(code))
    options = {"target": target, "seed": 7, "params": {"rounds": 3}}
    local = run_workflow(folder, INPUT, **options)
    boxed = client_of(server).run(folder, INPUT, **options)

    assert boxed.result.answer["seen"]
    assert boxed.result.answer == local.result.answer
    if code != MANY_THREADS:  # There the dispatches come in any order.
        assert boxed.provenance.result_hash == local.provenance.result_hash
        varying = {
            "result": {"methods": {"__all__": {"seconds"}}},
            "provenance": {"run_id", "exec_time_s", "started_at", "finished_at"},
        }
        assert boxed.model_dump_json(exclude=varying) == local.model_dump_json(exclude=varying)


def test_joblib_falls_back_to_one_process(server, tmp_path):
    pytest.importorskip("sklearn")
    code = LEARNING.replace("cv=3", "cv=3, n_jobs=-1")
    output = client_of(server).run(write_workflow(tmp_path, before_quantum(code)), INPUT)
    assert min(output.result.answer["seen"][:3]) > 0.9


def test_an_estimate_is_the_local_one_and_needs_no_target(server, tmp_path):
    folder = write_workflow(tmp_path)
    quoted = client_of(server).estimate(folder, INPUT, target="ibm:ibm_fez")
    assert quoted == estimate_run(folder, INPUT, target="ibm:ibm_fez")
    assert quoted.shots_on_target == 100


def test_a_validation_is_the_local_one(server, tmp_path):
    noisy = {"target": "fake:manila", "expect": {"min_fidelity": 0.5}}
    cases = [
        {"name": "noisy", "input": INPUT, **noisy},
        {"name": "bad-parameter", "input": INPUT, "params": {"rounds": 1.5}},
        {"name": "bad-target", "input": INPUT, "target": "fake:nowhere"},
    ]
    folder = write_workflow(tmp_path, cases=cases)
    report = client_of(server).test(folder)

    varying = {"total_time_s": True, "cases": {"__all__": {"exec_time_s"}}}
    assert report.model_dump(exclude=varying) == run_benchmarks(folder).model_dump(exclude=varying)
    assert [case.passed for case in report.cases] == [True, False, False]


def test_events_are_streamed_and_a_flood_is_cut(server, tmp_path):
    code = """
        ctx.emit("too_large", text="x" * 20_000)
        for step in range(20_000):
            ctx.emit("step", step=np.int64(step), value=float("nan"))
    """
    seen = []
    folder = write_workflow(tmp_path, before_quantum(code))
    client_of(server).run(folder, INPUT, on_event=seen.append)

    assert [e["stage"] for e in seen if e["type"] == "stage"] == ["build", "run", "compare"]
    assert {event["type"] for event in seen} == {"stage", "step"}
    assert seen[2] == {"type": "step", "t": seen[2]["t"], "step": 0, "value": None}
    assert 200 <= len(seen) < 2000


def test_an_event_whose_type_is_not_text_is_no_forgery(server, tmp_path):
    seen = []
    folder = write_workflow(tmp_path, before_quantum("ctx.emit(7)"))
    client_of(server).run(folder, INPUT, on_event=seen.append)
    assert seen[2]["type"] == "7"


@pytest.mark.parametrize("kind", [str, Path])
def test_a_file_in_place_of_the_input_is_explained(server, tmp_path, kind):
    with pytest.raises(QassayError, match="not a file"):
        client_of(server).run(write_workflow(tmp_path), kind("input.json"))


def test_a_crash_names_its_file_and_line(server, tmp_path):
    folder = write_workflow(tmp_path, before_quantum("Honest.evaluate(None, [1])"))
    error = refusal_of(server, folder)
    assert error.code == "workflow_crashed"
    assert error.message == (
        "AttributeError: 'NoneType' object has no attribute 'input' (src/parts/honest.py, line 22)"
    )


def test_a_bad_input_is_refused_as_it_is_locally(server, tmp_path):
    with pytest.raises(QassayError, match="Invalid input at <root>: 'weights' is a required"):
        client_of(server).run(write_workflow(tmp_path), {})


def test_a_request_without_an_input_is_told_to_give_one(server, tmp_path):
    request = RunWorkflowRequest(workflow=read_workflow(write_workflow(tmp_path)))
    with server.channel() as channel, pytest.raises(grpc.RpcError) as caught:
        list(RunnerServiceStub(channel).RunWorkflow(request))
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert "The request has no `input`" in caught.value.details()


@pytest.mark.parametrize("call", ["run", "estimate", "test"])
def test_lint_errors_stop_a_job_before_its_code_runs(server, tmp_path, call):
    folder = write_workflow(tmp_path, "os._exit(3)\nimport requests")
    (folder / "link").symlink_to("/")
    arguments = [folder] if call == "test" else [folder, INPUT]
    with pytest.raises(QassayError) as caught:
        getattr(client_of(server), call)(*arguments)
    assert caught.value.code == "lint_failed"
    assert "E010 in link" in caught.value.message
    assert "E040 in src/workflow.py, line " in caught.value.message


def test_the_client_lints_a_workflow(server, tmp_path):
    findings = client_of(server).lint_workflow(write_workflow(tmp_path, "import requests"))
    assert [found.code for found in findings if found.severity == "error"] == ["E040"]
