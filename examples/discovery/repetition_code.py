"""A bit-flip repetition code on 2d - 1 qubits, for the `qec_memory` evaluator.

Data qubits are even and ancillas odd. A search may change the schedule of the CX gates.
"""

import stim


def add_checks(circuit, ancillas):
    """Copies the parity of its two neighbours onto each ancilla."""
    # EVOLVE-BLOCK-START
    for ancilla in ancillas:
        circuit.append("CX", [ancilla - 1, ancilla])
    circuit.append("TICK")
    for ancilla in ancillas:
        circuit.append("CX", [ancilla + 1, ancilla])
    circuit.append("TICK")
    # EVOLVE-BLOCK-END


def build(distance, rounds):
    data = range(0, 2 * distance - 1, 2)
    ancillas = range(1, 2 * distance - 1, 2)
    checks = len(ancillas)
    rec = stim.target_rec

    circuit = stim.Circuit()
    circuit.append("R", range(2 * distance - 1))
    circuit.append("TICK")
    for done in range(rounds):
        add_checks(circuit, ancillas)
        circuit.append("MR", ancillas)
        for i in range(-checks, 0):
            circuit.append("DETECTOR", [rec(i), rec(i - checks)] if done else [rec(i)])
        circuit.append("TICK")

    circuit.append("M", data)
    for i in range(-checks, 0):
        circuit.append("DETECTOR", [rec(i - 1), rec(i), rec(i - distance)])
    circuit.append("OBSERVABLE_INCLUDE", [rec(-1)], 0)
    return circuit
