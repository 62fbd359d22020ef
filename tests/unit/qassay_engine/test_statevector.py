import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector
from qiskit.quantum_info import SparsePauliOp

from qassay_engine.draws import draw_points
from qassay_engine.errors import QassayError
from qassay_engine.gradients.engines.sampling import sample_gradients
from qassay_engine.resources import Resources
from qassay_engine.statevector import plan
from support.engine_inputs import (
    hea,
    plan_of,
    random_circuit,
    random_observable,
    random_pauli_circuit,
)
from support.statevector_oracles import qiskit_cost, qiskit_gradient

SEEDS = st.integers(0, 2**32)


def check_against_qiskit(circuit, observable, directions=None, draws=9):
    """Compares the last draw, which shares its vector with no other."""
    cost = plan_of(circuit, observable)
    costs, gradients = sample_gradients(cost, draws, "uniform", 5, Resources())
    point = draw_points(draws, circuit.num_parameters, "uniform", 5)[-1]
    directions = np.eye(len(point)) if directions is None else directions
    expected = qiskit_gradient(circuit, observable, point, directions)
    assert cost.constant + costs[-1] == pytest.approx(
        qiskit_cost(circuit, observable, point), abs=1e-10
    )
    np.testing.assert_allclose(directions @ gradients[-1], expected, atol=1e-10, rtol=0)
    return cost


def one_direction(rng, circuit):
    direction = rng.normal(size=(1, circuit.num_parameters))
    return direction / np.linalg.norm(direction)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(SEEDS, st.integers(1, 6))
def test_gradients_of_any_gates_match_qiskit(seed, n):
    rng = np.random.default_rng(seed)
    check_against_qiskit(random_circuit(rng, n, 14, 3), random_observable(rng, n))


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_states_larger_than_a_block_match_qiskit(seed, wide, monkeypatch):
    if wide:
        monkeypatch.setattr(plan, "WIDE_BITS", 11)
    rng = np.random.default_rng(seed)
    circuit = hea(12, 1, "cx").compose(
        random_pauli_circuit(rng, 12, 30).assign_parameters(ParameterVector("u", 30))
    )
    extra = random_circuit(rng, 12, 25)
    circuit.compose(
        QuantumCircuit.from_instructions(
            [i for i in extra.data if i.name != "initialize"], qubits=extra.qubits
        ).assign_parameters(ParameterVector("v", extra.num_parameters)),
        inplace=True,
    )
    cost = check_against_qiskit(
        circuit, random_observable(rng, 12, 30), one_direction(rng, circuit)
    )
    assert cost.width == 12


def test_twenty_qubits_match_a_closed_form_in_two_statevectors():
    # After a CX chain, the last qubit's Z is the parity of all, so C is a product of cosines.
    circuit = hea(20, 1, "cx", rotations=("rx",))
    cost = plan_of(circuit, "Z19")
    sample_gradients(plan_of(hea(2, 1), "Z0"), 1, "small", 0, Resources())
    tracemalloc.start()
    costs, gradients = sample_gradients(cost, 3, "small", 0, Resources())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    points = draw_points(3, 20, "small", 0)
    np.testing.assert_allclose(costs, np.cos(points).prod(axis=1), atol=1e-12)
    np.testing.assert_allclose(gradients, -np.tan(points) * costs[:, None], atol=1e-12)
    assert 2 * 16 * 2**20 < peak < 2.2 * 16 * 2**20


def test_thousands_of_rotations_near_a_half_turn_do_not_overflow():
    theta, count = Parameter("θ"), 1001
    circuit = QuantumCircuit(1)
    for _ in range(count):
        circuit.rx(theta * 1e-13 + np.pi, 0)
    circuit.ry(theta, 0)
    costs, gradients = sample_gradients(plan_of(circuit, "Z0"), 16, "uniform", 0, Resources())
    [points] = draw_points(16, 1, "uniform", 0).T
    np.testing.assert_allclose(costs, -np.cos(points), atol=1e-10)
    np.testing.assert_allclose(gradients[:, 0], np.sin(points), atol=1e-10)


