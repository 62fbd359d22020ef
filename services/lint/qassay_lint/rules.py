"""The lint rules for circuits, TRN001 to TRN007: when each applies, and what it says."""

from collections import Counter
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import NamedTuple

from qassay_engine.circuit import Circuit, Gate
from qassay_engine.lie import LieSummary
from qassay_engine.pauli import PauliSum
from qassay_engine.wording import REPAIR_ADVICE
from qassay_wire.premises import HOW_TO_NAME_THE_COST

_AXES = {"RX": "X", "RY": "Y", "RZ": "Z", "P": "Z"}
_FULL_FAMILIES = ("su", "so", "sp")
_FEWEST_QUBITS = 4
_LONGEST_QUOTE = 60


class CircuitFinding(NamedTuple):
    """A rule's message, with the gates that it is about, if any."""

    code: str
    message: str
    gates: tuple[Gate, ...] = ()


def global_cost(circuit: Circuit, observable: PauliSum) -> Iterator[CircuitFinding]:
    """Yields TRN001. Idle qubits count neither in a term nor in the width."""
    active = circuit.active_qubits()
    n = active.bit_count()
    weight = max(((pauli.support & active).bit_count() for pauli in observable), default=0)
    if n >= _FEWEST_QUBITS and weight >= max(3, (n + 1) // 2 + 1):
        yield CircuitFinding(
            "TRN001",
            f"A term of the observable acts on {weight} of the {n} qubits in use. The gradients "
            "of such a term can vanish exponentially with width, even in a shallow circuit. Try a "
            "cost with the same minimum whose terms act on one or two qubits each. "
            f"{REPAIR_ADVICE}",
        )


def algebra_size(
    circuit: Circuit, algebra: LieSummary, parameter_count: int
) -> Iterator[CircuitFinding]:
    """Yields TRN002, TRN003 and TRN006 for a complete algebra. A bound cannot give TRN002."""
    assert algebra.dimension is not None
    n = circuit.active_qubits().bit_count()
    size = f"dimension {_number(algebra.dimension)}"
    if algebra.name and len(algebra.name) <= _LONGEST_QUOTE:
        size += f" ({algebra.name})"
    if algebra.upper_bound_reason:
        size = f"dimension at most {_number(algebra.dimension)}"
    if is_exponential(circuit, algebra):
        if not algebra.upper_bound_reason:
            yield CircuitFinding(
                "TRN002",
                f"The dynamical Lie algebra has {size} on {n} qubits, so expect a barren plateau "
                "once the circuit is deep. A shallow one may still train. Try few layers with a "
                "local cost, small initial angles, or gates that keep the problem's symmetries. "
                f"{REPAIR_ADVICE}",
            )
    elif algebra.dimension <= 4 * n**2 and algebra.family not in _FULL_FAMILIES:
        yield CircuitFinding(
            "TRN003",
            f"The dynamical Lie algebra has {size} on {_counted(n, 'qubit')}. A cost whose "
            "observable lies in so small an algebra can be computed classically. Try a "
            "Lie-algebraic simulation as a baseline before claiming a quantum advantage.",
        )
    if parameter_count >= algebra.dimension:
        yield CircuitFinding(
            "TRN006",
            f"The circuit has {_counted(parameter_count, 'parameter')} and its dynamical Lie "
            f"algebra has {size}, which caps the directions that they can move the state in. That "
            "often helps an optimizer. If gates are costly, try fewer layers and compare.",
        )


def is_exponential(circuit: Circuit, algebra: LieSummary) -> bool:
    """Whether the algebra is su, so or sp on all the qubits, or has a simple ideal of that order.

    Such an ideal is past TRN003's 4n², and either within a factor of 32 of 4^n or past n^4.
    """
    n = circuit.active_qubits().bit_count()
    ideal = algebra.largest_ideal.dimension if algebra.largest_ideal else 0
    large = ideal > 4 * n**2 and ideal >= min(4**n // 32, n**4)
    return n >= _FEWEST_QUBITS and (large or algebra.family in _FULL_FAMILIES)


def dead_parameters(
    circuit: Circuit, live: set[int], observable_text: str, cost_is_assumed: bool
) -> Iterator[CircuitFinding]:
    """Yields TRN004 for each gate that has a parameter outside `live`."""
    cost = _shortened(observable_text.strip())
    if cost_is_assumed:
        verdict = f"does not move the assumed cost {cost}. {HOW_TO_NAME_THE_COST}"
    else:
        verdict = (
            f"cannot change the cost {cost}. Try removing the parameter or moving its gate. If "
            "you train another cost, set nuclei_observable to it."
        )
    for gate in circuit.gates:
        if dead := _parameters(circuit, gate) - live:
            yield CircuitFinding(
                "TRN004",
                f"{_names(circuit, dead)} in {gate.label} on {_qubits(gate)} {verdict}",
                (gate,),
            )


def redundant_rotations(circuit: Circuit, cost_is_assumed: bool) -> Iterator[CircuitFinding]:
    """Yields TRN005 for each pair of consecutive rotations about one axis."""
    uses = Counter(parameter for _, _, parameter in circuit.parameter_uses())
    latest: dict[int, Gate] = {}
    for gate in circuit.gates:
        axis = _AXES.get(gate.label)
        earlier = latest.get(gate.qubits[0]) if axis else None
        latest.update(dict.fromkeys(gate.all_qubits, gate))
        if earlier is None or _AXES.get(earlier.label) != axis:
            continue
        first, second = _parameters(circuit, earlier), _parameters(circuit, gate)
        if first and second and first != second:
            shared = any(uses[parameter] > 1 for parameter in first | second)
            keep_both = shared or cost_is_assumed
            advice = "one gate with that sum" if keep_both else "keeping only one of them"
            yield CircuitFinding(
                "TRN005",
                f"{earlier.label} with {_names(circuit, first)} is followed directly by "
                f"{gate.label} with {_names(circuit, second)} on {_qubits(gate)}, so only the sum "
                f"of their angles matters. Try {advice}, or another axis for the second.",
                (earlier, gate),
            )


def no_parameters() -> CircuitFinding:
    return CircuitFinding(
        "TRN007",
        "No gate has a free parameter, so nothing can train. Try symbols or trainable arguments "
        "as angles, and keep the circuit in a variable before binding them. In OpenQASM, use "
        "version 3 and `input float NAME;`.",
    )


def _parameters(circuit: Circuit, gate: Gate) -> set[int]:
    return {p for angle in gate.angles for p in circuit.expressions.parameters_of(angle)}


def _names(circuit: Circuit, parameters: Iterable[int]) -> str:
    return _shortened(", ".join(circuit.parameters[p] for p in sorted(parameters)))


def _qubits(gate: Gate) -> str:
    listed = _shortened(", ".join(map(str, gate.all_qubits)))
    return f"qubit {listed}" if len(gate.all_qubits) == 1 else f"qubits {listed}"


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}…"


def _number(count: int) -> str:
    return f"{count:,}" if count < 10**12 else f"about {Decimal(count):.2e}"
