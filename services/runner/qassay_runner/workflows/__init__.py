"""Where workflows run.

In the server, `jobs` forks the processes of a job and gives each its `orders`. The zygote imports
`child`. A trusted fork plays one of the parts in `trusted`, and reaches each sandbox as a
`remote` instance. A sandboxed fork is a `guest`. They talk over a `link`, on which circuits
go through `batch_writer` and `batch_reader`.
"""
