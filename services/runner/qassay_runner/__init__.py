"""The runner: the only service that runs users' code. Private: its API is `runner.proto`."""
