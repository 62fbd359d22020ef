"""Counts a workflow's circuits, enforces its limits, and scores the results."""
