"""The CPU statevector engine. docs/reference/methods.md explains its design."""
