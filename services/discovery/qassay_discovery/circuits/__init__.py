"""What evaluators and conjectures read from a circuit, and measure on it."""
