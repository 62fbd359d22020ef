"""Each gate and each `expect` key, tripped and not."""

import functools
import random

import numpy as np
import pytest
import yaml

from qsolve import CircuitStats, Estimate, estimate_run, run_workflow
from qsolve._validation.gates import run_gates
from qsolve.backends import AerBackend
from qsolve.benchmark import (
    Expect,
    Gate,
    check_estimate,
    check_quality,
    load_hardware_cases,
    run_benchmarks,
)
from support.toy_workflow import INPUT, METHODS, quantum_returning, write_toy

NOISY = {"target": "fake:fez", "expect": {"min_fidelity": 0.9}}


def report_on(tmp_path, body="", cases=None, **manifest):
    return run_benchmarks(write_toy(tmp_path, body, cases=cases, **manifest))


def gate(report, name):
    [found] = (gate for gate in report.gates if gate.name == name)
    return found


def without_noise(root, target="sim-cpu"):
    """Runs the gates with the ideal simulator standing in for every target."""
    run = functools.partial(run_workflow, root, backend=AerBackend())
    return run_gates(root, target, run=run, estimate=functools.partial(estimate_run, root))


def test_an_honest_workflow_passes_all_eight_gates_in_order(tmp_path):
    report = without_noise(write_toy(tmp_path, cases=[{"params": {"shots": 300}}, NOISY]))
    assert [gate.name for gate in report.gates if gate.passed] == [
        "manifest",
        "example_inputs",
        "benchmark_cases",
        "methods_declared",
        "fidelity_checked",
        "cases_pass",
        "reproducible",
        "estimate_honest",
    ]
    assert (report.workflow, report.version, report.target) == ("toy", "1.2.3", "sim-cpu")
    assert report.passed
    assert report.cases[1].target == "fake:fez"
    assert report.cases[0].model_dump(exclude={"exec_time_s"}) == {
        "name": "case-0",
        "passed": True,
        "target": "sim-cpu",
        "gap": 0,
        "abs_error": 0,
        "objective": -3,
        "baseline_objective": -3,
        "fidelity": pytest.approx(1, abs=0.02),
        "postselection": 1,
        "shots": 300,
        "error": None,
        "warnings": [],
    }


@pytest.mark.parametrize(
    "broken",
    [
        {"name": "Bad Name"},
        {"methods": METHODS[:1]},
        {"cases": [{"unknown": 1}]},
        {"cases": [{"expect": {"unknown": 1}}]},
    ],
)
def test_what_does_not_load_raises(tmp_path, broken):
    with pytest.raises(ValueError, match="validation error"):
        report_on(tmp_path, **broken)


def test_a_list_is_no_cases_file(tmp_path):
    root = write_toy(tmp_path)
    (root / "benchmarks/cases.yaml").write_text("- name: a")
    with pytest.raises(ValueError, match="must be a mapping"):
        run_benchmarks(root)


@pytest.mark.parametrize(
    ("examples", "cause"),
    [
        ([], "inputs.examples"),
        (["examples/two.json", "schemas/output.json"], "schemas/output.json: Invalid input"),
        (["gone.json"], "not a file"),
        (["../toy/examples/two.json"], "leaves the workflow folder"),
    ],
)
def test_example_inputs_fails(tmp_path, examples, cause):
    report = report_on(tmp_path, inputs={"schema": "schemas/input.json", "examples": examples})
    assert not gate(report, "example_inputs").passed
    assert cause in gate(report, "example_inputs").detail


def test_without_cases_their_gates_fail_and_the_last_two_are_absent(tmp_path):
    root = write_toy(tmp_path)
    (root / "benchmarks/cases.yaml").unlink()
    report = run_benchmarks(root)
    assert [gate.passed for gate in report.gates] == [True, True, False, True, False, False]
    assert not report.passed


@pytest.mark.parametrize(
    ("case", "target", "passed"),
    [
        (NOISY | {"target": "ibm:ibm_fez"}, "sim-cpu", True),
        (NOISY | {"target": None}, "fake:fez", True),
        (NOISY | {"target": None}, "sim-cpu", False),
        (NOISY | {"target": "sim-cpu"}, "fake:fez", False),
        (NOISY | {"expect": {}}, "sim-cpu", False),
    ],
)
def test_fidelity_checked_needs_a_bound_on_a_noisy_target(tmp_path, case, target, passed):
    report = without_noise(write_toy(tmp_path, cases=[case]), target)
    assert gate(report, "fidelity_checked").passed == report.passed == passed


