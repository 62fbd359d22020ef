"""What is read of scripts that use qiskit-machine-learning's quantum kernels."""

import numpy as np
import pytest
from qiskit.circuit.library import zz_feature_map
from qiskit.quantum_info import Statevector

from qassay_engine.errors import QassayError
from support.circuit_matrices import unitary
from support.script_readings import joined, read, scratch, weight_names  # noqa: F401

pytest.importorskip("qiskit_machine_learning")

HEAD = """
import numpy as np
from qiskit.circuit.library import *
from qiskit_machine_learning.kernels import *
X = np.random.default_rng(0).uniform(0, 1, (150, 2))
"""
TRAINABLE = """
ansatz = real_amplitudes(2, reps=1)
kernel = TrainableFidelityQuantumKernel(
    feature_map=ansatz.compose(zz_feature_map(2)), training_parameters=list(ansatz.parameters)
)
kernel.assign_training_parameters([0.3, 0.9, 1.4, 2.0])
"""


@pytest.mark.parametrize("use", ["", "kernel.evaluate(X)"])
def test_a_kernel_shows_a_feature_map_that_no_variable_holds(use):
    response = read(HEAD, "kernel = FidelityQuantumKernel(feature_map=zz_feature_map(2))", use)
    expected = Statevector(zz_feature_map(2).assign_parameters([0.4, 1.3])).data
    found = unitary(response.circuit, [0.4, 1.3])[:, 0]
    assert abs(np.vdot(expected, found)) == pytest.approx(1)
    assert not response.assumptions


def test_the_script_gets_the_librarys_own_matrix_and_errors():
    call, namespace = "kernel.evaluate(X[:3], X[[4, 1]])", {}
    exec(joined(HEAD, TRAINABLE, f"expected = {call}"), namespace)
    response = read(HEAD, TRAINABLE, f"np.save('found.npy', {call})")
    assert np.load("found.npy") == pytest.approx(namespace["expected"], abs=1e-9)
    assert weight_names(response) == [f"θ[{k}]" for k in range(4)]
    with pytest.raises(QassayError, match="incompatible dimensions"):
        read(HEAD, TRAINABLE, "kernel.evaluate(X, np.ones((2, 5)))")


def test_a_wide_kernel_is_made_up_and_says_so():
    kernel = "FidelityStatevectorKernel(feature_map=z_feature_map(40))"
    response = read(HEAD, f"assert {kernel}.evaluate(np.eye(40)).shape == (40, 40)")
    assert response.circuit.qubit_count == 40 and "made-up" in response.assumptions[0]


def test_of_two_kernels_either_can_be_chosen():
    code = [f"FidelityQuantumKernel(feature_map=zz_feature_map({n}))" for n in (2, 3)]
    assert "--circuit 1" in read(HEAD, *code).assumptions[0]
    assert read(HEAD, *code, circuit="1").circuit.qubit_count == 2


def test_a_trained_kernel_keeps_its_feature_map():
    training = """
        from qiskit_machine_learning.kernels.algorithms import QuantumKernelTrainer
        from qiskit_machine_learning.optimizers import COBYLA
        QuantumKernelTrainer(kernel, optimizer=COBYLA(6)).fit(X[:2], [0, 1])
    """
    response = read(HEAD, TRAINABLE, training)
    assert "support vector machine" in response.cost_refusal
    assert list(response.circuit.parameters) == ["x[0]", "x[1]", *(f"θ[{k}]" for k in range(4))]
