"""The trainability service: will this ansatz train? Private: its API is `trainability.proto`.

In the server, `service` makes a `job` of each call, which sends `tasks` through the `workers`. In a
forked `worker`, a task is an `inspection` or one of the `analyses`. Only `scaling` runs in the
server, because it reruns the script.
"""
