"""Samples and decodes a noisy circuit, and turns the failures into rates with intervals."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pymatching
import stim  # type: ignore[import-untyped]

from qassay_discovery.evaluators.qec_memory.config import Shots

_Z95 = 1.959963984540054
_SMALLEST_BATCH, _LARGEST_BATCH = 2000, 50_000
_BITS_AT_ONCE = 2**27
_LOWEST_RATE = 1e-15

Decoder = Callable[[np.ndarray], np.ndarray]
"""Guesses each shot's observables from its detectors. Both are packed into bytes."""


@dataclass(frozen=True)
class FailureCount:
    """The logical failures among some shots of an experiment."""

    shots: int
    errors: int
    rounds: int

    @property
    def per_shot(self) -> float:
        return self.errors / self.shots

    @property
    def per_shot_ci95(self) -> tuple[float, float]:
        """Returns Wilson's interval."""
        centre = self.errors + _Z95**2 / 2
        reach = _Z95 * math.sqrt(self.errors * (1 - self.per_shot) + _Z95**2 / 4)
        total = self.shots + _Z95**2
        low = (centre - reach) / total if self.errors else 0.0
        return low, 1.0 if self.errors == self.shots else (centre + reach) / total

    @property
    def per_round(self) -> float:
        return self._per_round(self.per_shot)

    @property
    def per_round_ci95(self) -> tuple[float, float]:
        low, high = self.per_shot_ci95
        return self._per_round(low), self._per_round(high)

    @property
    def saturated(self) -> bool:
        return self.per_shot >= 0.5

    @property
    def fitness(self) -> float:
        return -math.log10(max(self.per_round_ci95[1], _LOWEST_RATE))

    def _per_round(self, rate: float) -> float:
        return 0.5 if rate >= 0.5 else abs(math.expm1(math.log1p(-2 * rate) / self.rounds)) / 2


def make_decoder(model: stim.DetectorErrorModel, *, correlated: bool) -> Decoder:
    """Raises ValueError if PyMatching cannot use the model."""
    matching = pymatching.Matching.from_detector_error_model(model, enable_correlations=correlated)
    return partial(
        matching.decode_batch,
        bit_packed_shots=True,
        bit_packed_predictions=True,
        enable_correlations=correlated,
    )


def sample_failures(
    circuit: stim.Circuit, decode: Decoder, rounds: int, plan: Shots, seed: int
) -> FailureCount:
    """Samples in growing batches until `plan` says to stop.

    A seed gives the same shots with the same build of Stim on the same type of processor.
    """
    sampler = circuit.compile_detector_sampler(seed=seed)
    bits = circuit.num_detectors + circuit.num_measurements + 2 * circuit.num_qubits
    at_once = max(256, _BITS_AT_ONCE // bits)
    shots = errors = 0
    goal = plan.min
    while shots < goal:
        count = min(goal - shots, at_once)
        fired, actual = sampler.sample(count, separate_observables=True, bit_packed=True)
        errors += int(np.count_nonzero((decode(fired) != actual).any(axis=1)))
        shots += count
        if shots == goal and errors < plan.max_errors:
            goal = min(plan.max, shots + min(max(shots // 2, _SMALLEST_BATCH), _LARGEST_BATCH))
    return FailureCount(shots, errors, rounds)


def suppression(smaller: FailureCount, larger: FailureCount) -> dict[str, Any]:
    """Returns Λ, the factor by which the larger code's rate per round is lower."""
    pair = (smaller, larger)
    if any(tally.saturated or not tally.errors for tally in pair):
        reason = "A rate is saturated." if smaller.saturated or larger.saturated else "A rate is 0."
        return {"value": None, "ci95": None, "verdict": None, "reason": reason}
    value = smaller.per_round / larger.per_round
    widths = [math.log(high / low) / 2 for low, high in (tally.per_round_ci95 for tally in pair)]
    factor = math.exp(math.hypot(*widths))
    low, high = value / factor, value * factor
    verdict = "suppressing" if low > 1 else "anti-suppressing" if high < 1 else "inconclusive"
    return {"value": value, "ci95": [low, high], "verdict": verdict}
