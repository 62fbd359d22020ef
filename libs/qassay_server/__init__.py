"""What every server shares.

This file imports nothing, because zygotes import the package, and a process that has loaded gRPC
cannot be forked safely.
"""
