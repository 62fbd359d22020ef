"""Readers that turn a framework's objects into the messages of `circuit.proto`."""
