"""Reads the folder of a workflow that nobody has vouched for."""
