"""The mathematics of qassay. It needs only NumPy, SciPy and numba."""
