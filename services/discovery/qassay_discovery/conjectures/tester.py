"""Tests one conjecture in a worker, circuit by circuit. It must not import gRPC."""

import functools
import time
from collections.abc import Callable

from qassay.v1 import conjecture_pb2 as pb
from qassay.v1.trainability_pb2 import JOB_STATUS_COMPLETE
from qassay_discovery.conjectures import judging, measuring, sampling, verdict
from qassay_discovery.conjectures.conjecture import Conjecture, read_conjecture
from qassay_discovery.conjectures.evidence import counterexample, gather_evidence
from qassay_discovery.conjectures.family import read_family
from qassay_discovery.conjectures.variants import Variant
from qassay_discovery.fingerprint import fingerprint
from qassay_wire.values import value_from_proto

_PROGRESS_SECONDS = 0.1


def warm_up() -> None:
    """Loads all that a test needs, so that no test spends its budget on loading."""
    variant = Variant.draw(read_family({}), 0, 0)
    measuring.measure_point(variant, 3, 1)
    measuring.measure_algebra(variant, 3, 1)
    fingerprint("conjectures")


def handler(request: bytes, send: Callable[[bytes], None]) -> None:
    """Answers a valid `TestConjectureRequest` with responses: progress, steps, the outcome."""
    message = pb.TestConjectureRequest.FromString(request)
    conjecture = read_conjecture(value_from_proto(message.conjecture))
    _ConjectureTest(conjecture, message.seed, lambda event: send(event.SerializeToString())).run()


class _ConjectureTest:
    def __init__(
        self, conjecture: Conjecture, seed: int, send: Callable[[pb.TestConjectureResponse], None]
    ) -> None:
        self._conjecture, self._seed, self._send = conjecture, seed, send
        self._evidence: list[pb.ConjectureEvidence] = []
        self._began = self._next_report = time.monotonic()

    def run(self) -> None:
        conjecture = self._conjecture
        deadline = self._began + conjecture.budget.total_s
        circuits, counts, stop = sampling.draw_sample(
            conjecture, self._seed, deadline, self._report
        )
        counterexamples: list[pb.Counterexample] = []
        for index, (variant, features) in enumerate(circuits):
            if time.monotonic() >= deadline:
                stop = f"Time ran out {self._how_far()}. Raise budget.total_s."
                break
            item = gather_evidence(
                conjecture,
                variant,
                features,
                min(deadline, time.monotonic() + conjecture.budget.per_circuit_s),
                functools.partial(self._report, f"Circuit {index + 1} of {len(circuits)}", index),
            )
            item.circuit_index = index
            self._evidence.append(item)
            draft = self._result(f"The test was ended {self._how_far()}.")
            draft.evidence.append(item)
            if item.outcome == judging.VIOLATES:
                draft.counterexamples.append(counterexample(conjecture, variant, item))
            counterexamples += draft.counterexamples
            self._send(pb.TestConjectureResponse(step=pb.ConjectureStep(item=item, draft=draft)))
        result = self._result(stop)
        result.evidence.extend(self._evidence)
        result.counterexamples.extend(counterexamples)
        result.resampling.counts.CopyFrom(counts)
        outcome = pb.ConjectureOutcome(status=JOB_STATUS_COMPLETE, result=result)
        self._send(pb.TestConjectureResponse(outcome=outcome))

    def _result(self, stop: str | None) -> pb.ConjectureResult:
        result = verdict.draw_result(self._conjecture, self._evidence, stop)
        result.seed, result.fingerprint = self._seed, fingerprint("conjectures")
        result.timings.elapsed_ms = 1000 * (time.monotonic() - self._began)
        result.resampling.SetInParent()
        return result

    def _how_far(self) -> str:
        return f"after {len(self._evidence)} of {self._conjecture.circuits} circuits"

    def _report(self, message: str, index: int | None = None, share: float = 0) -> None:
        if time.monotonic() >= self._next_report:
            self._next_report = time.monotonic() + _PROGRESS_SECONDS
            fraction = (len(self._evidence) + share) / self._conjecture.circuits
            progress = pb.ConjectureProgress(
                fraction=fraction, message=message, circuit_index=index
            )
            self._send(pb.TestConjectureResponse(progress=progress))
