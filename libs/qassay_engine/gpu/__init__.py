"""The GPU engine, whose design is in docs/operations/gpu.md. Only `card` imports CuPy."""
