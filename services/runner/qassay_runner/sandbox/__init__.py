"""Where scripts run.

In the server, `sandbox` hands out scripts, and a `cell` holds each child to its `limits`.
In the zygote and its children, `child` runs a job under `confinement`, whose two main guards
are `landlock` and `seccomp`.
"""
