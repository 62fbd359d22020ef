"""The oracle's statevectors and gradients, a gate at a time. Qubit q is bit q of an index."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from qassay_discovery.statevector.oracle.reading import OracleCircuit, OracleGate, is_rotation

PAULIS = {
    "i": np.eye(2),
    "x": np.array([[0, 1], [1, 0]]),
    "y": np.array([[0, -1j], [1j, 0]]),
    "z": np.diag([1, -1]),
}

_STEP = 1e-5


def _identity_but(size: int, entries: dict[tuple[int, int], Any]) -> Any:
    """Returns the identity with the rows of some entries replaced, for each point."""
    shape = np.broadcast_shapes(*map(np.shape, entries.values()))
    matrix = np.broadcast_to(np.eye(size, dtype=complex), (*shape, size, size)).copy()
    matrix[..., [row for row, _ in entries], :] = 0
    for (row, column), value in entries.items():
        matrix[..., row, column] = value
    return matrix


def _phase(angle: Any) -> Any:
    return _identity_but(2, {(1, 1): np.exp(1j * angle)})


def _u(theta: Any, phi: Any, lam: Any, gamma: Any = 0) -> Any:
    cos, sin = np.cos(theta / 2), np.sin(theta / 2)
    sizes = {(0, 0): cos, (0, 1): -sin, (1, 0): sin, (1, 1): cos}
    return _identity_but(
        2, {(r, c): x * np.exp(1j * (gamma + r * phi + c * lam)) for (r, c), x in sizes.items()}
    )


def _mixing(size: int, a: int, b: int) -> Callable[[Any, Any], Any]:
    """The gates that turn basis state a towards b, about an axis at some azimuth."""

    def matrix(theta: Any, azimuth: Any) -> Any:
        cos, sin, phase = np.cos(theta / 2), -1j * np.sin(theta / 2), np.exp(1j * azimuth)
        return _identity_but(
            size, {(a, a): cos, (a, b): sin / phase, (b, a): sin * phase, (b, b): cos}
        )

    return matrix


_FIXED = PAULIS | {
    "h": np.array([[1, 1], [1, -1]]) / np.sqrt(2),
    "s": _phase(np.pi / 2),
    "sdg": _phase(-np.pi / 2),
    "t": _phase(np.pi / 4),
    "tdg": _phase(-np.pi / 4),
    "sx": np.array([[1 + 1j, 1 - 1j], [1 - 1j, 1 + 1j]]) / 2,
    "sxdg": np.array([[1 - 1j, 1 + 1j], [1 + 1j, 1 - 1j]]) / 2,
    "swap": _identity_but(4, {(1, 2): 1, (2, 1): 1}),
    "iswap": _identity_but(4, {(1, 2): 1j, (2, 1): 1j}),
    "dcx": _identity_but(4, {(1, 3): 1, (2, 1): 1, (3, 2): 1}),
    "ecr": (np.kron(PAULIS["i"], PAULIS["x"]) - np.kron(PAULIS["x"], PAULIS["y"])) / np.sqrt(2),
    "rccx": _identity_but(8, {(3, 7): -1j, (7, 3): 1j, (5, 5): -1}),
    "rcccx": _identity_but(16, {(3, 3): 1j, (11, 11): -1j, (7, 15): 1, (15, 7): -1}),
}
_PARAMETERIZED: dict[str, Callable[..., Any]] = {
    "p": _phase,
    "u": _u,
    "u3": _u,
    "u2": lambda phi, lam: _u(np.pi / 2, phi, lam),
    "r": _mixing(2, 0, 1),
    "xx_plus_yy": _mixing(4, 1, 2),
    "xx_minus_yy": _mixing(4, 0, 3),
}


def states(program: OracleCircuit, points: Any, starts: Any = 0) -> Any:
    """Returns amplitudes[point, index] at points[point, parameter]. NaN marks undefined.

    Args:
        starts: The basis state to start from, or one for each point.
    """
    state = np.zeros((len(points), 1 << program.qubit_count), complex)
    state[np.arange(len(points)), starts] = 1
    nodes = program.node_values(points)
    with np.errstate(invalid="ignore"):
        for operation in program.operations:
            state = _apply(operation, _radians(operation, points, nodes), state)
    return state


def columns(program: OracleCircuit, point: Any, count: int) -> Any:
    """Returns the first columns of the circuit's unitary at one point."""
    return states(program, np.tile(point, (count, 1)), np.arange(count)).T


def energies(program: OracleCircuit, hamiltonian: Any, points: Any) -> Any:
    """Returns the expectation of a matrix at each point."""
    state = states(program, points)
    return np.sum(state.conj() * (hamiltonian @ state.T).T, axis=1).real


def gradients(program: OracleCircuit, hamiltonian: Any, points: Any) -> Any:
    """Returns the energy's derivatives[point, parameter]. Every angle must be a·θ + b."""
    state, found = states(program, points), np.zeros(points.shape)
    dual = (hamiltonian @ state.T).T
    for operation in reversed(program.operations):
        radians = _radians(operation, points, [])
        undone = operation._replace(inverse=not operation.inverse)
        state = _apply(undone, radians, state)
        for k, angle in enumerate(operation.angles):
            if angle.parameter is not None:
                ahead, behind = (
                    _apply(operation, [*radians[:k], radians[k] + step, *radians[k + 1 :]], state)
                    for step in (_STEP, -_STEP)
                )
                change = np.sum(dual.conj() * (ahead - behind), axis=1).real
                found[:, angle.parameter] += angle.slope * change / _STEP
        dual = _apply(undone, radians, dual)
    return found


def _radians(operation: OracleGate, points: Any, nodes: Sequence[Any]) -> list[Any]:
    radians = []
    for offset, slope, parameter, node in operation.angles:
        if node is not None:
            radians.append(slope * nodes[node])
        else:
            radians.append(offset if parameter is None else offset + slope * points[:, parameter])
    return radians


def _apply(operation: OracleGate, radians: Sequence[Any], state: Any) -> Any:
    name, targets, controls = operation.name, operation.targets, operation.controls
    name = "cccsx" if name == "c3sx" else name
    while name[0] == "c":
        name, targets, controls = name[1:], targets[1:], (*controls, targets[0])
    if is_rotation(name):
        image = state
        for letter, qubit in zip(name[1:], targets, strict=True):
            image = _multiply(PAULIS[letter], (qubit,), image)
        half = np.reshape(radians[0], (-1, 1)) / (-2 if operation.inverse else 2)
        moved = np.cos(half) * state - 1j * np.sin(half) * image
    else:
        matrix = _PARAMETERIZED[name](*radians) if radians else _FIXED.get(name, operation.matrix)
        matrix = matrix.conj().swapaxes(-1, -2) if operation.inverse else matrix
        moved = _multiply(matrix, targets, state)
    mask = sum(1 << qubit for qubit in controls)
    return np.where(np.arange(state.shape[1]) & mask == mask, moved, state) if mask else moved


def _multiply(matrix: Any, targets: Sequence[int], state: Any) -> Any:
    """Applies one matrix, or one for each point. `targets[j]` is bit j of its indices."""
    n = state.shape[1].bit_length() - 1
    axes, front = [n - qubit for qubit in reversed(targets)], range(1, len(targets) + 1)
    tensor = np.moveaxis(state.reshape(-1, *[2] * n), axes, front)
    product = matrix @ tensor.reshape(len(state), 1 << len(targets), -1)
    return np.moveaxis(product.reshape(tensor.shape), front, axes).reshape(state.shape)
