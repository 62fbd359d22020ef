"""Checks a request's candidate, and works out what to ask of the runner and the evaluator."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from qassay.v1.discovery_pb2 import Candidate
from qassay.v1.evaluation_pb2 import EvaluatorIdentity
from qassay.v1.runner_pb2 import (
    CANDIDATE_TASK_QUANTUM_CIRCUIT,
    BuildCandidateRequest,
    CandidateTask,
    EntryCall,
    Value,
)
from qassay_discovery.cache import Cache
from qassay_discovery.evaluators import find_evaluator
from qassay_discovery.fingerprint import fingerprint
from qassay_discovery.jobs.catalogue import versions
from qassay_discovery.judging.interface import Stage
from qassay_discovery.workers.readers import ReaderPool
from qassay_engine.errors import QassayError
from qassay_frontends.qasm.text import starts_as_qasm
from qassay_wire.candidates import check_entry, check_program
from qassay_wire.values import invalid, value_from_proto

_MAX_CONFIG_BYTES = 1 << 20
_KEPT_CONFIGS = 16


class CheckedCandidate(NamedTuple):
    """A valid candidate at one stage.

    Attributes:
        evaluator: The evaluator that scores it.
        build: What the runner is asked.
        trial: The kind, the stage, the seed, and the config with the stage's overrides as text.
        is_data: Whether the program is OpenQASM, which is read and never run.
    """

    evaluator: EvaluatorIdentity
    build: BuildCandidateRequest
    trial: Mapping[str, Any]
    is_data: bool = False


class CandidateChecker:
    """Checks candidates, and remembers the part that all those of one search have in common."""

    def __init__(self, readers: ReaderPool) -> None:
        self._readers = readers
        self._shared: Cache[CheckedCandidate] = Cache(_KEPT_CONFIGS, max_bytes=0)

    async def check(self, candidate: Candidate, stage: Stage) -> CheckedCandidate:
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
                "invalid_config",
                f"The config is over {_MAX_CONFIG_BYTES >> 20} MiB. Shorten it, or use a target "
                "on fewer qubits.",
            )
        if not (shared := self._shared.get((kind, config, stage))):
            shared = await self._shared_part(kind, candidate.evaluator.config, stage)
            self._shared.put((kind, config, stage), shared, 0)
        build = BuildCandidateRequest(program=candidate.program, entry=entry)
        build.MergeFrom(shared.build)
        is_data = starts_as_qasm(candidate.program)
        if is_data and (build.task, len(build.calls)) != (CANDIDATE_TASK_QUANTUM_CIRCUIT, 1):
            raise invalid(
                "program",
                f"is OpenQASM, which is one circuit of gates, and {kind} needs a family or a Stim "
                "circuit. Send Python source that defines the entry",
            )
        trial = {**shared.trial, "seed": candidate.seed}
        return CheckedCandidate(shared.evaluator, build, trial, is_data)

    async def _shared_part(self, kind: str, given: Value, stage: Stage) -> CheckedCandidate:
        evaluator = find_evaluator(kind)
        if missing := " ".join(name for name, version in versions(kind).items() if not version):
            raise QassayError(
                "missing_dependency",
                f"The evaluator {kind} needs packages that the server lacks. "
                f"Run `pip install {missing}` there.",
            )
        config = evaluator.config.read(value_from_proto(given))
        if config.needs_completing:
            config = evaluator.config.read(await self._readers.complete(kind, config.as_json()))
        staged = evaluator.config_at(stage, config)
        return CheckedCandidate(
            EvaluatorIdentity(
                kind=kind,
                version=evaluator.version,
                fingerprint=fingerprint(kind, config.as_json()),
            ),
            BuildCandidateRequest(
                calls=[EntryCall(arguments=arguments) for arguments in evaluator.calls(staged)],
                task=CandidateTask.Value(f"CANDIDATE_TASK_{evaluator.task.upper()}"),
            ),
            {"kind": kind, "config": json.dumps(staged.as_json()), "stage": stage},
        )


def check_seed(seed: int) -> None:
    if seed < 0:
        raise invalid("seed", f"must be from 0 to 2^63 - 1, but is {seed}")
