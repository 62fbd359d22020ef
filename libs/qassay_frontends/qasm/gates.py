"""The gates that OpenQASM programs need not define, and powers of any gate."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from qassay_engine.angles import Angle
from qassay_engine.gates import STANDARD_GATES
from qassay_frontends.pauli_sums import PAULI_MATRICES
from qassay_frontends.refusals import check_matrix_width, fault, refuse
from qassay_frontends.steps import GateStep, controlled, eigenphases, phase, powered
from qassay_frontends.symbols import Symbol
from qassay_wire.limits import MAX_MATRIX_QUBITS

_ALIASES = {
    **{"U": "u", "CX": "cx", "gphase": "global_phase", "phase": "p", "cphase": "cp"},
    **{"u0": "id", "delay": "id"},
    **{"rc3x": "rcccx", "c3sqrtx": "c3sx", "c3x": "x", "c4x": "x"},
    # Amazon Braket's names.
    **{"i": "id", "cnot": "cx", "ccnot": "ccx", "si": "sdg", "ti": "tdg", "v": "sx", "vi": "sxdg"},
    **{"xx": "rxx", "yy": "ryy", "zz": "rzz", "phaseshift": "p", "cphaseshift": "cp"},
    **{"cv": "csx", "prx": "r"},
}
_CONTROL_COUNTS = {"c3x": 3, "c4x": 4}
_STANDARD_PHASES: dict[str, Callable[..., Any]] = {
    "U": lambda theta, _phi, _lambda: theta / 2,
    "u2": lambda phi, lambda_: (phi + lambda_) / -2,
    "u3": lambda _theta, phi, lambda_: (phi + lambda_) / -2,
}


class BuiltinGate(NamedTuple):
    """A gate that needs no definition.

    Attributes:
        steps: Takes its angles and then its qubits.
        standard_phase: Takes its angles, and returns the phase by which the gate of OpenQASM 3
            differs from those steps. None if it does not differ.
    """

    angle_count: int
    qubit_count: int
    steps: Callable[..., list[GateStep]]
    weight: int = 0
    standard_phase: Callable[..., Any] | None = None


def _standard(alias: str, name: str) -> BuiltinGate:
    gate, control_count = STANDARD_GATES[name], _CONTROL_COUNTS.get(alias, 0)
    angle_count = gate.angle_count + (alias in ("u0", "delay"))

    def steps(*arguments: Any) -> list[GateStep]:
        qubits = arguments[angle_count:]
        controls = tuple((qubit, True) for qubit in qubits[:control_count]) if control_count else ()
        return [
            GateStep("gate", name, qubits[control_count:], arguments[: gate.angle_count], controls)
        ]

    qubit_count = gate.qubit_count + control_count
    return BuiltinGate(angle_count, qubit_count, steps, standard_phase=_STANDARD_PHASES.get(alias))


def _gate(name: str, qubits: Sequence[int], *angles: Any) -> GateStep:
    return GateStep("gate", name, tuple(qubits), angles)


def _phase_at(first: bool, second: bool) -> BuiltinGate:
    return BuiltinGate(1, 2, lambda phi, a, b: controlled([phase(phi)], [(a, first), (b, second)]))


def _molmer_sorensen(axis_a: Any, axis_b: Any, angle: Any, a: int, b: int) -> list[GateStep]:
    turns = [_gate("rz", [a], axis_a), _gate("rz", [b], axis_b)]
    return [*powered(turns, -1), _gate("rxx", [a, b], angle), *turns]


def _phased_swap(angle: Any, a: int, b: int) -> list[GateStep]:
    return [_gate("swap", [a, b]), _gate("rzz", [a, b], angle), phase(angle / 2)]


BUILTINS = {
    **{name: _standard(name, name) for name in STANDARD_GATES},
    **{alias: _standard(alias, name) for alias, name in _ALIASES.items()},
    # Amazon Braket's other gates.
    "cphaseshift00": _phase_at(False, False),
    "cphaseshift01": _phase_at(False, True),
    "cphaseshift10": _phase_at(True, False),
    "gpi": BuiltinGate(1, 1, lambda axis, q: [_gate("r", [q], np.pi, axis), phase(np.pi / 2)]),
    "gpi2": BuiltinGate(1, 1, lambda axis, q: [_gate("r", [q], np.pi / 2, axis)]),
    "ms": BuiltinGate(3, 2, _molmer_sorensen),
    "pswap": BuiltinGate(1, 2, _phased_swap),
    "xy": BuiltinGate(1, 2, lambda angle, a, b: [_gate("xx_plus_yy", [a, b], -angle, 0.0)]),
}


def matrix_step(rows: str, qubits: Sequence[int]) -> GateStep:
    """Returns the gate of Braket's pragma `unitary`, whose first qubit is the highest bit."""
    check_matrix_width("unitary", len(qubits))
    matrix = braket_matrix(rows)
    if matrix.shape != (2 ** len(qubits),) * 2 or len(set(qubits)) < len(qubits):
        raise fault("The pragma `unitary` needs n distinct qubits, and 2^n rows of 2^n numbers.")
    if not np.allclose(matrix @ matrix.conj().T, np.eye(len(matrix)), atol=1e-6):
        raise refuse("A gate's matrix is not unitary. Check its entries.")
    return GateStep("matrix", matrix, tuple(reversed(qubits)))


