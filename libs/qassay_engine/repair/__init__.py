"""Changes that may cure a plateau: to the circuit, the cost and the start."""
