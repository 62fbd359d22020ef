"""The gates that OpenQASM programs need not define, and powers of any gate."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from qassay._frontends.steps import MAX_MATRIX_QUBITS, Step, eigenphases, powered, refuse
from qassay._frontends.symbols import Symbol
from qassay_engine.angles import Angle
from qassay_engine.gates import STANDARD_GATES

_ALIASES = {
    **{"U": "u", "CX": "cx", "gphase": "global_phase", "phase": "p", "cphase": "cp"},
    **{"u0": "id", "delay": "id"},
    **{"rc3x": "rcccx", "c3sqrtx": "c3sx", "c3x": "x", "c4x": "x"},
    # Amazon Braket's names.
    **{"i": "id", "cnot": "cx", "ccnot": "ccx", "si": "sdg", "ti": "tdg", "v": "sx", "vi": "sxdg"},
    **{"xx": "rxx", "yy": "ryy", "zz": "rzz", "phaseshift": "p", "cphaseshift": "cp"},
}
_CONTROL_COUNTS = {"c3x": 3, "c4x": 4}
_PAULIS: dict[str, Any] = {"X": [[0, 1], [1, 0]], "Y": [[0, -1j], [1j, 0]], "Z": [[1, 0], [0, -1]]}


class Builtin(NamedTuple):
    """A standard gate, under some controls."""

    name: str
    angle_count: int
    qubit_count: int
    control_count: int
    weight: int = 0

    def step(self, angles: Sequence[Any], qubits: Sequence[int]) -> Step:
        controls = tuple((qubit, True) for qubit in qubits[: self.control_count])
        kept = () if self.name == "id" else tuple(angles)
        return Step("gate", self.name, tuple(qubits[self.control_count :]), kept, controls)


def _builtin(alias: str, name: str) -> Builtin:
    gate, controls = STANDARD_GATES[name], _CONTROL_COUNTS.get(alias, 0)
    return Builtin(
        name, gate.angle_count + (alias in ("u0", "delay")), gate.qubit_count + controls, controls
    )


BUILTINS = {
    alias: _builtin(alias, name)
    for alias, name in ({name: name for name in STANDARD_GATES} | _ALIASES).items()
}


def power(steps: list[Step], exponent: Any, spend: Callable[[int], None]) -> list[Step]:
    """Returns a power. One that is not whole takes eigenvalues' phases in (-π, π].

    Args:
        spend: Told of the work ahead, in tokens. It may refuse.
    """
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
    return [Step("matrix", basis * np.exp(1j * exponent * phases) @ basis.conj().T, qubits)]


def _unitary(steps: Sequence[Step], qubits: tuple[int, ...]) -> Any:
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


def _factors(step: Step) -> Iterator[tuple[Any, Sequence[int], tuple[tuple[int, bool], ...]]]:
    """Yields a step's matrices in time order, each with its targets and controls."""
    if step.kind == "matrix":
        yield step.value, step.targets, step.controls
        return
    for factor in STANDARD_GATES[step.value].factors(*map(Angle, step.angles)):
        pauli: Any = np.eye(1)
        for letter in factor.letters:
            pauli = np.kron(_PAULIS[letter], pauli)
        half = factor.angle.offset / 2
        yield (
            np.cos(half) * np.eye(len(pauli)) - 1j * np.sin(half) * pauli,
            [step.targets[place] for place in factor.targets],
            step.controls + tuple((step.targets[place], True) for place in factor.controls),
        )
