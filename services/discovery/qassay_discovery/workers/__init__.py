"""The processes that do the service's computing, so that no input can stall the server.

`scorers` and `readers` send tasks from the server. `scorer_main` and `reader_main` do them.
"""
