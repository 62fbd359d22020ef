"""Checks a request's candidate, and works out what to ask of the runner and the evaluator."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

from qassay.v1.discovery_pb2 import Candidate
from qassay.v1.evaluation_pb2 import EvaluatorIdentity
from qassay.v1.runner_pb2 import BuildCandidateRequest, CandidateTask, EntryCall, Value
from qassay_discovery.evaluators import find_evaluator
from qassay_discovery.fingerprint import fingerprint
from qassay_discovery.jobs.catalogue import versions
from qassay_discovery.judging.interface import Stage
from qassay_engine.errors import QassayError
from qassay_wire.candidates import check_entry, check_program
from qassay_wire.values import invalid, value_from_proto

_MAX_CONFIG_BYTES = 1 << 20


class CheckedCandidate(NamedTuple):
    """A valid candidate at one stage.

    Attributes:
        evaluator: The evaluator that scores it.
        build: What the runner is asked.
        trial: The kind, the config with the stage's overrides, the stage and the seed, as JSON.
    """

    evaluator: EvaluatorIdentity
    build: BuildCandidateRequest
    trial: Mapping[str, Any]


def check_candidate(candidate: Candidate, stage: Stage) -> CheckedCandidate:
    """Returns a request's candidate, ready to build and score at `stage`.

    Raises:
        QassayError: `invalid_request`, `unknown_evaluator`, `invalid_config` or
            `missing_dependency`.
    """
    kind, entry = candidate.evaluator.kind, candidate.entry or "build"
    if not kind:
        raise invalid("evaluator.kind", "is missing. Name one of the listed evaluators")
    check_program(candidate.program)
    check_entry(entry)
    check_seed(candidate.seed)
    config = candidate.evaluator.config.SerializeToString()
    if len(config) > _MAX_CONFIG_BYTES:
        raise QassayError(
            "invalid_config", f"The config is over {_MAX_CONFIG_BYTES >> 20} MiB. Shorten it."
        )
    shared = _shared_part(kind, config, stage)
    build = BuildCandidateRequest(program=candidate.program, entry=entry)
    build.MergeFrom(shared.build)
    return CheckedCandidate(shared.evaluator, build, {**shared.trial, "seed": candidate.seed})


def check_seed(seed: int) -> None:
    if seed < 0:
        raise invalid("seed", f"must be from 0 to 2^63 - 1, but is {seed}")


@functools.lru_cache(maxsize=16)
def _shared_part(kind: str, serialized_config: bytes, stage: Stage) -> CheckedCandidate:
    """Returns the part that all the candidates of one search have in common."""
    evaluator = find_evaluator(kind)
    if missing := " ".join(name for name, version in versions(kind).items() if not version):
        raise QassayError(
            "missing_dependency",
            f"The evaluator {kind} needs packages that the server lacks. "
            f"Run `pip install {missing}` there.",
        )
    config = evaluator.config.read(value_from_proto(Value.FromString(serialized_config)))
    staged = evaluator.config_at(stage, config)
    return CheckedCandidate(
        EvaluatorIdentity(
            kind=kind, version=evaluator.version, fingerprint=fingerprint(kind, config.as_json())
        ),
        BuildCandidateRequest(
            calls=[EntryCall(arguments=arguments) for arguments in evaluator.calls(staged)],
            task=CandidateTask.Value(f"CANDIDATE_TASK_{evaluator.task.upper()}"),
        ),
        {"kind": kind, "config": staged.as_json(), "stage": stage},
    )
