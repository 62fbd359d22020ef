"""Observables of thousands of terms, which take their own routes through the engines."""

import tracemalloc

import numpy as np
import pytest

from qassay_engine.cost import Cost
from qassay_engine.gradients.covariances import whole_plan
from qassay_engine.gradients.engines.paths import sample_paths
from qassay_engine.gradients.measurement import measurement_settings
from qassay_engine.pauli import Pauli
from qassay_engine.resources import Resources
from support.engine_inputs import hea, lowered


def random_terms(n, count, seed):
    rng = np.random.default_rng(seed)
    masks = rng.integers(1, 2**n, (count, 2)).tolist()
    return {Pauli(x, z): float(np.exp(2 * rng.normal())) for x, z in masks}


def test_paths_of_many_terms_cover_a_closed_form():
    # After RY and RZ, a qubit's X and Y have a mean square of 1/4, and its Z of 1/2. A derivative
    # by RY has the same as the term, and one by RZ too unless the letter is Z.
    n, circuit = 8, hea(8, 1)
    circuit.data = [step for step in circuit.data if step.operation.num_qubits == 1]
    terms = random_terms(n, 6000, 0) | {Pauli(z=1): 30.0}
    expected = np.zeros((n, 2))
    for (x, z), c in terms.items():
        square = c**2 / 4 ** x.bit_count() / 2 ** (z & ~x).bit_count()
        expected += [[square * ((x | z) >> q & 1), square * (x >> q & 1)] for q in range(n)]
    cost, covered = Cost(lowered(circuit), terms), []
    for seed in range(6):
        found = sample_paths(cost, 16, seed, Resources())
        pairs = zip(sorted(found.variances), np.sort(expected.ravel()), strict=True)
        covered += [one.low <= value <= one.high for one, value in pairs]
        assert found.variance_mean.value == pytest.approx(expected.mean(), rel=0.03)
        assert found.variance_mean.high < 1.06 * found.variance_mean.low
    assert np.mean(covered) > 0.88


def test_each_term_joins_the_earliest_recent_setting_that_it_agrees_with():
    n, expected = 9, []
    terms = {p: c for p, c in random_terms(n, 4000, 1).items() if p.x != p.z}
    largest = max(terms.values())
    for pauli in sorted(terms, key=lambda p: -round(terms[p] / largest, 9)):
        own = {q: (pauli.x >> q & 1, pauli.z >> q & 1) for q in range(n) if pauli.support >> q & 1}
        fitting = (s for s in expected[-128:] if all(s[0].get(q, a) == a for q, a in own.items()))
        if (setting := next(fitting, None)) is None:
            expected.append(setting := ({}, []))
        setting[0].update(own)
        setting[1].append(pauli)
    assert len(expected) > 1500
    assert list(map(list, measurement_settings(terms))) == [members for _, members in expected]


def test_planning_the_shot_noise_takes_memory_in_proportion_to_the_settings():
    terms = random_terms(8, 4000, 2)
    cost = Cost(lowered(hea(8, 2)), terms)
    tracemalloc.start()
    whole_plan(cost, [{pauli: c} for pauli, c in terms.items()])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * len(terms)
