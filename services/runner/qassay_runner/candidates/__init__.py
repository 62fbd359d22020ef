"""Runs the candidates of a search.

In the server, `builder` hands them to the sandbox and keeps their `prints`. In a zygote's
child, `child` confines itself and `program` runs one, behind the guard of `imports`.
"""
