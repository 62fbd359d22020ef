"""Circuits as plain data that can leave a sandbox, and the distributions of their outcomes."""
