"""The mathematics of qassay. It needs only NumPy, SciPy and numba.

The package is private: any name in it may change. Programs use `qassay`.
"""
