"""Runs an editor's buffer: to draw its circuit, to simulate that, or only for what it prints.

`runs` is the server's side. The other modules run in the sandbox.
"""
