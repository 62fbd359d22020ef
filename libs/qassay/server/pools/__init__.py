"""Sends calls to replicas that come and go. Private, like all of `qassay.server`."""
