"""Scores and audits candidates in this process, for evaluators' unit tests."""

from qassay.v1.evaluation_pb2 import Audit
from qassay.v1.runner_pb2 import Artifact
from qassay_discovery.evaluators import find_evaluator
from qassay_discovery.judging.interface import Trial
from qassay_discovery.judging.trials import audit_trial, draw_verdict, score_trial
from qassay_frontends.qiskit.circuits import circuit_to_proto
from qassay_wire.protocol import to_json


def make_trial(kind, build, config=None, seed=1, stage="full"):
    """`build` is the candidate's entry. It may also return an Artifact."""
    evaluator = find_evaluator(kind)
    config = evaluator.config_at(stage, evaluator.config.read(config).completed())
    artifacts = []
    for arguments in evaluator.calls(config):
        built = build(*arguments)
        if isinstance(built, Artifact):
            artifacts.append(built)
        elif evaluator.task == "stim_circuit":
            artifacts.append(Artifact(stim_text=str(built)))
        else:
            artifacts.append(Artifact(circuit=circuit_to_proto(built)))
    return Trial(config, artifacts, seed, stage)


def evaluate(kind, build, config=None, seed=1, stage="full"):
    """Returns the record as JSON."""
    record = score_trial(find_evaluator(kind), make_trial(kind, build, config, seed, stage))
    return to_json(record) | {"seed": seed, "stage": stage}


def audit(kind, build, claim, config=None, seed=987654321):
    """Returns the audit as JSON. `seed` is the audit's own."""
    found = Audit(evaluator_fitness=claim.get("fitness"))
    for part in audit_trial(find_evaluator(kind), make_trial(kind, build, config, seed), claim):
        found.MergeFrom(part)
    draw_verdict(found, scored=claim["status"] == "scored")
    return to_json(found)


def statuses(checks):
    return {check["id"]: check["status"] for check in checks}
