"""Sends calls to replicas that come and go."""
