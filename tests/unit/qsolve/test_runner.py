"""A local run: its order, its failures, its provenance, its events and its estimate."""

import hashlib
import json
import subprocess
import sys
import uuid
from datetime import datetime

import pytest

import qsolve
from qsolve import (
    InvalidSolution,
    MethodUnavailable,
    Outcome,
    QuantumNotAllowed,
    Workflow,
    WorkflowError,
    estimate_run,
    events,
    load_workflow,
    run_workflow,
)
from qsolve.backends import AerBackend
from qsolve.runner import _instantiate
from support.toy_workflow import INPUT, quantum_returning, write_toy


def run(tmp_path, body="", **options):
    return run_workflow(write_toy(tmp_path, body), INPUT, **options)


def test_importing_the_sdk_does_not_import_qiskit():
    code = (
        "import sys, qsolve.manifest, qsolve.lint, qsolve._cli; sys.exit('qiskit' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_base_class_stores_its_arguments_and_requires_five_methods():
    workflow = Workflow({"a": 1}, {"b": 2})
    assert (workflow.input, workflow.params) == ({"a": 1}, {"b": 2})
    assert workflow.estimate("sim-cpu") is None
    assert workflow.summary(None, None) is None
    for call in (workflow.quantum, workflow.reference, workflow.evaluate, workflow.answer):
        with pytest.raises(NotImplementedError):
            call(None)
    with pytest.raises(NotImplementedError):
        workflow.size()


def test_exceptions_and_outcomes_have_their_documented_shape():
    for error in (WorkflowError, InvalidSolution, MethodUnavailable):
        assert error.__bases__ == (Exception,)
    assert issubclass(QuantumNotAllowed, WorkflowError)
    assert Outcome([1], 2.0) == Outcome([1], 2.0, None, None, {})


def test_a_run_compares_the_quantum_method_with_the_reference(tmp_path):
    output = run_workflow(write_toy(tmp_path), {"weights": [1, -4]})
    result = output.result
    assert (result.objective, result.baseline_objective, result.gap) == (-3, -4, 0.25)
    assert (result.answer, result.baseline_solver) == ({"bits": [1, 1]}, "Every choice")
    assert result.summary == "Bell pair: -3; Every choice: -4 (accuracy 75.00%)."
    assert result.uncertainty.kind == "exact"
    assert [(m.id, m.value, m.vs_reference, m.dispatches, m.answer) for m in result.methods] == [
        ("bell", -3, 0.25, 1, {"bits": [1, 1]}),
        ("exact", -4, 0, 0, {"bits": [0, 1]}),
        ("all-zero", 0, 1, 0, {"bits": [0, 0]}),
    ]
    assert result.methods[1].what == "Tries them all."
    assert (result.quality.circuit.circuits, result.quality.circuit.shots) == (1, 200)
    assert output.warnings == []


def test_the_quantum_method_runs_last_on_the_same_instance(tmp_path):
    body = """
    def __getattribute__(self, name):
        if name in ("quantum", "reference", "classical_all_zero", "answer"):
            self.__dict__.setdefault("calls", []).append(name)
        return super().__getattribute__(name)

    def summary(self, quantum, reference):
        return " ".join(self.calls)
    """
    expected = "reference answer classical_all_zero answer quantum answer answer"
    assert run(tmp_path, body).result.summary == expected


def test_methods_are_given_the_seed_the_target_and_every_parameter(tmp_path):
    body = quantum_returning(
        "Outcome(None, 0, details={'got': [ctx.seed, ctx.target, self.params]})"
    )
    output = run(tmp_path, body, seed=7, target="fake:any@2", backend=AerBackend())
    assert output.provenance.solver["details"] == {"got": [7, "fake:any@2", {"shots": 200}]}
    assert output.provenance.device == "aer-cpu"


def test_the_provenance_describes_the_run(tmp_path):
    output = run(tmp_path, seed=5, params={"shots": 50}, commit_sha="abc", image_digest="def")
    provenance = output.provenance.model_dump()
    assert uuid.UUID(provenance.pop("run_id")).version == 4
    times = [provenance.pop(key) for key in ("started_at", "finished_at")]
    assert all(text.endswith("+00:00") and datetime.fromisoformat(text) for text in times)
    del provenance["exec_time_s"], provenance["result_hash"], provenance["versions"]
    assert provenance == {
        "workflow": "toy",
        "version": "1.2.3",
        "commit_sha": "abc",
        "image_digest": "def",
        "sdk_version": qsolve.__version__,
        "input_hash": hashlib.sha256(b'{"weights":[-1,-2]}').hexdigest(),
        "params": {"shots": 50},
        "seed": 5,
        "target": "sim-cpu",
        "provider": "aer",
        "device": "aer-cpu",
        "calibration_snapshot": {},
        "shots": 50,
        "solver": {"name": "bell", "details": {}},
    }


def test_the_input_hash_rounds_sorts_and_escapes_what_the_caller_gave(tmp_path):
    body = "def size(self):\n    self.input['added'] = 1\n    return 2"
    data = {"weights": [-1.00000049, -2], "name": "é"}
    output = run_workflow(write_toy(tmp_path, body), data)
    canonical = rb'{"name":"\u00e9","weights":[-1.0,-2]}'
    assert output.provenance.input_hash == hashlib.sha256(canonical).hexdigest()
    assert "added" not in data


def test_the_result_hash_covers_the_result_but_not_times_or_details(tmp_path):
    body = """
    def quantum(self, ctx):
        outcome = super().quantum(ctx)
        outcome.details["unique"] = os.urandom(8).hex()
        return outcome
    """
    first, again, other = (run(tmp_path, body, seed=seed) for seed in (1, 1, 99))
    data = json.loads(first.result.model_dump_json(), parse_float=lambda x: round(float(x), 6))
    for method in data["methods"]:
        method["seconds"] = None
    text = json.dumps(data, sort_keys=True, separators=(",", ":"))
    assert first.provenance.result_hash == hashlib.sha256(text.encode()).hexdigest()
    assert first.provenance.result_hash == again.provenance.result_hash
    assert first.provenance.result_hash != other.provenance.result_hash


def test_details_become_plain_json_unless_they_are_too_large(tmp_path):
    small = quantum_returning(
        "Outcome(None, 0, details={'a': np.eye(2), 3: (np.int8(1), np.True_)})"
    )
    details = run(tmp_path / "small", small).provenance.solver["details"]
    assert json.dumps(details) == '{"a": [[1.0, 0.0], [0.0, 1.0]], "3": [1, true]}'
    large = quantum_returning("Outcome(None, 0.1, details={'n_test': 50, 'a': 'x' * 200_000})")
    output = run_workflow(write_toy(tmp_path, large, metric={"kind": "error_rate"}), INPUT)
    assert list(output.provenance.solver["details"]) == ["omitted"]
    assert "200023 bytes" in output.provenance.solver["details"]["omitted"]
    assert output.result.metrics.accuracy_pm is not None


@pytest.mark.parametrize(("sentence", "shown"), [("'x' * 600", "x" * 500), ("''", "Bell pair: -3")])
def test_a_summary_is_cut_and_an_empty_one_replaced(tmp_path, sentence, shown):
    summary = run(tmp_path, f"def summary(self, q, r): return {sentence}").result.summary
    assert summary.partition(";")[0] == shown


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ({}, {}, "Invalid input at <root>: 'weights' is a required property"),
        ({"weights": [1, "a"]}, {}, "Invalid input at weights.1: 'a' is not of type 'number'"),
        (INPUT, {"params": {"x": 1}}, "unknown parameters: ['x']"),
        (INPUT, {"target": "abacus"}, "abacus"),
    ],
)
def test_a_bad_request_fails_before_any_workflow_code_runs(tmp_path, data, options, message):
    with pytest.raises(WorkflowError) as caught:
        run_workflow(write_toy(tmp_path, "1 / 0"), data, **options)
    assert message in str(caught.value)


