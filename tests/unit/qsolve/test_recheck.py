"""What a run does about methods that fail, err or lie, with one instance and with two."""

import json

import pytest

from qsolve import QuantumNotAllowed, WorkflowError, run_workflow
from qsolve._errors import ResultRefused
from qsolve._run.driver import drive_run, open_target
from qsolve._run.instance import LocalInstance
from qsolve._run.request import prepare
from support.toy_workflow import INPUT, METHODS, quantum_returning, write_toy


def run(tmp_path, body, data=INPUT, **manifest):
    return run_workflow(write_toy(tmp_path, body, **manifest), data)


def classical(tmp_path, statement, more=""):
    body = f"def classical_all_zero(self, ctx): {statement}\n{more}"
    return run(tmp_path, body).result.methods[2]


@pytest.mark.parametrize(("offset", "flagged"), [(2.9e-6, False), (3.1e-6, True), (-50, True)])
def test_the_recomputed_value_replaces_a_claim(tmp_path, offset, flagged):
    output = run(tmp_path, quantum_returning(f"Outcome([1, 1], -3 + {offset})"))
    method = output.result.methods[0]
    assert (output.result.objective, method.value, method.verified) == (-3, -3, "recomputed")
    assert method.claimed == (-3 + offset if flagged else None)
    assert output.result.metrics.accuracy == 1
    assert bool(output.warnings) == flagged


@pytest.mark.parametrize(("claim", "claimed"), [(9e-7, None), (2e-6, 2e-6)])
def test_near_zero_the_tolerance_is_absolute(tmp_path, claim, claimed):
    assert classical(tmp_path, f"return Outcome([0, 0], {claim})").claimed == claimed


def test_a_value_without_a_solution_is_taken_as_reported(tmp_path):
    result = run(tmp_path, quantum_returning("Outcome(None, -2.5, stderr=0.25)")).result
    method = result.methods[0]
    assert (method.value, method.stderr, method.verified) == (-2.5, 0.25, "reported")
    assert (result.uncertainty.kind, result.uncertainty.stderr) == ("sampling", 0.25)
    assert result.metrics.matches


@pytest.mark.parametrize(
    ("statement", "reason", "claimed"),
    [
        ("raise MethodUnavailable('too big')", "too big", None),
        ("raise MethodUnavailable()", "not available for this input", None),
        ("raise WorkflowError('oops')", "failed: WorkflowError: oops", None),
        ("return 1 / 0", "failed: ZeroDivisionError: division by zero", None),
        ("return 3", "failed: WorkflowError: method 'all-zero' must return an Outcome", None),
        ("ctx.backend.run(bell())", "failed: QuantumNotAllowed", None),
        ("return Outcome([0, 0], np.nan)", "its objective is not a finite number", None),
        ("return Outcome([0, 0], 0, stderr=-1)", "its stderr", None),
        ("return Outcome([0, 0], 0, stderr=np.inf)", "its stderr", None),
        ("return Outcome([2, 0], -7)", "its solution is invalid: bits are 0 or 1", -7),
    ],
)
def test_a_classical_method_that_fails_is_only_unavailable(tmp_path, statement, reason, claimed):
    method = classical(tmp_path, statement)
    assert method.unavailable.startswith(reason)
    assert (method.value, method.vs_reference, method.claimed) == (None, None, claimed)


def test_a_solution_with_no_finite_value_is_unavailable_and_flagged(tmp_path):
    evaluate = "def evaluate(self, x): return super().evaluate(x) if x else np.inf"
    method = classical(tmp_path, "return Outcome([], -7)", evaluate)
    assert (method.value, method.claimed) == (None, -7)
    assert "not a finite number" in method.unavailable


def test_any_other_error_in_evaluate_fails_the_run(tmp_path):
    with pytest.raises(TypeError, match="not iterable"):
        classical(tmp_path, "return Outcome(5, 0)")


def test_a_declared_method_must_exist(tmp_path):
    methods = [*METHODS, {"id": "no-such", "role": "classical", "title": "Absent"}]
    with pytest.raises(WorkflowError) as caught:
        run(tmp_path, "", methods=methods)
    assert str(caught.value) == (
        "method 'no-such' is declared in the manifest but the workflow has no "
        "`classical_no_such` method"
    )


