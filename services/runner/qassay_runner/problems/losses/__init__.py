"""Reads a cost that is not the mean of one observable, as a loss over rows of data.

`reading` is the entry. It calls the script's function with `tracers` in place of its readouts
(`tracing`), for which the script's numerical `libraries` are swapped. PyTorch and JAX are
followed by `shadows`. `rows` finds the one circuit
that all the rows share, if need be with `preparations`. `terms` divides the recorded formula among
those rows, `message` writes the result, and `checking` compares that with the script's function.
"""
