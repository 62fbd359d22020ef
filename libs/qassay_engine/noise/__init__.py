"""The exact engine for circuits with noise. A state is its real coefficients on Pauli strings."""
