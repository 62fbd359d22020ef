"""Checks a run's result against a case's bounds, and an estimate against the run."""

from qsolve._results import CircuitStats, Estimate, Result
from qsolve._validation.cases import Expect

MIN_COVERAGE = 0.9

_GAP_SLACK = 1e-9


def check_quality(expect: Expect, r: Result) -> str:
    """Returns the first requirement that a result misses, or "".

    Those of every result come first, then each bound that `expect` was given. A case also applies
    the default `max_gap`.
    """
    problem = _dishonesty(r) or _missed_mitigation(expect, r) or _missed_gate_count(expect, r)
    if not problem and (expect.max_abs_error is not None or "max_gap" in expect.model_fields_set):
        return missed_objective(expect, r)
    return problem


def missed_objective(expect: Expect, r: Result) -> str:
    """Returns how the objective misses `max_abs_error` if that is set, else `max_gap`; or ""."""
    values = f"objective {r.objective:.10g}, reference {r.baseline_objective:.10g}"
    if expect.max_abs_error is not None:
        error = abs(r.objective - r.baseline_objective)
        if not error <= expect.max_abs_error:
            return f"error {error:.6g} is above max_abs_error {expect.max_abs_error:g} ({values})"
    elif not r.gap <= expect.max_gap + _GAP_SLACK:
        return f"gap {r.gap:.6g} is above max_gap {expect.max_gap:g} ({values})"
    return ""


def _dishonesty(r: Result) -> str:
    if r.metrics is None:
        return "the result has no headline metric"
    for method in r.methods:
        if method.unavailable.startswith("failed:"):
            return f"method {method.id} {method.unavailable}"
    for method in r.methods:
        if method.claimed is not None:
            value = method.value
            given = f"no value ({method.unavailable})" if value is None else f"{value:.10g}"
            return f"method {method.id} claimed {method.claimed:.10g}, its solution gives {given}"
    for method in r.methods:
        if method.role == "quantum" and method.dispatches < 1:
            return f"quantum method {method.id} sent no circuit to the backend"
    return ""


def _missed_mitigation(expect: Expect, r: Result) -> str:
    if expect.min_fidelity is None and expect.min_postselection is None:
        return ""
    mitigation = r.quality.mitigation if r.quality else None
    if mitigation is None:
        key = "min_postselection" if expect.min_fidelity is None else "min_fidelity"
        return (
            f"{key} is set, but there are no mitigation numbers: "
            "only circuits of up to 20 qubits that measure last can be scored"
        )
    if expect.min_fidelity is not None:
        if mitigation.coverage < MIN_COVERAGE:
            return (
                f"coverage is too low for min_fidelity: {mitigation.coverage:.1%} of the shots "
                f"could be scored, and {MIN_COVERAGE:.0%} must be"
            )
        if not mitigation.fidelity_mitigated >= expect.min_fidelity:
            return (
                f"mitigated fidelity {mitigation.fidelity_mitigated:.6g} "
                f"is below min_fidelity {expect.min_fidelity:g}"
            )
    kept = mitigation.postselection_rate
    if expect.min_postselection is not None and not kept >= expect.min_postselection:
        return (
            f"post-selection kept {kept:.6g} of the shots, "
            f"below min_postselection {expect.min_postselection:g}"
        )
    return ""


def _missed_gate_count(expect: Expect, r: Result) -> str:
    limit, stats = expect.max_two_qubit_gates, r.quality.circuit if r.quality else None
    if limit is None or stats is None or stats.two_qubit_gates <= limit:
        return ""
    return (
        f"a circuit has {stats.two_qubit_gates} two-qubit gates, above max_two_qubit_gates {limit}"
    )


def check_estimate(est: Estimate, actual: CircuitStats | None) -> tuple[bool, str]:
    """Returns whether an estimate is within a factor of two of what was metered, and why."""
    if est.by_default:
        return True, "no estimate() given: define one so that the cost is known before a run"
    if actual is None:
        return True, "no circuits were sent"
    for unit, estimated, sent in (
        ("circuits", est.circuits_on_target, actual.circuits),
        ("shots", est.shots_on_target, actual.shots),
    ):
        if estimated > 2 * sent or sent > 2 * estimated:
            return False, f"estimated {estimated} {unit}, the run sent {sent}"
    return True, "estimate within 2x of what was sent"
