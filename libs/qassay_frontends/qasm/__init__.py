"""Reads OpenQASM 2 and 3 without any framework. Start at `problem.read_problem`."""
