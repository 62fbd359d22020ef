"""Simulators that keep the state as one tensor for each qubit, and truncate the bonds between."""
