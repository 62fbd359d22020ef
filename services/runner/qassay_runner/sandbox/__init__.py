"""Runs strangers' code in confined child processes.

In the server, the `manager` keeps the zygotes. A call takes one of the `slots` and forks a
`process`, which is held to its `limits`. The child reads its `task` and applies `confinement`.
"""
