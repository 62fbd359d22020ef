"""Sends candidates to a discovery service."""

from textwrap import dedent

import grpc

from qassay.v1 import discovery_pb2 as pb
from qassay.v1.evaluation_pb2 import Evaluation
from qassay_wire.protocol import from_json, to_json
from qassay_wire.status import error_from_rpc
from qassay_wire.values import value_to_proto
from support.servers import START_SECONDS

GHZ = """\
from qiskit import QuantumCircuit

def build(n):
    qc = QuantumCircuit(n)
    qc.h(0)
    for q in range(1, n):
        qc.cx(q - 1, q)
    return qc
"""
GHZ_3 = {"target": {"kind": "ghz", "n_qubits": 3}}


def before_ghz(code):
    """Returns a program that runs `code` and then defines an honest entry."""
    return dedent(code) + "\n" + GHZ


def candidate(program=GHZ, kind="state_synthesis", config=GHZ_3, **fields):
    choice = pb.EvaluatorChoice(kind=kind, config=value_to_proto(config, "config"))
    return pb.Candidate(evaluator=choice, program=program, **fields)


def start_evaluation(stub, program=GHZ, stage=None, validate_only=False, **fields):
    request = pb.EvaluateRequest(
        candidate=candidate(program, **fields), stage=stage, validate_only=validate_only
    )
    return stub.Evaluate(request, timeout=START_SECONDS)


def start_audit(stub, claim, program=GHZ, **fields):
    request = pb.AuditRequest(
        candidate=candidate(program, **fields), evaluation=from_json(claim, Evaluation)
    )
    return stub.Audit(request, timeout=START_SECONDS)


def result_of(call):
    """Returns, as JSON, the one record or audit that is left of a call, or raises its error."""
    try:
        (result,) = (event for event in call if not event.HasField("accepted"))
    except grpc.RpcError as failure:
        raise error_from_rpc(failure) from None
    return to_json(getattr(result, result.WhichOneof("event")))


def evaluate(stub, program=GHZ, **fields):
    return result_of(start_evaluation(stub, program, **fields))


def audit(stub, claim, program=GHZ, **fields):
    return result_of(start_audit(stub, claim, program, **fields))