def braket_matrix(text: str) -> Any:
    """Returns a pragma's matrix, written without spaces. It is empty if the text is no matrix."""
    rows = text.replace("im", "j").replace("+-", "-").removeprefix("[[").removesuffix("]]")
    try:
        return np.array([[complex(x) for x in row.split(",")] for row in rows.split("],[")])
    except ValueError:
        return np.empty(0)


def power(steps: list[GateStep], exponent: Any, spend: Callable[[int], None]) -> list[GateStep]:
    """Returns a power. One that is not whole takes eigenvalues' phases in (-π, π].

    Args:
        spend: Told of the work ahead, in tokens. It may refuse.
    """
    if not isinstance(exponent, Symbol) and not np.isfinite(exponent):
        raise refuse(f"A gate has the power {exponent}. Keep powers finite.")
    is_free = any(isinstance(angle, Symbol) for step in steps for angle in step.angles)
    is_whole = not isinstance(exponent, Symbol) and float(exponent).is_integer()
    if (is_free or is_whole) and len(steps) == 1 and len(steps[0].angles) == 1:
        return [steps[0]._replace(angles=(steps[0].angles[0] * exponent,))]
    if is_whole:
        spend(len(steps) * abs(int(exponent)))
        return powered(steps, int(exponent))
    if is_free:
        raise refuse(
            "A gate with free parameters has a fractional or free power, which is not "
            "differentiable. Scale its angles instead."
        )
    qubits = tuple(dict.fromkeys(qubit for step in steps for qubit in step.qubits))
    if len(qubits) > MAX_MATRIX_QUBITS or any(s.kind not in ("gate", "matrix") for s in steps):
        raise refuse(
            f"A fractional power needs plain gates on at most {MAX_MATRIX_QUBITS} qubits. "
            "Write the power out as gates."
        )
    spend((len(steps) + 10) * (100 + 4 ** len(qubits) // 20))
    from scipy.linalg import schur

    triangle, basis = schur(_unitary(steps, qubits), output="complex")
    phases = np.angle(np.diag(triangle))
    phases[phases < 1e-9 - np.pi] = np.pi
    if isinstance(exponent, Symbol) or not qubits:
        found = eigenphases(basis, [float(angle) * exponent for angle in phases], qubits)
        return found if qubits else found[1:-1]
    return [GateStep("matrix", basis * np.exp(1j * exponent * phases) @ basis.conj().T, qubits)]


def is_cnot(steps: Sequence[GateStep]) -> bool:
    """Returns whether steps on qubits 0 and 1 flip the second if the first is 1, and no more."""
    is_fixed = all(
        step.kind in ("gate", "matrix") and not any(isinstance(a, Symbol) for a in step.angles)
        for step in steps
    )
    return is_fixed and np.allclose(_unitary(steps, (1, 0)), np.eye(4)[[0, 1, 3, 2]], atol=1e-9)


def _unitary(steps: Sequence[GateStep], qubits: tuple[int, ...]) -> Any:
    """Returns the matrix of fixed steps. `qubits[j]` is bit j of an index."""
    axes = {qubit: len(qubits) - 1 - place for place, qubit in enumerate(qubits)}
    total = np.eye(2 ** len(qubits), dtype=complex).reshape([2] * len(qubits) + [-1])
    for step in steps:
        factors = list(_factors(step))
        for matrix, targets, controls in reversed(factors) if step.inverse else factors:
            order = [axes[q] for q, _ in controls] + [axes[q] for q in reversed(targets)]
            part = np.moveaxis(total, order, range(len(order)))[tuple(int(s) for _, s in controls)]
            applied = matrix.conj().T if step.inverse else matrix
            part[...] = (applied @ part.reshape(len(matrix), -1)).reshape(part.shape)
    return total.reshape(2 ** len(qubits), -1)


def _factors(step: GateStep) -> Iterator[tuple[Any, Sequence[int], tuple[tuple[int, bool], ...]]]:
    """Yields a step's matrices in time order, each with its targets and controls."""
    if step.kind == "matrix":
        yield step.value, step.targets, step.controls
        return
    for factor in STANDARD_GATES[step.value].factors(*map(Angle, step.angles)):
        pauli: Any = np.eye(1)
        for letter in factor.letters:
            pauli = np.kron(PAULI_MATRICES[letter], pauli)
        half = factor.angle.offset / 2
        yield (
            np.cos(half) * np.eye(len(pauli)) - 1j * np.sin(half) * pauli,
            [step.targets[place] for place in factor.targets],
            step.controls + tuple((step.targets[place], True) for place in factor.controls),
        )
