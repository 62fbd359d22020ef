"""The trainability service: will this ansatz train? Private: its API is `trainability.proto`.

In the server, `service` makes a `job` of each call, which sends `tasks` to `analysis_workers`. In a
forked `worker`, a task is an `inspection` or one of the `analyses`.
"""
