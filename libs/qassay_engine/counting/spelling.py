"""Rewrites each gate in one standard form, so that equal gates are counted alike."""

from qassay_engine.circuit import PAULI_ROTATION, Gate
from qassay_engine.gates import STANDARD_GATES

ROTATIONS = frozenset(
    {"rx", "ry", "rz", "p", "rxx", "ryy", "rzz", "rzx", "crx", "cry", "crz", "cp", PAULI_ROTATION}
)
"""The gates that turn by their one angle."""

_ALIASES = {"u1": "p", "cu1": "cp"}
_INVERSES = {"s": "sdg", "t": "tdg", "sx": "sxdg", "cs": "csdg"}
_INVERSES |= {inverse: name for name, inverse in _INVERSES.items()}
_INVERSES |= {
    name: name
    for name in ("id", "h", "x", "y", "z", "cx", "cy", "cz", "ch", "swap", "ccx", "ccz", "cswap")
}


def plain_spelling(gate: Gate) -> list[Gate]:
    """Returns gates with no alias, open control, identity letter or inverse that has a name."""
    if not (gate.controls or gate.inverse or gate.name == PAULI_ROTATION or gate.name in _ALIASES):
        return [gate]
    gate = gate._replace(name=_ALIASES.get(gate.name, gate.name))
    if gate.name == PAULI_ROTATION:
        gate = _named_rotation(gate)
    if gate.inverse and gate.name in _INVERSES:
        gate = gate._replace(name=_INVERSES[gate.name], inverse=False)
    elif gate.inverse and (gate.name in ROTATIONS or gate.name == "global_phase"):
        gate = gate._replace(angles=(gate.angles[0].times(-1),), inverse=False)
    if gate.name == "global_phase" and not gate.controls:
        return []
    flips = [
        Gate("x", (qubit,), source_index=gate.source_index, line=gate.line)
        for qubit, value in gate.controls
        if not value
    ]
    name, qubits, controls = gate.name, gate.qubits, [qubit for qubit, _ in gate.controls]
    if name == "global_phase":
        name, qubits = "p", (controls.pop(),)
    elif name == "id":
        controls = []
    while controls and f"c{name}" in STANDARD_GATES and name != "u":  # CU has a fourth angle.
        name, qubits = f"c{name}", (controls.pop(), *qubits)
    closed = tuple((qubit, True) for qubit in controls)
    return [*flips, gate._replace(name=name, qubits=qubits, controls=closed), *flips]


def _named_rotation(gate: Gate) -> Gate:
    letters = gate.letters.replace("I", "")
    qubits = tuple(q for q, letter in zip(gate.qubits, gate.letters, strict=True) if letter != "I")
    if not letters:
        angles = (gate.angles[0].times(-0.5),)
        return gate._replace(name="global_phase", qubits=(), letters="", angles=angles)
    if letters == "XZ":
        letters, qubits = "ZX", qubits[::-1]
    if f"r{letters.lower()}" in ROTATIONS:
        return gate._replace(name=f"r{letters.lower()}", qubits=qubits, letters="")
    return gate._replace(qubits=qubits, letters=letters)
