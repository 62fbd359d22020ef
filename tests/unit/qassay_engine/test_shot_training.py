"""The parts of a budget that take many points at once."""

import numpy as np
import pytest
from qiskit.quantum_info import SparsePauliOp, Statevector
from scipy.optimize import minimize, rosen, rosen_der

from qassay_engine.budget.lockstep import in_lockstep
from qassay_engine.errors import QassayError
from qassay_engine.resources import Resources
from qassay_engine.training import shot_noise
from qassay_engine.training.shot_noise import DeviceCost, ShotNoise
from support.engine_inputs import cost_of, hea, random_observable


def descend(start, gradient_at):
    try:
        return minimize(gradient_at, start, jac=True, method="L-BFGS-B").x
    except QassayError:
        return start


def test_runs_in_lockstep_end_as_they_do_alone_and_only_the_one_at_fault_fails():
    starts, sizes = np.random.default_rng(0).uniform(-1, 1, (5, 3)), []
    starts[2] = 1000

    def gradients(points):
        if (points > 900).any():
            raise QassayError("invalid_angle", "Out of range.")
        sizes.append(len(points))
        return rosen(points.T), rosen_der(points.T).T

    found = in_lockstep(descend, starts, gradients)
    for k in (0, 1, 3, 4):
        assert found[k].tolist() == descend(starts[k], lambda x: (rosen(x), rosen_der(x))).tolist()
    assert found[2].tolist() == [1000] * 3
    assert np.median(sizes) == 4


def test_an_error_that_a_run_does_not_catch_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        in_lockstep(descend, np.zeros((3, 2)), lambda points: 1 / 0)


@pytest.mark.parametrize("rotations", [("ry",), ("ry", "rz")])
def test_shot_noise_is_that_of_each_shifted_circuit(rotations, monkeypatch):
    monkeypatch.setattr(shot_noise, "_FLOATS_AT_ONCE", 1)
    rng, circuit = np.random.default_rng(1), hea(3, 2, rotations=rotations)
    cost = cost_of(circuit, random_observable(rng, 3, 20))
    noise = ShotNoise(DeviceCost(cost, cost.observable), Resources())
    matrices = [
        SparsePauliOp(
            ["".join("IXZY"[(x >> q & 1) + 2 * (z >> q & 1)] for q in (2, 1, 0)) for x, z in terms],
            list(terms.values()),
        ).to_matrix()
        for terms in noise.settings
    ]

    def variance(point):
        state = Statevector(circuit.assign_parameters(point)).data
        images = [matrix @ state for matrix in matrices]
        return sum(np.vdot(one, one).real - np.vdot(state, one).real ** 2 for one in images)

    points = rng.uniform(0, 6, (11, circuit.num_parameters))
    assert noise.variances(points) == pytest.approx(list(map(variance, points)))
    shifts = np.pi / 2 * np.eye(circuit.num_parameters)
    expected = [[variance(p + s) + variance(p - s) for s in shifts] for p in points[:3]]
    assert noise.shift_deviations(points[:3]) == pytest.approx(np.sqrt(expected) / 2)
