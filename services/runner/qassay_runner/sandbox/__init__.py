"""Where scripts run.

In the server, `sandbox` hands out jobs, `scratch` makes their folders and `watch` polices them.
In the zygote and its children, `child` runs a job under `confinement`, whose two main guards
are `landlock` and `seccomp`.
"""
