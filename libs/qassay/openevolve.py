"""Lets OpenEvolve score its programs with qassay. These three lines are a whole evaluator file:

from qassay.openevolve import referee
stages = referee(target="w5")
evaluate, evaluate_stage1, evaluate_stage2, evaluate_stage3 = stages
"""

import atexit
import functools
import json
import logging
import math
import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from qassay._calls.arguments import Stage
from qassay.client import Client
from qassay_engine.errors import QassayError

__all__ = ["Stages", "referee"]

_logger = logging.getLogger(__name__)

_Function = Callable[[str | os.PathLike[str]], dict[str, float]]


class Stages(NamedTuple):
    """The functions that OpenEvolve looks for. Each takes a program's path, and never raises.

    Each returns `combined_score`, which is 0 for a program that is rejected, fails, runs out of
    time or is found to be an exploit. Otherwise it is the fitness, or e^(fitness − 1) below 1,
    so that it is always positive. The record's objectives and descriptors come with it.

    Attributes:
        evaluate: The full score, and an audit.
        evaluate_stage1: The screening score.
        evaluate_stage2: The full score.
        evaluate_stage3: The score under another seed, and an audit.
    """

    evaluate: _Function
    evaluate_stage1: _Function
    evaluate_stage2: _Function
    evaluate_stage3: _Function


def referee(
    evaluator: str | None = None,
    config: Mapping[str, Any] | None = None,
    *,
    target: Any = None,
    coupling: Any = None,
    device: str | None = None,
    seed: int = 0,
    entry: str = "build",
    timeout: float = 240,
    server: str | None = None,
) -> Stages:
    """Returns OpenEvolve's four functions for one of our evaluators.

    Args:
        evaluator, config, target, coupling, device, seed, entry: As for `Client.evaluate`.
        timeout: The most seconds for each function. Keep it below OpenEvolve's own
            `evaluator.timeout`, by default 300, at which it keeps the earlier stage's score.
        server: As for `Client`.

    Raises:
        QassayError: The evaluator, config or target is wrong, or the server cannot be reached.
    """
    from qassay_wire.discovery import read_seed

    client, seed = _client(server), read_seed(seed)
    asked = client.read_target(target, evaluator, config, coupling=coupling, device=device)
    evaluator, config = asked.evaluator, asked.config
    descriptors = _checked_descriptors(server, evaluator, json.dumps(config), entry)

    def score(program: Path, stage: Stage, seed: int, audited: bool) -> dict[str, float]:
        deadline = time.monotonic() + timeout
        record = client.evaluate(
            program, evaluator, config, seed=seed, stage=stage, entry=entry, timeout=timeout
        )
        if cause := record.rejection or record.failure:
            raise QassayError(record.status, cause.message)
        assert record.fitness is not None
        combined = record.fitness if record.fitness >= 1 else math.exp(record.fitness - 1)
        metrics = {key: float(objective.value) for key, objective in record.objectives.items()}
        metrics |= {key: float(value) for key, value in record.descriptors.items()}
        if audited:
            left = deadline - time.monotonic()
            audit = client.audit(program, record, config, entry=entry, timeout=left)
            if audit.verdict == "exploit":
                raise QassayError(audit.verdict, " ".join(audit.reasons))
            metrics["audit_consistent"] = float(audit.verdict == "consistent")
        return {"combined_score": combined, **metrics}

    def score_or_zero(
        program_path: str | os.PathLike[str], *, stage: Stage, seed: int, audited: bool
    ) -> dict[str, float]:
        try:
            return score(Path(program_path), stage, seed, audited)
        except Exception as error:
            _logger.warning("%s scores 0 at the %s stage: %r", program_path, stage, str(error))
            # OpenEvolve stops if a program lacks a feature that its grid uses.
            return dict.fromkeys(["combined_score", *descriptors], 0.0)

    return Stages(
        functools.partial(score_or_zero, stage="full", seed=seed, audited=True),
        functools.partial(score_or_zero, stage="screen", seed=seed, audited=False),
        functools.partial(score_or_zero, stage="full", seed=seed, audited=False),
        functools.partial(score_or_zero, stage="confirm", seed=seed ^ 1, audited=True),
    )


# OpenEvolve runs the evaluator file again for each program, so what is slow is kept here.
@functools.cache
def _client(server: str | None) -> Client:
    client = Client(server)
    atexit.register(client.close)
    return client


@functools.cache
def _checked_descriptors(server: str | None, kind: str, config: str, entry: str) -> list[str]:
    client = _client(server)
    # An empty program only earns a failed record, so whatever this raises is the request's fault.
    client.evaluate_many(["pass"], kind, json.loads(config), entry=entry)
    (described,) = (found for found in client.evaluators() if found.kind == kind)
    return [descriptor.key for descriptor in described.descriptors]