@pytest.mark.parametrize("error", ["ValueError", "KeyError", "TypeError", "IndexError"])
def test_ordinary_errors_in_the_constructor_blame_the_input(tmp_path, error):
    with pytest.raises(WorkflowError, match=r"^Could not set up the problem from this input: 42$"):
        run(tmp_path, f"def __init__(self, *_): raise {error}(42)")


@pytest.mark.parametrize("method", ["__init__", "quantum", "reference"])
@pytest.mark.parametrize("error", [WorkflowError, ZeroDivisionError])
def test_other_errors_reach_the_caller_unchanged(tmp_path, method, error):
    with pytest.raises(error, match=r"^as written$"):
        run(tmp_path, f"def {method}(self, *_): raise {error.__name__}('as written')")


@pytest.mark.parametrize(
    ("envelope", "ending"),
    [
        ({"max_qubits": 1, "max_variables": 9, "notes": "one each"}, r"1 \(one each\)"),
        ({"max_qubits": 9, "max_variables": 1}, "1"),
    ],
)
def test_the_size_must_fit_both_limits_of_the_envelope(tmp_path, envelope, ending):
    root = write_toy(tmp_path, envelope=envelope)
    message = f"^Problem has 2 variables; this workflow supports at most {ending}$"
    with pytest.raises(WorkflowError, match=message):
        run_workflow(root, INPUT)
    assert estimate_run(root, {"weights": [1]}).qubits == 1


