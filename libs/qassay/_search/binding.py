"""Has a champion's angles bound, and compares Qiskit's check of the text with its record."""

from qassay._calls.circuits import bind_candidate
from qassay._calls.discovery import DiscoveryMethods
from qassay._search.outputs import signed
from qassay._search.records import SearchProblem
from qassay._search.result import BoundCircuit, Champion, layout_of
from qassay.files.saved import SearchFiles

_TOLERANCE = 1e-9


def bind_champion(
    client: DiscoveryMethods, problem: SearchProblem, champion: Champion, files: SearchFiles
) -> BoundCircuit:
    """Returns its circuit at the best angles of its confirmations."""
    quality = next(iter(champion.objectives))
    record = min(champion.confirmations, key=lambda found: found.objectives[quality].value)
    candidate, metrics = problem.candidate(champion.program, record.seed), record.metrics
    found = bind_candidate(client, candidate, metrics["best_theta"])
    # Tidying refits the angles, so the text may do better than the record, but never worse.
    if found.quantity == "energy":
        recorded = metrics["e_best"]
        agrees = found.value <= recorded + _TOLERANCE * max(abs(recorded), metrics["energy_scale"])
    else:
        recorded = metrics["fidelity"]
        agrees = found.value >= recorded - _TOLERANCE
    layout = layout_of(record)
    return BoundCircuit(
        python=_with_comments(found.python, "#", layout),
        openqasm=_with_comments(found.openqasm, "//", layout),
        python_path=files.bound_python,
        openqasm_path=files.bound_openqasm,
        gate_counts=dict(sorted(found.gate_counts.items())),
        simulator=found.simulator,
        quantity=found.quantity,
        value=found.value,
        recorded=recorded,
        agrees=agrees,
        device_qubits=metrics.get("device_qubits"),
    )


def _with_comments(text: str, comment: str, layout: str | None) -> str:
    return signed(f"{text}{comment} {layout}\n" if layout else text, comment)
