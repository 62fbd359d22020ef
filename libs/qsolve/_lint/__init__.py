"""The checks behind `qsolve.lint`, with a module for each part of a workflow."""
