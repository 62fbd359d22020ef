"""Finds the problem that a script trains: its circuit, cost, weights and data.

`building` is the entry. It runs the script (`watched_run`) while `watcher` records its `trainings`
and its other `uses` of circuits. `reading` makes a problem of each objective, by `probing` it for
its `angles` and `costs`. One that is no mean is read in `losses`.
`guessing` serves a script that evaluates nothing. `choosing` picks one
problem, and `answer` writes the response.
"""