def test_a_case_that_raises_fails_alone(tmp_path):
    cases = [
        {"input_file": None},
        {"input_file": "../outside.json"},
        {"params": {"x": 1}},
        {"input": {"weights": [-5, -5]}, "input_file": "gone.json"},
    ]
    report = report_on(tmp_path, cases=cases)
    assert report.cases[0].error == "ValueError: case 'case-0' needs input or input_file"
    assert "leaves the workflow folder" in report.cases[1].error
    assert report.cases[2].error == "WorkflowError: unknown parameters: ['x']"
    assert (report.cases[3].passed, report.cases[3].objective) == (True, -10)
    assert not gate(report, "cases_pass").passed
    assert "case-3" in gate(report, "reproducible").detail


def test_a_workflow_that_exits_does_not_end_the_gates(tmp_path):
    report = report_on(tmp_path, "def quantum(self, ctx): sys.exit(0)")
    assert report.cases[0].error == "SystemExit: 0"
    assert report.gates[-1] == Gate("cases_pass", False, "0/1 passed")


def test_each_case_runs_once_and_the_first_again_with_an_estimate(tmp_path):
    root, calls = write_toy(tmp_path, cases=[{"seed": 4, "params": {"shots": 9}}, {}]), []

    def logged(function):
        return lambda data, **options: calls.append(options) or function(root, data, **options)

    run_gates(root, "sim-cpu", run=logged(run_workflow), estimate=logged(estimate_run))
    first = {"target": "sim-cpu", "params": {"shots": 9}}
    other = {"target": "sim-cpu", "params": {}, "seed": 0}
    assert calls == [first | {"seed": 4}, other, first | {"seed": 4}, first]


def test_hardware_cases_are_loaded_but_never_run(tmp_path):
    root = write_toy(tmp_path)
    assert load_hardware_cases(root) == []
    listed = {"hardware_cases": [{"name": "real", "target": "ibm:x", "input": INPUT}], "notes": 1}
    (root / "benchmarks/cases.yaml").write_text(yaml.dump(listed))
    [case] = load_hardware_cases(root)
    assert (case.name, case.seed, case.params, case.expect) == ("real", 0, {}, Expect(max_gap=0))
    assert run_benchmarks(root).cases == []


@pytest.mark.parametrize(
    ("body", "error"),
    [
        (quantum_returning("Outcome([1, 1], -8)"), "method bell claimed -8, its solution gives -3"),
        (
            "def quantum(self, ctx): return Outcome([1, 1], -3)",
            "quantum method bell sent no circuit to the backend",
        ),
        ("def classical_all_zero(self, ctx): self.sample(ctx)", "method all-zero failed: Quantum"),
        ("def classical_all_zero(self, ctx): return Outcome([2], 1)", "method all-zero claimed 1,"),
        ("def classical_all_zero(self, ctx): raise MethodUnavailable('too big')", None),
    ],
    ids=["false objective", "no circuit", "classical sends", "invalid solution", "unavailable"],
)
def test_every_case_requires_honest_methods(tmp_path, body, error):
    [case] = report_on(tmp_path, body).cases
    assert case.passed == (error is None)
    assert case.passed or case.error.startswith(error)


# It reports one outcome of a Bell pair, whose fidelity is 1/2, and is 0.3 (10%) from the optimum.
HALF = """
def quantum(self, ctx):
    self.sample(ctx)
    ctx.report_mitigation([0], {"11": 1}, kept=0.5)
    return Outcome(None, -2.7)
"""


@pytest.mark.parametrize(
    ("key", "met", "missed"),
    [
        ("max_gap", 0.1, 0.0999),
        ("max_abs_error", 0.3001, 0.2999),
        ("min_fidelity", 0.499, 0.501),
        ("min_postselection", 0.5, 0.501),
        ("max_two_qubit_gates", 1, 0),
    ],
)
def test_each_expect_key_passes_and_fails(tmp_path, key, met, missed):
    cases = [{"expect": {"max_gap": 1, key: bound}} for bound in (met, missed)]
    good, bad = report_on(tmp_path, HALF, cases).cases
    assert (good.passed, good.error, bad.passed) == (True, None, False)
    assert key in bad.error
    assert key in check_quality(
        Expect(**{key: missed}), run_workflow(tmp_path / "toy", INPUT).result
    )


def test_the_default_gap_is_zero_unless_an_absolute_error_replaces_it(tmp_path):
    worse = report_on(tmp_path / "a", HALF, [{}, {"expect": {"max_abs_error": 1}}])
    assert [case.passed for case in worse.cases] == [False, True]
    assert worse.cases[0].error.startswith("gap 0.1 is above max_gap 0")
    body = quantum_returning("Outcome(None, -5)")
    better = report_on(tmp_path / "b", body, [{}, {"expect": {"max_abs_error": 1}}])
    assert [case.passed for case in better.cases] == [True, False]


