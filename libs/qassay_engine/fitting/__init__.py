"""Fits the one-qubit gates between a circuit's CZ gates to a state or a unitary."""
