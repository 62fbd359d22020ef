"""Divides a batch into jobs that IBM accepts, and chooses each job's options."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from qiskit import QuantumCircuit

# IBM's limit on the circuits times the shots of one Sampler job.
MAX_EXECUTIONS = 10_000_000


class JobPlan(NamedTuple):
    """One Sampler job.

    Attributes:
        indices: The places of its circuits in the batch.
        suppresses_errors: Whether it has dynamical decoupling and gate twirling.
        options: The Sampler's.
    """

    indices: list[int]
    suppresses_errors: bool
    options: dict[str, Any]


def plan_jobs(circuits: Sequence[QuantumCircuit], shots: int) -> list[JobPlan]:
    """Returns as few jobs as will do.

    The client refuses both decoupling and twirling for a job with any control flow, so such
    circuits go apart, and the others keep both.
    """
    twirl_count, shots_per_twirl = twirling_shape(shots)
    plans = []
    for suppresses in (True, False):
        indices = [i for i, c in enumerate(circuits) if c.has_control_flow_op() != suppresses]
        size = max(1, MAX_EXECUTIONS // (twirl_count * shots_per_twirl if suppresses else shots))
        for start in range(0, len(indices), size):
            part = indices[start : start + size]
            twirling: dict[str, int] = {"enable_gates": suppresses, "enable_measure": False}
            if suppresses:
                twirling["num_randomizations"] = twirl_count
                twirling["shots_per_randomization"] = shots_per_twirl
            options = {
                "dynamical_decoupling": {"enable": suppresses, "sequence_type": "XpXm"},
                "twirling": twirling,
                "max_execution_time": math.ceil(10 + 3 * (2.4 + 0.00023 * len(part) * shots)),
            }
            plans.append(JobPlan(part, suppresses, options))
    return plans


def twirling_shape(shots: int) -> tuple[int, int]:
    """Returns how many twirled versions of a circuit to run, and the shots of each.

    Left to itself, the client would run 1,024 shots for 1,000, and 64 for 10. This keeps within a
    factor of two of its number of versions, and takes the one that wastes the fewest shots.

    Examples:
        >>> [twirling_shape(shots) for shots in (10, 1000, 1024, 1009)]
        [(1, 10), (20, 50), (16, 64), (10, 101)]
    """
    usual = math.ceil(shots / max(64, math.ceil(shots / 32)))
    counts = range(math.ceil(usual / 2), 2 * usual + 1)
    count = min(counts, key=lambda count: (-shots % count, abs(count - usual)))
    return count, math.ceil(shots / count)
