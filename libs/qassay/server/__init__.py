"""What every server shares.

Import from the submodules. This file stays empty because zygotes import it, and
a process that has loaded gRPC cannot be forked safely.
"""
