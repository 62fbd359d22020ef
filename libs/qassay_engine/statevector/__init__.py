"""The CPU statevector engine. docs/methods.md explains its design."""
