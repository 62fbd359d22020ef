"""What a candidate is told when a framework is missing."""

import sys

from qassay.v1.runner_pb2 import BuildCandidateRequest
from qassay_runner.candidates.program import build_candidate


def test_a_missing_cirq_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "cirq", None)
    monkeypatch.setitem(sys.modules, "candidate", None)
    monkeypatch.setattr(sys, "argv", sys.argv)
    failure = build_candidate(BuildCandidateRequest(program="import cirq", entry="build")).failure
    assert failure.code == "missing_dependency"
    assert "pip install cirq-core" in failure.message