@pytest.mark.parametrize(
    ("entrypoint", "cause"),
    [
        ("src.gone:Toy", "No module named"),
        ("src.workflow:Gone", "no name 'Gone'"),
        ("src.workflow:bell", "must be a subclass"),
    ],
)
def test_the_entrypoint_must_name_a_workflow_class(tmp_path, entrypoint, cause):
    with pytest.raises(WorkflowError, match=cause):
        run_workflow(write_toy(tmp_path, entrypoint=entrypoint), INPUT)


def test_workflows_that_share_module_names_do_not_mix(tmp_path):
    body = "def size(self):\n    import helper\n    return helper.SIZE + {}"
    roots = [write_toy(tmp_path / str(n), body.format(n)) for n in (1, 2)]
    for size, root in enumerate(roots):
        (root / "helper.py").write_text(f"SIZE = {size}")
    (roots[1] / "src/__init__.py").unlink()
    assert [estimate_run(root, INPUT).qubits for root in roots * 2] == [1, 3, 1, 3]
    assert sys.path[0] == str(roots[1])


def test_an_entrypoint_may_lie_directly_in_src(tmp_path):
    root = write_toy(tmp_path, entrypoint="base:Base")
    assert run_workflow(root, INPUT).result.objective == -3


def test_a_test_can_build_the_class_and_patch_it(tmp_path, monkeypatch):
    root = write_toy(tmp_path)
    workflow = _instantiate(load_workflow(root), {"weights": "ab"}, {})
    assert (workflow.size(), workflow.params) == (2, {})
    monkeypatch.setattr(type(workflow), "summary", lambda *_: "patched")
    assert run_workflow(root, INPUT).result.summary == "patched"


def test_events_mark_the_stages_and_carry_the_workflows_own(tmp_path):
    body = """
    def reference(self, ctx):
        import threading
        ctx.emit("stage", stage="mine")
        thread = threading.Thread(target=lambda: ctx.emit("train_step", step=3))
        thread.start()
        thread.join()
        return super().reference(ctx)
    """
    seen = []
    heard = run(tmp_path, body, on_event=seen.append)
    assert all(isinstance(event.pop("t"), float) for event in seen)
    assert seen == [
        {"type": "stage", "stage": "build"},
        {"type": "stage", "stage": "run", "device": "aer-cpu", "target": "sim-cpu"},
        {"type": "stage", "stage": "mine"},
        {"type": "train_step", "step": 3},
        {"type": "stage", "stage": "compare"},
    ]
    for sink in (None, lambda event: 1 / 0):
        output = run(tmp_path, body, on_event=sink)
        assert output.provenance.result_hash == heard.provenance.result_hash
    assert len(seen) == 5


def test_a_surrounding_capture_hears_a_run(tmp_path):
    seen = []
    with events.capture(seen.append):
        run(tmp_path)
    assert [event["stage"] for event in seen] == ["build", "run", "compare"]


def test_the_default_estimate_is_one_circuit_and_needs_no_real_target(tmp_path):
    estimate = estimate_run(write_toy(tmp_path), INPUT, target="ibm:x", params={"shots": 9})
    assert (estimate.qubits, estimate.circuits_on_target, estimate.shots_on_target) == (2, 1, 9)
    assert (estimate.by_default, len(estimate.notes), estimate.runtime_s) == (True, 1, None)
    assert estimate_run(write_toy(tmp_path, parameters=[]), INPUT).shots_on_target == 0


def test_a_workflows_estimate_gains_the_overhead_of_a_run(tmp_path):
    body = """
    def estimate(self, target):
        return Estimate(qubits=2, circuits_on_target=3, shots_on_target=4, runtime_s=1.26,
                        notes=[target], by_default=True)
    """
    assert estimate_run(write_toy(tmp_path, body), INPUT, target="fake:fez").model_dump() == {
        "qubits": 2,
        "circuits_on_target": 3,
        "shots_on_target": 4,
        "classical_cost_class": "low",
        "runtime_s": 21.3,
        "notes": ["fake:fez"],
        "by_default": False,
    }
