"""Says which lines of a program add parameters that can train."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from qassay_engine.circuit import Circuit

_DEAD_VARIANCE = 1e-8


def gradient_map(
    circuit: Circuit,
    lows: Sequence[float],
    highs: Sequence[float],
    *,
    method: str,
    objective: str,
    samples: int | None,
) -> dict[str, Any]:
    """Returns `metrics.gradient_map`, from the bounds on each parameter's gradient variance."""
    by_line: defaultdict[int, set[int]] = defaultdict(set)
    for _, gate, parameter in circuit.parameter_uses():
        if gate.line:
            by_line[gate.line].add(parameter)
    lines = [
        {
            "line": line,
            "parameters": len(parameters),
            "variance": fmean(lows[parameter] for parameter in parameters),
            "dead": all(highs[parameter] < _DEAD_VARIANCE for parameter in parameters),
        }
        for line, parameters in sorted(by_line.items())
    ]
    return {
        "method": method,
        "objective": objective,
        "samples": samples,
        "n_qubits": circuit.qubit_count,
        "lines": lines,
        "dead_fraction": fmean(line["dead"] for line in lines) if lines else 0.0,
    }
