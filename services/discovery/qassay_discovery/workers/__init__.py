"""The processes that do the service's computing, so that no input can stall the server.

In the server, `scorers` and `readers` give `tasks` to a `crew`. In a worker, `scorer_main` or
`reader_main` does them.
"""
