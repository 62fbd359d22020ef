"""Chooses the reference circuit or the Hamiltonian that a script gives discovery as a target."""

import contextlib
from collections.abc import Mapping

import numpy as np

from qassay.v1 import runner_pb2 as pb
from qassay.v1.circuit_pb2 import Circuit
from qassay.v1.problem_pb2 import ORIGIN_READ
from qassay_engine.dense_state import final_state
from qassay_engine.errors import QassayError
from qassay_engine.observable import format_observable, parse_observable
from qassay_engine.pauli import Pauli, bits, support_of
from qassay_frontends.targets import (
    circuit_target,
    operator_framework,
    operator_target,
    qubit_order,
)
from qassay_runner.problems import guessing
from qassay_runner.problems.choosing import choose_problem
from qassay_runner.problems.guessing import NamedCircuit, listed
from qassay_runner.problems.watcher import ScriptWatcher
from qassay_runner.scripts.running import Script
from qassay_runner.scripts.text import COST_GLOBAL
from qassay_wire.circuits import circuit_from_proto
from qassay_wire.layouts import moved
from qassay_wire.limits import MAX_QUBITS
from qassay_wire.observables import named_qubits

Target = pb.BuildCircuitResponse

_MAX_COMPARED_QUBITS = 12


def choose_target(
    script: Script, watcher: ScriptWatcher, request: pb.BuildCircuitRequest
) -> Target:
    """Returns the target that the request names, or else the only one that could be meant.

    Raises:
        QassayError: There is none, or there are two, or it cannot be read.
    """
    target = _TargetChooser(script, watcher, request).target()
    target.assumptions.extend(script.notes)
    return target


