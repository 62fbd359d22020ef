"""Lints a circuit in stages, so that there is a valid report whenever time runs out."""

from collections.abc import Iterable, Iterator
from itertools import islice

from qassay.v1 import lie_pb2
from qassay.v1 import lint_pb2 as pb
from qassay_engine.circuit import Circuit
from qassay_engine.lie import LieSummary, summarize_lie
from qassay_engine.lowering import LoweredCircuit, lower
from qassay_engine.observable import format_observable, parse_observable
from qassay_engine.statevector.limits import USUAL_QUBITS
from qassay_lint import rules
from qassay_lint.catalog import RULES
from qassay_lint.dead import live_parameters
from qassay_wire.observables import abbreviated
from qassay_wire.scalars import enum_value, safe_integer

MOST_FINDINGS_PER_RULE = 5000

_ALGEBRA_RULES = ("TRN002", "TRN003", "TRN006")
_VISITS_PER_SECOND = 50_000
# A large algebra of Pauli sums takes all the time that it is given, so a narrow circuit gives it
# little. Naming a wide circuit's algebra needs more, and stops as soon as it is done.
_ALGEBRA_SHARES = (0.08, 0.6)
_ALGEBRA_SHARE_PER_QUBIT = 0.006
# Few parameters often mean a symmetric ansatz, whose small algebra is worth waiting for.
_FEW_PARAMETERS = 64
_FEW_PARAMETERS_SHARE = 0.45
# In so short a time no larger algebra of sums is finished, so it is given up at that size.
_BRIEF_SECONDS = 0.03
_BRIEF_DIMENSION = 30
# Loading the simulators takes more than an editor's whole budget.
_SIMULATION_SECONDS = 5
_TRY_ANALYZE = "Try a larger budget, or `qassay analyze -a lie`."


def lint_reports(
    circuit: Circuit, observable_text: str, budget_seconds: float, cost_is_assumed: bool = False
) -> Iterator[pb.LintCircuitResponse]:
    """Yields the same report after each stage. The caller may stop at any of them.

    Without an observable, the rules that need one are left out.

    Raises:
        QassayError: `invalid_observable`, before the first report.
    """
    observable = parse_observable(observable_text, circuit.qubit_count) if observable_text else {}
    parameter_count = len({parameter for _, _, parameter in circuit.parameter_uses()})
    report = pb.LintCircuitResponse(
        summary=pb.LintSummary(
            qubit_count=circuit.qubit_count,
            parameter_count=parameter_count,
            observable=abbreviated(format_observable(observable)) if observable else "",
            first_gate_line=_first_line(gate.line for gate in circuit.gates),
        )
    )
    summary = report.summary
    _add(report, rules.global_cost(circuit, observable))
    if not parameter_count:
        _add(report, [rules.no_parameters()])
        summary.dead_search = pb.DEAD_SEARCH_COMPLETE
        yield report
        return
    active = circuit.active_qubits()
    if observable and not any(pauli.support & active for pauli in observable):
        summary.notes.append(
            "the observable acts on no qubit that a gate touches; for a transpiled circuit, "
            "use observable.apply_layout(circuit.layout)"
        )
    _add(report, rules.redundant_rotations(circuit, cost_is_assumed))
    summary.dead_search = pb.DEAD_SEARCH_SKIPPED
    summary.algebra.CopyFrom(_size(lie_pb2.LIE_STATUS_TRUNCATED, 0))
    _skip(summary, _ALGEBRA_RULES, f"The budget of {budget_seconds:g} s ran out. {_TRY_ANALYZE}")
    yield report

    lowered = lower(circuit)
    _add_algebra(report, circuit, _find_algebra(lowered, budget_seconds))
    yield report

    if not observable:
        return
    live = live_parameters(lowered, observable, int(_VISITS_PER_SECOND * budget_seconds))
    dead = rules.dead_parameters(circuit, live.parameters, observable_text, cost_is_assumed)
    all_listed = _add(report, dead)
    complete = live.certain and all_listed
    summary.dead_search = pb.DEAD_SEARCH_COMPLETE if complete else pb.DEAD_SEARCH_PARTIAL
    yield report

    if active.bit_count() > USUAL_QUBITS and budget_seconds >= _SIMULATION_SECONDS:
        from qassay_lint.simulation import simulation_note

        if note := simulation_note(lowered, observable):
            summary.notes.append(note)
            yield report


