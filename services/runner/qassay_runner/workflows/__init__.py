"""Runs workflows.

In the server, `jobs` forks a job's processes, which start in `child`. The workflow's code runs
only in `sandboxed`. A `driver` calls it through `remote`, runs its circuits and builds the result.
"""
