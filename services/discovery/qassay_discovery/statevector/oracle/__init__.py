"""The audits' second opinion: plain NumPy on the `Circuit` message.

It says again what the scorer says, on purpose. It must import nothing from the engine or the
scorers, so that a fault in their reader, gate table, prices or kernels cannot hide.
"""