class _TargetChooser:
    def __init__(
        self, script: Script, watcher: ScriptWatcher, request: pb.BuildCircuitRequest
    ) -> None:
        self._script, self._watcher, self._request = script, watcher, request
        self._variables = guessing.all_variables(script)
        self._operator_error: QassayError | None = None

    def target(self) -> Target:
        if name := self._request.source.circuit_variable:
            return self._named(name)
        wanted = self._request.target
        if wanted == pb.SCRIPT_TARGET_CIRCUIT:
            return self._only(self._circuits(), "circuit")
        if self._variables.get(COST_GLOBAL) is not None:
            return self._named(COST_GLOBAL)
        if wanted == pb.SCRIPT_TARGET_HAMILTONIAN or self._watcher.trainings:
            return self._own_cost() or self._only(self._operators(), "Pauli operator")
        if not (operators := self._operators()):
            return self._only(self._circuits(), "circuit or Pauli operator")
        circuits = {}
        with contextlib.suppress(QassayError):  # An ansatz does not compete with its Hamiltonian.
            circuits = self._circuits()
        return self._only(circuits | operators, "circuit or Pauli operator")

    def _named(self, name: str) -> Target:
        value = self._variables.get(name)
        if name == COST_GLOBAL and isinstance(value, str):
            width = max(named_qubits(value), default=0) + 1
            if guessing.global_circuits(self._script) or "preset" in value.lower():
                found, _ = guessing.guess_circuit(self._script, "")
                width = guessing.read_found(self._script, found).circuit.qubit_count
            text = format_observable(parse_observable(value, width))
            target = Target(framework="qiskit", circuit=Circuit(qubit_count=width), observable=text)
        elif framework := operator_framework(value):
            target = operator_target(framework, value)
        else:
            script = self._script
            circuits = [*guessing.global_circuits(script), *guessing.inner_circuits(script)]
            if not (named := [one for one in circuits if one.name == name]):
                names = dict.fromkeys([*(one.name for one in circuits), *self._operators()])
                raise QassayError(
                    "no_circuit",
                    f"No variable named '{name:.80}' holds a circuit or a Pauli operator. "
                    + (f"Choose {listed(list(names), 'or')}. " if names else "")
                    + "Save an array with numpy.save, and name that file.",
                )
            target = self._read(named[0])
        target.circuit_variable = name
        return target

    def _only(self, targets: Mapping[str, Target], noun: str) -> Target:
        if not targets:
            raise self._operator_error or QassayError(
                "no_circuit",
                f"The script leaves no {noun} in a variable. Assign one to a name, outside any "
                "function. Save an array with numpy.save, and name that file.",
            )
        if len(targets) > 1:
            file = self._request.source.filename
            raise QassayError(
                "ambiguous_circuit",
                f"The script has {len(targets)} circuits or operators that could be the target. "
                f"Name one, as {listed([f'{file}:{name}' for name in targets], 'or')}.",
            )
        ((name, target),) = targets.items()
        target.circuit_variable = name
        return target

    def _circuits(self) -> dict[str, Target]:
        """Returns the distinct circuits, without those that others were made from or into."""
        found = guessing.global_circuits(self._script) or guessing.inner_circuits(self._script)
        found = [one for one in found if not one.outline.transpiled_width] or found
        # A QNode's parameters have values, which a circuit's have not.
        found = [o for o in found if callable(o.circuit) or not o.outline.parameters] or found
        if not any(one.outline.parameters for one in found):
            found = [one for one in found if not one.outline.is_part] or found
        distinct: dict[str, Target] = {}
        for one in found:
            target = self._read(one)
            if not any(_act_alike(target.circuit, other.circuit) for other in distinct.values()):
                distinct[one.name] = target
        return distinct

    def _read(self, found: NamedCircuit) -> Target:
        if self._watcher.has_cut:
            raise QassayError(
                "no_circuit",
                "The script trains or loops for long, and was cut short, so its circuit may not "
                "have its final angles. Save the finished circuit as OpenQASM, and name that file.",
            )
        return circuit_target(found.framework, guessing.read_found(self._script, found))

    def _operators(self) -> dict[str, Target]:
        """Returns the distinct operators, without terms or parts of a sum that is also there."""
        found = [
            (name, value, framework)
            for name, value in self._variables.items()
            if isinstance(name, str) and (framework := operator_framework(value))
        ]
        # Cirq's operators are numbered alike, so that their terms can be compared.
        cirq_qubits = sorted({q for _, own, kind in found if kind == "cirq" for q in own.qubits})
        sums: dict[frozenset[tuple[Pauli, float]], tuple[str, Target]] = {}
        for name, value, framework in found:
            try:
                target = operator_target(framework, value, cirq_qubits * (framework == "cirq"))
            except QassayError as error:  # It may be only a step towards the Hamiltonian.
                self._operator_error = error
                continue
            terms = frozenset(parse_observable(target.observable, MAX_QUBITS).items())
            sums[terms] = name, operator_target(framework, value)
        strings = {terms: {pauli for pauli, _ in terms} for terms in sums}
        return dict(
            named
            for terms, named in sums.items()
            if not any(strings[terms] < other for other in strings.values())
        )

    def _own_cost(self) -> Target | None:
        """Returns the operator that the script was seen to minimize or measure, if there is one."""
        if not (self._watcher.trainings or self._watcher.uses):
            return None
        problem = choose_problem(self._script, self._watcher, self._request, None)
        if not problem.cost or problem.refusal or problem.cost_origin != ORIGIN_READ:
            return None
        reading = problem.reading
        width, layout = reading.circuit.qubit_count, list(reading.layout)
        terms = parse_observable(problem.cost, width)
        if layout and set(bits(support_of(terms))) <= set(layout):
            terms = moved(terms, [layout.index(q) if q in layout else 0 for q in range(width)])
            width = len(layout)
        premises = [f"The script's cost was read {premise}." for premise in problem.premises]
        return Target(
            framework=problem.framework,
            circuit=Circuit(qubit_count=width),
            observable=format_observable(terms),
            assumptions=[*qubit_order(reading.qubits), *premises],
        )


def _act_alike(first: Circuit, other: Circuit) -> bool:
    """Returns whether two circuits have one unitary, as one and its compiled copy do."""
    if not first.qubit_count == other.qubit_count <= _MAX_COMPARED_QUBITS:
        return False
    start = np.exp(2j * np.pi * np.random.default_rng(0).random(2**first.qubit_count))
    try:
        ours, theirs = (final_state(circuit_from_proto(one)[0], start) for one in (first, other))
    except QassayError:
        return False
    return np.allclose(ours * np.exp(1j * np.angle(np.vdot(ours, theirs))), theirs, 0, 1e-7)
