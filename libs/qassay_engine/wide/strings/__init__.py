"""Costs and gradients from the observable's Pauli strings, carried back through the circuit."""
