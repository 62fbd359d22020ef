"""The GPU statevector engine. docs/gpu.md explains its design. Only `card` imports CuPy."""
