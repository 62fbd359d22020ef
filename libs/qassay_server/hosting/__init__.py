"""Runs services in one process, for `qassay serve` and for the private server of a client."""
