"""Counts of a circuit's gates, and of the Pauli strings that simulate it."""
