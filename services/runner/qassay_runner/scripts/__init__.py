"""Runs a user's script and takes its circuit, inside the sandbox.

`running` does both, and `text` says what can be told without running. While a script runs,
`frameworks` has one module watch each framework: `qiskit_lines`, `cirq_lines`, `pennylane_calls`.
They ask `lines` where the script is.
"""
