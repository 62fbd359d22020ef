"""The fault distance's shortcuts and searches, against Stim's search and against enumeration."""

import functools
import itertools
import math
import operator
import random
from collections import Counter

import pytest
import stim

from qassay_discovery.evaluators.qec_memory.config import Noise
from qassay_discovery.evaluators.qec_memory.distance import find_distance
from qassay_discovery.evaluators.qec_memory.layers import unroll
from qassay_discovery.evaluators.qec_memory.listing import read_listing
from qassay_discovery.evaluators.qec_memory.noise import add_noise
from qassay_discovery.evaluators.qec_memory.searches import (
    Mechanism,
    SearchBudget,
    search_errors,
    shortest_path,
)
from support.qec_memories import generated, surface, template


def noisy(circuit):
    return add_noise(unroll(read_listing(str(circuit))), Noise())


def distance_of(circuit, d=3):
    return find_distance(circuit.detector_error_model(decompose_errors=True), d)


def random_errors(rng, width):
    detectors = rng.randint(4, 9)
    return [
        Mechanism(
            frozenset(rng.sample(range(detectors), rng.choice([1, 2, 2, 2, width, width]))),
            rng.choice([0, 0, 0, 0, 1, 2, 3]),
        )
        for _ in range(rng.randint(4, 11))
    ]


def lightest_by_enumeration(errors):
    for weight in range(1, len(errors) + 1):
        for chosen in itertools.combinations(errors, weight):
            fired, flipped = (functools.reduce(operator.xor, p) for p in zip(*chosen, strict=True))
            if flipped and not fired:
                return weight
    return math.inf


@pytest.mark.parametrize("width", [2, 3, 4])
def test_searches_agree_with_enumeration(width):
    rng = random.Random(width)
    weights = set()
    for _ in range(250):
        errors = random_errors(rng, width)
        expected = lightest_by_enumeration(errors)
        weights.add(expected)
        for below in (math.inf, 3, 5, 6):
            assert search_errors(errors, below, SearchBudget(10**9), math.inf) == min(
                expected, below
            )
        if width == 2:
            assert (
                min(shortest_path(errors, k, math.inf, SearchBudget(10**9)) for k in (0, 1))
                == expected
            )
    assert weights >= {2, 3, 4, 5, math.inf}


def shuffled_memory(rng):
    """Returns a memory with extra noisy gates that cancel, and some detectors merged or dropped."""
    task = rng.choice(
        ["repetition_code:memory", *(f"surface_code:rotated_memory_{b}" for b in "xz")]
    )
    d = rng.choice([3, 4, 5] if "repetition" in task else [2, 3, 3])
    flat = generated(task)(d, rng.randint(1, 3)).flattened()
    qubits = [target.value for each in flat if each.name == "CX" for target in each.targets_copy()]
    lines = []
    for each in flat:
        if each.name == "DETECTOR" and lines[-1].startswith("DETECTOR") and rng.random() < 0.04:
            merged = f"{lines[-1]} {str(each).partition(') ')[2]}"
            lines += rng.choice([[], [merged], [merged, str(each)]])
            continue
        lines.append(str(each))
        if each.name == "TICK" and rng.random() < 0.08:
            a, b = rng.sample(sorted(set(qubits)), 2)
            lines += [f"{rng.choice(['CX', 'CY', 'CZ'])} {a} {b}", "TICK"] * 2
    return noisy("\n".join(lines))


def test_the_distance_agrees_with_stims_search_on_random_circuits():
    rng = random.Random(5)
    proofs = Counter()
    for _ in range(150):
        circuit = shuffled_memory(rng)
        try:
            found = distance_of(circuit)
        except ValueError:  # Its errors do not decompose.
            continue
        lightest = circuit.search_for_undetectable_logical_errors(
            dont_explore_detection_event_sets_with_size_above=99,
            dont_explore_edges_with_degree_above=99,
            dont_explore_edges_increasing_symptom_degree=False,
            canonicalize_circuit_errors=True,
        )
        assert found.weight == len(lightest)
        proofs[found.proof] += 1
    assert set(proofs) == {"shortest_paths", "sector_bound", "exhaustive_search"}
    assert min(proofs.values()) >= 10


@pytest.mark.parametrize(
    ("build", "d", "proof"), [(template, 15, "shortest_paths"), (surface, 9, "sector_bound")]
)
def test_shortcuts_prove_large_distances(build, d, proof):
    assert distance_of(noisy(build(d, d)), d) == (d, "graphlike+pruned+exact", proof)


def test_a_sector_bound_that_no_witness_meets_proves_nothing():
    # Within the sector D0, D1 two errors would do, but the second also fires D2 and D3.
    model = stim.DetectorErrorModel(
        """error(0.1) D0 L0\nerror(0.1) D0 ^ D2 D3\nerror(0.1) D2 D4\nerror(0.1) D4 D3
        error(0.1) D0 D1\nerror(0.1) D1 D5\nerror(0.1) D5 D6\nerror(0.1) D6"""
    )
    assert find_distance(model, 3) == (4, "exact_search", "exhaustive_search")
