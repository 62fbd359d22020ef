"""The discovery service: a referee for the programs of a search over circuits.

This package is private, and any of it may change. Use `qassay.Client`, or the protos.

`service` takes each call. An evaluation or an audit becomes one of the `jobs`, which has the
runner build the candidate's circuits and hands those to one of the `workers`. There `judging`
takes them through one of the `evaluators`. The `mutator` and `conjectures` run in workers too.
"""
