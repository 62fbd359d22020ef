"""Each lint rule, on circuits that trip it and on near misses."""

import pytest
from qiskit.circuit import Parameter, ParameterVector, QuantumCircuit
from qiskit.circuit.library import efficient_su2, real_amplitudes

from qassay_frontends.qiskit.circuits import circuit_to_proto
from qassay_lint import report
from qassay_wire.circuits import circuit_from_proto
from qassay_wire.protocol import to_json

A, B, C = map(Parameter, "abc")


def stages(circuit, observable="preset:local_z", budget=20):
    read, _ = circuit_from_proto(circuit_to_proto(circuit))
    return [to_json(stage) for stage in report.lint_reports(read, observable, budget)]


def lint(*arguments):
    return stages(*arguments)[-1]


def found(result, code):
    return [row for row in result["diagnostics"] if row["code"] == code]


def build(width, *gates):
    circuit = QuantumCircuit(width)
    for name, *arguments in gates:
        getattr(circuit, name)(*arguments)
    return circuit


def ising(n, layers=1):
    """Its algebra is so(2n)."""
    t = iter(ParameterVector("t", 2 * n * layers))
    layer = [*(("rzz", q, q + 1) for q in range(n - 1)), *(("rx", q) for q in range(n))]
    return build(n, *((name, next(t), *qubits) for name, *qubits in layer * layers))


def on_a_device(circuit):
    return QuantumCircuit(127).compose(circuit, range(40, 40 + circuit.num_qubits))


@pytest.mark.parametrize(
    ("circuit", "observable", "trips"),
    [
        (ising(4), "Z0 + X0 Z1 Y2", True),
        (ising(4), "Z0 Z1 + Z2 Z3", False),
        (ising(3), "preset:global_z", False),
        (ising(7), "Z0 Z1 Z2 Z3 Z4", True),
        (ising(7), "Z0 Z1 Z2 Z3", False),
        (on_a_device(ising(4)), "Z40 Z41 Z42", True),
        (on_a_device(ising(4)), "Z0 Z1 Z2 Z40 Z41", False),
    ],
)
def test_trn001_needs_a_term_on_most_of_the_qubits_in_use(circuit, observable, trips):
    assert bool(found(lint(circuit, observable), "TRN001")) == trips


@pytest.mark.parametrize(
    ("circuit", "codes"),
    [
        (efficient_su2(4), {"TRN002"}),
        (real_amplitudes(5, reps=6), {"TRN002"}),
        (on_a_device(efficient_su2(4)), {"TRN002"}),
        (efficient_su2(30).tensor(ising(60)), {"TRN002"}),
        (efficient_su2(3), set()),
        (efficient_su2(1), {"TRN006"}),
        (ising(100), {"TRN003"}),
        (efficient_su2(4).tensor(ising(60)), {"TRN003"}),
        (ising(4, layers=3), {"TRN003"}),
        (ising(4, layers=4), {"TRN003", "TRN006"}),  # 28 parameters, and so(8) has dimension 28.
    ],
)
def test_the_algebra_decides_trn002_trn003_and_trn006(circuit, codes):
    result = lint(circuit, "Z0")
    assert {code for code in ("TRN002", "TRN003", "TRN006") if found(result, code)} == codes
    assert result["summary"]["skipped_rules"] == []


def test_a_dimension_past_2_to_the_53_is_given_as_text():
    result = lint(efficient_su2(100), "Z0")
    algebra = result["summary"]["dla"]
    assert (algebra["dimension"], algebra["dimension_decimal"]) == (None, str(4**100 - 1))
    assert "su(2^100)" in found(result, "TRN002")[0]["message"]


def test_an_upper_bound_is_never_reported_as_an_exponential_algebra():
    circuit = efficient_su2(5)
    result = lint(circuit.assign_parameters([A] * circuit.num_parameters), "Z0")
    assert not found(result, "TRN002")
    assert result["summary"]["skipped_rules"] == ["TRN002"]
    assert result["summary"]["dla"]["upper_bound_reason"]


def test_a_small_upper_bound_is_worded_as_one():
    [row] = found(lint(build(2, ("rx", A, 0), ("rz", A, 0), ("h", 1))), "TRN003")
    assert "at most 3" in row["message"]


