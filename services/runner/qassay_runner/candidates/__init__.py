"""Runs the candidates of a search: programs whose entry function returns a circuit.

`builder` is the server's side. The other modules run in the sandbox.
"""