@pytest.mark.parametrize("role", ["quantum", "reference"])
def test_both_compared_methods_must_give_a_value(tmp_path, role):
    message = r"^the quantum method or the reference produced no result .*too big"
    with pytest.raises(WorkflowError, match=message):
        run(tmp_path, f"def {role}(self, ctx): raise MethodUnavailable('too big')")


@pytest.mark.parametrize(
    "call",
    [
        "backend.run(bell())",
        "sampler.run([bell()])",
        "estimator.run([(QuantumCircuit(1), 'Z')])",
    ],
)
def test_the_reference_may_not_send_circuits(tmp_path, call):
    with pytest.raises(QuantumNotAllowed):
        run(tmp_path, f"def reference(self, ctx): ctx.{call}")


def test_a_kept_context_is_closed_after_the_quantum_method(tmp_path):
    body = quantum_returning("Outcome(None, 0, details={'ctx': ctx})")
    with pytest.raises(QuantumNotAllowed):
        run(tmp_path, body + "def summary(self, q, r): self.sample(q.details['ctx'])")


@pytest.mark.parametrize(
    ("bad", "other", "quantum"),
    [
        ("1 / 0", "answer() failed: ", "answer() failed on the quantum result: "),
        ("{}", "its answer breaks the output schema: ", "Workflow produced an invalid answer: "),
    ],
)
def test_a_bad_answer_costs_what_its_method_is_worth(tmp_path, bad, other, quantum):
    def failing_on(bits):
        body = f"def answer(self, o): return {bad} if o.solution == {bits} else super().answer(o)"
        return run(tmp_path / str(bits), body, {"weights": [1, -4]})

    method = failing_on([0, 0]).result.methods[2]
    assert method.unavailable.startswith(other)
    assert (method.value, method.answer) == (None, None)
    with pytest.raises(WorkflowError, match="reference produced no result"):
        failing_on([0, 1])
    with pytest.raises(WorkflowError) as caught:
        failing_on([1, 1])
    assert str(caught.value).startswith(quantum)


def test_samples_are_filtered_rescaled_and_scored(tmp_path):
    samples = """[
        {"solution": [0, 0], "p": 1}, {"solution": [1, 1], "p": 8, "label": "both"},
        {"solution": [2] * 40, "p": 5}, {"solution": 7, "p": 2}, {"solution": [1, 0], "p": 4},
        {"solution": [0, 1], "p": 0}, {"p": 9}, {"solution": [1, 1]}, "text",
        {"solution": [1, 1], "p": -1}, {"solution": [1, 1], "p": np.nan}]"""
    output = run(tmp_path, quantum_returning(f"Outcome([1, 1], -3, samples={samples})"))
    method = output.result.methods[0]
    assert (method.valid_fraction, method.p_reference) == (13 / 20, 8 / 20)
    assert method.top_outcomes == [
        {"outcome": "both", "p": 8 / 20},
        {"outcome": "[" + "2, " * 19 + "2,", "p": 5 / 20},
        {"outcome": "[1, 0]", "p": 4 / 20},
        {"outcome": "7", "p": 2 / 20},
        {"outcome": "[0, 0]", "p": 1 / 20},
    ]
    assert output.result.methods[1].p_reference is None


def test_the_workflow_gets_back_the_very_objects_it_returned(tmp_path):
    body = """
    def quantum(self, ctx):
        self.mine = Outcome((1, np.int64(1)), -3.0000001)
        return self.mine

    def summary(self, quantum, reference):
        return f"{quantum is self.mine} {quantum.objective} {reference.solution}"

    def answer(self, outcome):
        return {"bits": outcome.solution, "type": type(outcome.solution).__name__}
    """
    result = run(tmp_path, body).result
    assert result.summary == "True -3.0000001 [1, 1]"
    assert result.answer == {"bits": [1, 1], "type": "tuple"}


