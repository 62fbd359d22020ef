"""The statevector audits' oracle: an independent simulator, in NumPy, of the `Circuit` message.

It repeats the scorers' work on purpose. It must import nothing from the engine or the
scorers, so that a fault in their reader, gate table, prices or kernels cannot hide.
"""