def test_an_unfinished_algebra_skips_its_rules_and_no_others():
    result = lint(build(3, ("rz", A, 0), ("rx", B, 0), ("rx", B, 1), ("crx", C, 0, 2)), "Z2", 1e-12)
    assert result["summary"]["skipped_rules"] == ["TRN002", "TRN003", "TRN006"]
    assert result["summary"]["dla"]["status"] == "truncated"
    assert [row["code"] for row in result["diagnostics"]] == ["TRN004"]


@pytest.mark.parametrize(("budget", "dimension"), [(0.35, 30), (20, 40)])
def test_only_a_glance_gives_up_on_a_middling_algebra(monkeypatch, budget, dimension):
    """Exchanges on five spins give su(5) + su(4) + u(1)."""
    monkeypatch.setattr("qassay_engine.lie.budget.monotonic", lambda: 0.0)
    angles = enumerate(ParameterVector("t", 64))
    gates = [(g, t, k % 4, k % 4 + 1) for k, t in angles for g in ("rxx", "ryy", "rzz")]
    summary = lint(build(5, *gates), "Z0", budget)["summary"]
    assert summary["dla"]["dimension"] == dimension
    assert bool(summary["skipped_rules"]) == (dimension < 40)


def test_each_stage_admits_what_it_has_not_checked():
    summaries = [stage["summary"] for stage in stages(ising(4))]
    assert [(len(summary["skipped_rules"]), summary["trn004"]) for summary in summaries] == [
        (3, "skipped"),
        (0, "skipped"),
        (0, "complete"),
    ]


@pytest.mark.parametrize(
    ("gates", "dead"),
    [
        ([("rz", A, 0), ("ry", B, 0), ("rz", C, 0)], [[0], [2]]),
        ([("ry", A, 0), ("ry", B, 1)], [[1]]),
        ([("ry", A, 0), ("ry", B, 1), ("cx", 1, 0)], []),
        ([("ry", A, 0), ("rz", A, 0)], []),
        ([("rz", A, 0), ("ry", B, 0), ("rz", A, 0)], [[0], [2]]),
        ([("ry", A, 0), ("crx", B, 0, 1)], [[1]]),
    ],
)
def test_trn004_lists_each_gate_of_a_dead_parameter(gates, dead):
    assert [r["source_indices"] for r in found(lint(build(2, *gates), "Z0"), "TRN004")] == dead


def test_findings_past_the_limit_are_owned_up_to(monkeypatch):
    monkeypatch.setattr(report, "MOST_FINDINGS_PER_RULE", 1)
    result = lint(build(2, ("rz", A, 0), ("rz", B, 1)))
    assert (len(found(result, "TRN004")), result["summary"]["trn004"]) == (1, "partial")
    assert "TRN004" in result["summary"]["notes"][-1]


@pytest.mark.parametrize(
    ("gates", "pairs"),
    [
        ([("rx", A, 0), ("h", 1), ("rx", B, 0), ("rx", C, 0)], [[0, 2], [2, 3]]),
        ([("rz", A, 0), ("p", B, 0)], [[0, 1]]),
        ([("rx", A, 0), ("rx", 2 * A, 0)], []),
        ([("rx", A, 0), ("rx", 0.3, 0)], []),
        ([("rx", A, 0), ("ry", B, 0)], []),
        ([("rx", A, 0), ("rx", B, 1)], []),
        ([("rx", A, 0), ("cz", 1, 0), ("rx", B, 0)], []),
        ([("rx", A, 0), ("crx", B, 1, 0)], []),
    ],
)
def test_trn005_lists_neighbours_about_one_axis(gates, pairs):
    assert [row["source_indices"] for row in found(lint(build(2, *gates)), "TRN005")] == pairs


def test_trn007_counts_only_parameters_that_a_gate_uses():
    circuit = build(1, ("h", 0))
    circuit.global_phase = A
    result = lint(circuit)
    assert [row["code"] for row in result["diagnostics"]] == ["TRN007"]
    assert (result["summary"]["dla"], result["summary"]["n_parameters"]) == (None, 0)
    assert not found(lint(ising(2)), "TRN007")
