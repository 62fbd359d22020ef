"""Reads the public surface from the real objects, for the reference pages and the frozen list."""
