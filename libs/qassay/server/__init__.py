"""What every server shares. It is private: any of it may change in any release.

Import from the submodules. This file stays empty because zygotes import it, and
a process that has loaded gRPC cannot be forked safely.
"""
