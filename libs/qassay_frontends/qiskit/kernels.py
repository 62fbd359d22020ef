"""Hooks on qiskit-machine-learning's quantum kernels, which show a feature map."""

from functools import cache, partial
from typing import Any

import numpy as np
from qiskit.quantum_info import Statevector

from qassay_engine.arrays import Floats
from qassay_frontends import hooks
from qassay_frontends.hooks import Function
from qassay_frontends.qiskit import reading
from qassay_frontends.qiskit.primitives import primitive_facts
from qassay_frontends.readings import CircuitReading
from qassay_frontends.watching import Watcher

# The states of all the rows are simulated if that takes about a second or less.
_MAX_GATES, _MAX_AMPLITUDE_UPDATES = 20_000, 1 << 26


def watch(watcher: Watcher) -> None:
    hooks.after_import("qiskit_machine_learning.kernels", partial(_watch_kernels, watcher))
    hooks.after_import(
        "qiskit_machine_learning.kernels.algorithms", partial(_watch_trainer, watcher)
    )


def _watch_kernels(watcher: Watcher, kernels: Any) -> None:
    def create(original: Function, kernel: Any, /, *args: Any, **kwargs: Any) -> None:
        original(kernel, *args, **kwargs)
        watcher.show("qiskit", type(kernel).__name__, cache(lambda: _read(kernel)))

    def wrap(original: Function) -> Function:
        def evaluate(kernel: Any, x_vec: Any, y_vec: Any = None) -> Any:
            run = partial(original, kernel, x_vec, y_vec)
            return watcher.shorten(run, partial(_quick_matrix, kernel, x_vec, y_vec))

        return evaluate

    hooks.intercept(kernels.BaseKernel, "__init__", create)
    for kind in (kernels.FidelityQuantumKernel, kernels.FidelityStatevectorKernel):
        hooks.replace(kind, "evaluate", wrap)


def _watch_trainer(watcher: Watcher, algorithms: Any) -> None:
    def fit(original: Function, trainer: Any, /, *args: Any, **kwargs: Any) -> Any:
        run = partial(original, trainer, *args, **kwargs)
        if type(trainer.loss).__name__ != "SVCLoss":
            return run()
        return watcher.refuse("trains a kernel on the fit of a support vector machine", run)

    hooks.intercept(algorithms.QuantumKernelTrainer, "fit", fit)


def _read(kernel: Any) -> CircuitReading:
    circuit, weights = kernel.feature_map, set(getattr(kernel, "training_parameters", ()))
    features = [parameter.name for parameter in circuit.parameters if parameter not in weights]
    found = reading.read(circuit)._replace(data=features)
    noise = _noise_of(kernel)
    return noise.added_to(found, circuit) if noise else found


def _noise_of(kernel: Any) -> Any:
    sampler = getattr(getattr(kernel, "fidelity", None), "_sampler", None)
    return primitive_facts(sampler).get("simulator")


def _quick_matrix(kernel: Any, x_vec: Any, y_vec: Any) -> tuple[Floats, bool]:
    """Returns a matrix in place of the kernel's, and whether it is made up.

    The library runs a circuit for each pair of rows, where one state for each row will do.
    """
    left, right = kernel._validate_input(x_vec, y_vec)
    tables = [left, left if right is None else right]
    if hasattr(kernel, "training_parameters"):
        tables = [kernel._parameter_array(table) for table in tables]
    rows, places = np.unique(np.vstack(tables).astype(float), axis=0, return_inverse=True)
    first, second = np.split(places.ravel(), [len(left)])
    circuit = kernel.feature_map
    gate_count = len(rows) * len(circuit.decompose())
    is_slow = gate_count > _MAX_GATES or gate_count << circuit.num_qubits > _MAX_AMPLITUDE_UPDATES
    if is_slow or _noise_of(kernel):
        from scipy.spatial.distance import cdist

        return 1 / (1 + cdist(rows[first], rows[second], "sqeuclidean")), True
    states = np.array([Statevector(circuit.assign_parameters(row)).data for row in rows])
    # A script's own subclass may compute its entries in another way.
    is_subclass = not type(kernel).__module__.startswith("qiskit_machine_learning.")
    return np.abs(states[first].conj() @ states[second].T) ** 2, is_subclass
