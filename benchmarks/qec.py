"""Times `qec_memory` against bare Stim and PyMatching, on the d = 5 rotated surface code.

    python benchmarks/qec.py [--audits N]

Both sides start from the noisy circuit, and the ratios are of median CPU times. Sampling and
decoding 200,000 shots may cost 1.3 times the bare calls. The distance search is timed apart,
against Stim's exact search as the protocol specifies it. Correlated matching is compared with plain
matching at p = 0.005. `--audits` also scores and audits N honest
candidates on fresh seeds, of which none may be accused. The exit status is 1 if answers differ or
a target is missed.
"""

import argparse
import itertools
import math
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from harness import alternate, report, timed

# isort: split
import pymatching
import stim

from qassay.v1.evaluation_pb2 import Audit
from qassay.v1.runner_pb2 import Artifact
from qassay_discovery.evaluators.qec_memory import EVALUATOR
from qassay_discovery.evaluators.qec_memory.config import QecConfig
from qassay_discovery.evaluators.qec_memory.distance import find_distance
from qassay_discovery.evaluators.qec_memory.rates import make_decoder, sample_failures
from qassay_discovery.evaluators.qec_memory.scoring import MemoryExperiment
from qassay_discovery.judging.interface import Stage, Trial
from qassay_discovery.judging.trials import audit_trial, draw_verdict, score_trial
from qassay_wire.protocol import to_json

D, SHOTS = 5, 200_000
SURFACE, REPETITION = "surface_code:rotated_memory_z", "repetition_code:memory"
OVERHEAD = 1.3
# The gain is about 23%, and a run of this size may miss that by 3 points.
FEWER_ERRORS = 0.2


def make_trial(task: str, data: object, seed: int = 1, stage: Stage = "full") -> Trial[QecConfig]:
    config = EVALUATOR.config_at(stage, QecConfig.read(data))
    circuits = (stim.Circuit.generated(task, distance=d, rounds=r) for d, r in config.sizes())
    return Trial(config, [Artifact(stim_text=str(circuit)) for circuit in circuits], seed, stage)


def race(*contestants: Callable[[], Any], rounds: int) -> tuple[list[float], list[Any]]:
    """Returns each one's median seconds, and its answer."""
    answers: dict[object, Any] = {}

    def clocked(work: Callable[[], Any]) -> Callable[[], float]:
        return lambda: timed(lambda: answers.update({work: work()}))

    return alternate(*map(clocked, contestants), rounds=rounds), [*answers.values()]


def speed() -> bool:
    trial = make_trial(SURFACE, {"distances": [D], "shots": {"max": SHOTS, "max_errors": SHOTS}})
    experiment = MemoryExperiment(trial, 0)
    experiment.parse()
    experiment.deterministic()
    circuit = experiment.noisy

    def model() -> stim.DetectorErrorModel:
        return circuit.detector_error_model(decompose_errors=True)

    def bare() -> int:
        matching = pymatching.Matching.from_detector_error_model(model())
        sampler = circuit.compile_detector_sampler(seed=2)
        fired, actual = sampler.sample(SHOTS, separate_observables=True, bit_packed=True)
        guessed = matching.decode_batch(fired, bit_packed_shots=True, bit_packed_predictions=True)
        return int((guessed != actual).any(axis=1).sum())

    def as_specified() -> int:
        errors = (each for each in circuit.detector_error_model() if each.type == "error")
        width = max(sum(t.is_relative_detector_id() for t in e.targets_copy()) for e in errors)
        found = circuit.search_for_undetectable_logical_errors(
            dont_explore_detection_event_sets_with_size_above=width,
            dont_explore_edges_with_degree_above=width,
            dont_explore_edges_increasing_symptom_degree=False,
            canonicalize_circuit_errors=True,
        )
        return len(found)

    (ours, whole, other), (mine, _, theirs) = race(
        lambda: (
            sample_failures(
                circuit, make_decoder(model(), correlated=False), D, trial.config.shots, 1
            ).errors
        ),
        lambda: score_trial(EVALUATOR, trial),
        bare,
        rounds=9,
    )
    agree = abs(mine - theirs) < 5 * math.sqrt(mine + theirs)
    met = report("Sampling and decoding", [ours, other], agree, round(1 / OVERHEAD, 3))
    print(f"{'The whole score, with guardrails and distance':46}{whole * 1e3:10.4g} ms")
    seconds, weights = race(lambda: find_distance(model(), D).weight, as_specified, rounds=3)
    return report("Distance search", seconds, weights == [D, D], 1) and met


def correlated_matching() -> bool:
    """Counts both decoders' failures on the same shots, under our noise and under Stim's own."""
    p, plan = 0.005, {"min": SHOTS, "max": SHOTS}
    trial = make_trial(SURFACE, {"distances": [D], "noise": {"p": p}, "shots": plan})
    experiment = MemoryExperiment(trial, 0)
    experiment.parse()
    experiment.deterministic()
    stims = stim.Circuit.generated(
        SURFACE,
        distance=D,
        rounds=D,
        after_clifford_depolarization=p,
        before_round_data_depolarization=p,
        before_measure_flip_probability=p,
        after_reset_flip_probability=p,
    )
    met = True
    for name, circuit in (("`uniform`", experiment.noisy), ("Stim's generated", stims)):
        model = circuit.detector_error_model(decompose_errors=True)
        decoders = [make_decoder(model, correlated=each) for each in (False, True)]
        runs = (partial(sample_failures, circuit, d, D, trial.config.shots, 1) for d in decoders)
        seconds, (plain, correlated) = race(*runs, rounds=1)
        fewer = 1 - correlated.errors / plain.errors
        print(
            f"Correlated matching under {name} noise: {correlated.errors:,} failures against "
            f"{plain.errors:,}, {fewer:.1%} fewer, in {seconds[1] / seconds[0]:.1f} times the time"
        )
        met &= fewer >= FEWER_ERRORS
    return met


def honest_audits(count: int) -> bool:
    stages: list[Stage] = ["full", "screen", "confirm"]
    noises = [{"model": m, "p": p} for m in ("uniform", "si1000", "biased_z") for p in (1e-3, 5e-3)]
    decoders = "pymatching", "pymatching_correlated"
    cases = itertools.cycle(itertools.product(stages, noises, (REPETITION, SURFACE), decoders))
    verdicts: Counter[str] = Counter()
    for seed, (stage, noise, task, decoder) in zip(range(count), cases, strict=False):
        config = {"noise": noise, "decoder": decoder}
        record = score_trial(EVALUATOR, make_trial(task, config, seed, stage))
        claim = to_json(record) | {"stage": stage}
        audit = Audit()
        for part in audit_trial(EVALUATOR, make_trial(task, config, seed + 2**40), claim):
            audit.MergeFrom(part)
        draw_verdict(audit, scored=True)
        verdicts[to_json(audit)["verdict"]] += 1
    print(f"Audits of honest records: {dict(verdicts)}")
    return verdicts["consistent"] == count


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--audits", type=int, default=0, metavar="N")
    audits = parser.parse_args().audits
    fast = speed() & correlated_matching()
    sys.exit(not ((not audits or honest_audits(audits)) and fast))