@pytest.mark.parametrize("scale", [1, 1e3, 3e5, 1e7, 1e15])
def test_angles_of_any_size_keep_full_precision(scale):
    circuit = QuantumCircuit(1)
    circuit.ry(scale * Parameter("θ"), 0)
    costs, _ = sample_gradients(plan_of(circuit, "X0"), 4096, "uniform", 0, Resources())
    [points] = draw_points(4096, 1, "uniform", 0).T
    np.testing.assert_allclose(costs, np.sin(scale * points), atol=2e-15, rtol=0)


def test_light_cones_match_qiskit():
    rng = np.random.default_rng(0)
    circuit = hea(15, 2, fixed="t")
    terms = [("Z", [q], 1.0) for q in range(15)] + [("XY", [q, q + 1], 0.3) for q in range(14)]
    circuit = circuit.compose(hea(15, 1).assign_parameters(ParameterVector("u", 30)))
    observable = SparsePauliOp.from_sparse_list(terms, 15)
    with pytest.MonkeyPatch.context() as patch:  # As if the whole could not be held.
        patch.setattr("qassay_engine.statevector.cost_plan.holds", lambda _, width: width <= 14)
        assert len(plan_of(circuit, observable).parts) > 1
        assert len(check_against_qiskit(circuit, observable, one_direction(rng, circuit)).parts) > 1


def test_idle_qubits_and_parity_symmetries_cost_nothing():
    circuit = QuantumCircuit(200)
    for k, theta in enumerate(ParameterVector("t", 3)):
        circuit.rxx(theta, 50 * k, 50 * k + 50)
    assert plan_of(circuit, "Z0 + Z50 + Z100 + Z150").cost.whole.reduced.qubit_count == 3


def test_threads_do_not_change_a_bit():
    cost = plan_of(hea(9, 3, fixed="t"), "preset:tfim")
    one, many = (sample_gradients(cost, 700, "uniform", 1, Resources(k))[1] for k in (1, 3))
    assert np.array_equal(one, many)


def test_a_job_that_cannot_fit_is_refused_before_it_allocates():
    cost = plan_of(hea(26, 2, fixed="t"), "preset:global_z")
    tracemalloc.start()
    with pytest.raises(QassayError, match=r"needs 2,0\d\d MiB") as refusal:
        sample_gradients(cost, 16, "uniform", 0, Resources(memory_bytes=1 << 30))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert refusal.value.code == "out_of_memory"
    assert peak < 10 << 20


def test_an_undefined_angle_names_its_gate():
    circuit = QuantumCircuit(1)
    circuit.ry((Parameter("x") - 1).log(), 0)
    with pytest.raises(QassayError, match="the RY gate in instruction 0") as refusal:
        sample_gradients(plan_of(circuit, "Z0"), 64, "uniform", 0, Resources())
    assert refusal.value.code == "invalid_angle"


# With these features LLVM emits nothing past SSE2. The second also selects eight lanes, so
# both layouts are tested on any machine.
@pytest.mark.parametrize(("features", "lanes"), [("-sse3", 4), ("+avx512f,-sse3", 8)])
@pytest.mark.skipif(os.uname().machine != "x86_64", reason="The features are x86's.")
def test_both_vector_widths_are_right_without_avx(features, lanes):
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    program = (
        "import sys, pytest; from qassay_engine.statevector.vectors import LANES;"
        f"assert LANES == {lanes}; sys.exit(pytest.main(sys.argv[1:]))"
    )
    chosen = [__file__, "-q", "-p", "no:cacheprovider", "-k", "(block and 0) or twenty or overflow"]
    run = subprocess.run(
        [sys.executable, "-c", program, *chosen], env=environment, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr
