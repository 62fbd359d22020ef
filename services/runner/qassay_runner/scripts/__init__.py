"""Prepares a user's Python script to run in the sandbox, and inspects its text.

`running` is the entry. `qassay_runner.problems` builds on this to find what a script trains.
"""
