"""Hooks on the optimizers and models of qiskit-algorithms and the libraries that copy them."""

import sys
from functools import cache, partial
from typing import Any

import numpy as np
from qiskit.quantum_info import SparsePauliOp

from qassay_frontends import hooks
from qassay_frontends.hooks import Function
from qassay_frontends.qiskit import lineage, reading
from qassay_frontends.qiskit.observables import observable_to_text
from qassay_frontends.qiskit.primitives import primitive_facts
from qassay_frontends.readings import CircuitReading
from qassay_frontends.watching import Watcher
from qassay_frontends.weights import call_objective, nudged

_LIBRARIES = ("qiskit_algorithms", "qiskit_machine_learning", "qiskit_optimization")
_UNREADABLE = {
    "AdaptVQE.compute_minimum_eigenvalue": "uses AdaptVQE, which builds its circuit as it trains",
    "VarQTE.evolve": "evolves a state in time by a variational principle, which has no cost",
}


def watch(watcher: Watcher) -> None:
    for library in _LIBRARIES:
        hooks.after_import(f"{library}.optimizers", partial(_watch_optimizers, watcher))
    hooks.after_import("qiskit_algorithms", partial(_watch_unreadable, watcher))
    hooks.after_import("qiskit_machine_learning.neural_networks", partial(_watch_networks, watcher))


def _watch_optimizers(watcher: Watcher, optimizers: Any) -> None:
    def wrap(original: Function) -> Function:
        def minimize(optimizer: Any, fun: Function, x0: Any, *args: Any, **kwargs: Any) -> Any:
            start = np.array(x0, dtype=float)

            def skip(value: Any) -> Any:
                result = optimizers.OptimizerResult()
                result.x, result.fun = nudged(start), float(np.asarray(value).real.item())
                result.nfev = result.nit = 1
                return result

            return watcher.train(
                "minimizer",
                lambda: original(optimizer, fun, x0, *args, **kwargs),
                lambda: call_objective(fun, [start], {}, [0]),
                skip,
            )

        return minimize

    kinds = [optimizers.Optimizer]
    for kind in kinds:
        kinds += [found for found in kind.__subclasses__() if found not in kinds]
        if "minimize" in vars(kind):
            hooks.replace(kind, "minimize", wrap)


def _watch_unreadable(watcher: Watcher, algorithms: Any) -> None:
    def refuse(reason: str, original: Function, /, *args: Any, **kwargs: Any) -> Any:
        return watcher.refuse(reason, lambda: original(*args, **kwargs))

    modules = (algorithms, sys.modules.get("qiskit_algorithms.time_evolvers.variational"))
    for name, reason in _UNREADABLE.items():
        kind, _, method = name.partition(".")
        if owner := next(filter(None, (getattr(module, kind, None) for module in modules)), None):
            hooks.intercept(owner, method, refuse, reason)


def _watch_networks(watcher: Watcher, networks: Any) -> None:
    def create(original: Function, network: Any, /, *args: Any, **kwargs: Any) -> None:
        lineage.mark_as_data(kwargs.get("input_params") or ())
        original(network, *args, **kwargs)
        watcher.show("qiskit", type(network).__name__, cache(lambda: _read(network)))

    for kind in (networks.EstimatorQNN, networks.SamplerQNN):
        hooks.intercept(kind, "__init__", create)


def _read(network: Any) -> CircuitReading:
    operators = [SparsePauliOp(operator) for operator in getattr(network, "observables", ())]
    found = reading.read(network.circuit)._replace(
        data=[parameter.name for parameter in network.input_params], readout_count=len(operators)
    )
    primitive = getattr(network, "estimator", None) or getattr(network, "sampler", None)
    if noise := primitive_facts(primitive).get("simulator"):
        found = noise.added_to(found, network.circuit)
    if not operators:
        return found
    mean = SparsePauliOp.sum(operators) / len(operators)
    return found._replace(observable=partial(observable_to_text, mean))