def _find_algebra(lowered: LoweredCircuit, budget_seconds: float) -> LieSummary:
    least, most = _ALGEBRA_SHARES
    if len(lowered.circuit.parameters) < _FEW_PARAMETERS:
        least = _FEW_PARAMETERS_SHARE
    width = lowered.circuit.active_qubits().bit_count()
    seconds = budget_seconds * min(max(least, _ALGEBRA_SHARE_PER_QUBIT * width), most)
    if seconds < _BRIEF_SECONDS:
        return summarize_lie(lowered, max_dimension=_BRIEF_DIMENSION, time_budget_s=seconds)
    return summarize_lie(lowered, time_budget_s=seconds)


def _add_algebra(report: pb.LintCircuitResponse, circuit: Circuit, algebra: LieSummary) -> None:
    summary = report.summary
    status = enum_value(lie_pb2.LieStatus, algebra.status)
    if algebra.status == "unsupported":
        summary.algebra.CopyFrom(pb.LintAlgebra(status=status))
        _skip(summary, _ALGEBRA_RULES, f"The Lie algebra is out of reach. {algebra.reason}")
        return
    summary.algebra.CopyFrom(_size(status, algebra.dimension_lower_bound))
    summary.algebra.MergeFrom(
        pb.LintAlgebra(name=algebra.name, upper_bound_reason=algebra.upper_bound_reason)
    )
    if algebra.status == "truncated":
        limit = "in the time allowed" if algebra.reason == "time_budget" else "at lint's size limit"
        _skip(summary, _ALGEBRA_RULES, f"The Lie algebra was not finished {limit}. {_TRY_ANALYZE}")
        return
    _add(report, rules.algebra_size(circuit, algebra, summary.parameter_count))
    if algebra.upper_bound_reason and rules.is_exponential(circuit, algebra):
        reason = "The Lie algebra may be exponentially large, but only an upper bound is known."
        _skip(summary, ["TRN002"], f"{reason} {algebra.upper_bound_reason}")
    else:
        summary.ClearField("skipped_rules")
        summary.ClearField("skipped_reason")


def _size(status: lie_pb2.LieStatus.ValueType, dimension: int) -> pb.LintAlgebra:
    return pb.LintAlgebra(
        status=status, dimension=safe_integer(dimension), dimension_decimal=str(dimension)
    )


def _skip(summary: pb.LintSummary, codes: Iterable[str], reason: str) -> None:
    summary.skipped_rules[:] = codes
    summary.skipped_reason = reason


def _add(report: pb.LintCircuitResponse, findings: Iterable[rules.CircuitFinding]) -> bool:
    """Adds findings in sorted order, and returns whether there was room for all."""
    pending = iter(findings)
    report.diagnostics.extend(map(_diagnostic, islice(pending, MOST_FINDINGS_PER_RULE)))
    report.diagnostics.sort(key=lambda found: (found.code, list(found.source_indices)))
    if left_out := next(pending, None):
        report.summary.notes.append(
            f"listed only the first {MOST_FINDINGS_PER_RULE:,} findings of {left_out.code}"
        )
    return left_out is None


def _diagnostic(finding: rules.CircuitFinding) -> pb.Diagnostic:
    rule = RULES[finding.code]
    citation = rule.citation
    return pb.Diagnostic(
        code=finding.code,
        severity=enum_value(pb.Severity, rule.severity),
        title=rule.title,
        message=finding.message,
        citation=pb.Citation(label=citation.label, url=citation.url) if citation else None,
        line=_first_line(gate.line for gate in finding.gates),
        source_indices=sorted({gate.source_index for gate in finding.gates}),
    )


def _first_line(lines: Iterable[int | None]) -> int | None:
    return next(filter(None, lines), None)