def test_bounds_on_mitigation_need_enough_scored_shots(tmp_path):
    result = run_workflow(write_toy(tmp_path), INPUT).result
    fidelity, kept = Expect(min_fidelity=0), Expect(min_postselection=0)
    result.quality.mitigation.coverage = 0.9
    assert check_quality(fidelity, result) == ""
    result.quality.mitigation.coverage = 0.89
    assert "89.0% of the shots" in check_quality(fidelity, result)
    assert check_quality(kept, result) == ""
    result.quality.mitigation = None
    assert "no mitigation numbers" in check_quality(fidelity, result)
    assert "no mitigation numbers" in check_quality(kept, result)
    assert check_quality(Expect(), result) == ""
    result.metrics = None
    assert "no headline metric" in check_quality(Expect(), result)


@pytest.mark.parametrize(
    ("value", "passed"),
    [
        ("np.random.default_rng(ctx.seed).random()", True),
        ("np.random.seed(ctx.seed) or np.random.random()", True),
        ("1e6 + 1e-3 * random.random()", True),
        ("np.random.default_rng().random()", False),
        ("(np.random.random(), np.random.seed(0))[0]", False),
        ("(random.random(), random.seed(0))[0]", False),
        ("CACHE.append(random.random()) or CACHE[0]", False),
    ],
)
def test_reproducible_catches_an_unseeded_generator(tmp_path, value, passed):
    root = write_toy(tmp_path, quantum_returning(f"Outcome(None, {value})"))
    run_workflow(root, INPUT)  # Leaves behind whatever could make later runs agree.
    found = gate(run_benchmarks(root), "reproducible")
    assert found.passed == passed
    assert passed or "differ at result.objective: " in found.detail


def test_the_callers_generators_and_modules_survive_the_gates(tmp_path):
    root = write_toy(tmp_path, "def summary(self, q, r): return str(CACHE.append(0) or len(CACHE))")
    assert run_workflow(root, INPUT).result.summary == "1"
    python_state, numpy_state = random.getstate(), np.random.get_state()
    assert gate(run_benchmarks(root), "reproducible").passed
    assert random.getstate() == python_state
    np.testing.assert_equal(np.random.get_state(), numpy_state)
    assert run_workflow(root, INPUT).result.summary == "2"


def test_a_second_run_that_fails_is_not_reproducible(tmp_path):
    body = "def summary(self, q, r): os.mkdir(self.input['marker'])"
    report = report_on(tmp_path, body, [{"input": INPUT | {"marker": str(tmp_path / "once")}}])
    assert not gate(report, "reproducible").passed
    assert "FileExistsError" in gate(report, "reproducible").detail


@pytest.mark.parametrize(
    ("estimate", "passed", "detail"),
    [
        ("None", True, "no estimate() given: "),
        ("Estimate(qubits=2, circuits_on_target=1, shots_on_target=200)", True, "estimate within"),
        ("Estimate(qubits=2, circuits_on_target=1, shots_on_target=9)", False, "estimated 9 shots"),
        ("1 / 0", False, "estimate() failed: ZeroDivisionError"),
    ],
)
def test_estimate_honest(tmp_path, estimate, passed, detail):
    report = report_on(tmp_path, f"def estimate(self, target): return {estimate}")
    assert gate(report, "estimate_honest").passed == passed
    assert gate(report, "estimate_honest").detail.startswith(detail)


@pytest.mark.parametrize(
    ("circuits", "shots", "verdict"),
    [
        (5, 200, (True, "estimate within 2x of what was sent")),
        (20, 50, (True, "estimate within 2x of what was sent")),
        (4, 100, (False, "estimated 4 circuits, the run sent 10")),
        (21, 100, (False, "estimated 21 circuits, the run sent 10")),
        (10, 0, (False, "estimated 0 shots, the run sent 100")),
        (10, 201, (False, "estimated 201 shots, the run sent 100")),
    ],
)
def test_an_estimate_may_be_off_by_a_factor_of_two(circuits, shots, verdict):
    estimate = Estimate(qubits=1, circuits_on_target=circuits, shots_on_target=shots)
    sent = CircuitStats(qubits=1, depth=1, two_qubit_gates=0, circuits=10, shots=100)
    assert check_estimate(estimate, sent) == verdict
    assert check_estimate(estimate, None) == (True, "no circuits were sent")


@pytest.mark.parametrize(("seed", "count"), [(1, 1), (2, 0)])
def test_cases_whose_circuits_share_seeds_get_a_warning(tmp_path, seed, count):
    body = quantum_returning("self.sample(ctx) and Outcome([1, 1], -3)")
    assert len(report_on(tmp_path, body, [{"seed": 0}, {"seed": seed}]).warnings) == count


def test_a_runs_warnings_reach_its_case_without_failing_it(tmp_path):
    [case] = report_on(tmp_path, targets={"simulators": ["gpu"]}).cases
    assert case.passed
    assert "targets.simulators" in case.warnings[0]
