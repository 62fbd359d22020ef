"""What every server shares: gRPC, pools of replicas, worker processes, logs and settings.

This file imports nothing, because zygotes import the package, and a process that has loaded gRPC
cannot be forked safely.
"""
