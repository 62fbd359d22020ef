"""The discovery service, which scores and audits the programs of a search over circuits.

`service` takes each call. An evaluation or an audit becomes one of the `jobs`, which has the
runner build the candidate's circuits and hands those to one of the `workers`. There `judging`
takes them through one of the `evaluators`. The `mutator` and `conjectures` run in workers too.
"""