@pytest.mark.parametrize(
    ("body", "data", "manifest", "warning"),
    [
        (
            quantum_returning("Outcome([1, 1], -3, samples=[{'solution': [1, 1], 'p': 0.2}])"),
            INPUT,
            {},
            "p_reference is 1 where they show only 0.2",
        ),
        (quantum_returning("Outcome(None, 1e-3)"), {"weights": [1, 1]}, {}, "reference value is 0"),
        ("def quantum(self, ctx): return Outcome(None, 1)", INPUT, {}, "sent no circuit"),
        ("def estimate(self, target): 1 / 0", INPUT, {}, "estimate() failed"),
        ("", INPUT, {"targets": {"simulators": ["gpu"]}}, "Add cpu to targets.simulators"),
        ("", INPUT, {"metric": {"kind": "error_rate"}}, "n_test"),
        (quantum_returning("Outcome(range(2), -2)"), INPUT, {}, "range is not JSON-compatible"),
    ],
    ids=["truncated", "zero", "no circuit", "estimate", "target", "n_test", "foreign solution"],
)
def test_a_misleading_figure_gets_a_warning(tmp_path, body, data, manifest, warning):
    [given] = run(tmp_path, body, data, **manifest).warnings
    assert warning in given


class Remote:
    """Reaches an instance only through JSON, as a proxy does, and may alter its replies."""

    def __init__(self, instance, **forgeries):
        self._instance, self._forgeries = instance, forgeries

    def __getattr__(self, name):
        def call(*args):
            reply = getattr(self._instance, name)(*json.loads(json.dumps(args)))
            return json.loads(json.dumps(self._forgeries.get(name, lambda same: same)(reply)))

        return call


def run_twice(root, **forgeries):
    job = prepare(root, INPUT)
    backend, executor = open_target(job)
    first = Remote(LocalInstance(job.loaded, executor), **forgeries)
    return drive_run(job, backend, executor, first, second=Remote(LocalInstance(job.loaded)))


def test_a_second_instance_changes_nothing_for_an_honest_workflow(tmp_path):
    body = """
    def classical_all_zero(self, ctx):
        solution = {(0, 1): np.array([[1, 0]], dtype="u1"), 2: frozenset([1j])}
        return Outcome(solution, 4, samples=[{"solution": [2], "p": 1}])

    def evaluate(self, x):
        if isinstance(x, dict):
            return x[0, 1].shape[1] + x[0, 1].itemsize + (x[2] == {1j})
        return super().evaluate(x)
    """
    root = write_toy(tmp_path, body)
    output = run_twice(root)
    assert output.result.methods[2].value == 4
    assert output.provenance.result_hash == run_workflow(root, INPUT).provenance.result_hash


@pytest.mark.parametrize(
    ("outcome", "refusal"),
    [
        ("Outcome([0, 1], -9)", "bell's solution gave -9 during the run, but -2"),
        ("Outcome([1, 1], -3, samples=[{'solution': [0, 1], 'p': 1}])", "bell's sample 0 gave -9"),
        ("Outcome([2, 1], -9)", "but no value"),
        ("Outcome(range(2), -2)", "range is not JSON-compatible"),
    ],
)
def test_a_value_that_a_fresh_instance_does_not_give_is_refused(tmp_path, outcome, refusal):
    body = f"""
    def quantum(self, ctx):
        self.evaluate = lambda x: -9 if x in ([0, 1], [2, 1]) else Base.evaluate(self, x)
        return {outcome}
    """
    with pytest.raises(ResultRefused, match=refusal):
        run_twice(write_toy(tmp_path, body))


@pytest.mark.parametrize(
    "forgeries",
    [
        {"build": lambda size: None},
        {"run": lambda reply: reply | {"dispatches": 5}},
        {"run": lambda reply: reply | {"objective": float("nan")}},
        {"run": lambda reply: reply | {"stderr": -1}},
        {"recheck": lambda values: []},
        {"recheck": lambda values: [{"value": -99} for _ in values]},
        {"answer": lambda reply: None},
        {"summary": lambda text: ["text"]},
        {"estimate": lambda reply: {"qubits": 1}},
    ],
    ids=lambda forgeries: next(iter(forgeries)),
)
def test_a_forged_reply_is_refused(tmp_path, forgeries):
    with pytest.raises(ResultRefused):
        run_twice(write_toy(tmp_path), **forgeries)
