"""Chooses the reference circuit, array or Hamiltonian that a script gives discovery as a target."""

import contextlib
from collections.abc import Mapping

import numpy as np

from qassay.v1 import runner_pb2 as pb
from qassay.v1.circuit_pb2 import Circuit
from qassay.v1.problem_pb2 import ORIGIN_READ
from qassay_engine.arrays import Complexes
from qassay_engine.dense_state import final_state
from qassay_engine.errors import QassayError
from qassay_engine.observable import format_observable, parse_observable
from qassay_engine.pauli import Pauli, bits, support_of
from qassay_frontends import circuit_framework
from qassay_frontends.targets import (
    circuit_target,
    gate_as_circuit,
    is_gate,
    operator_framework,
    operator_target,
    qubit_order,
)
from qassay_runner.problems import guessing
from qassay_runner.problems.choosing import choose_problem
from qassay_runner.problems.guessing import NamedCircuit, listed
from qassay_runner.problems.target_arrays import array_of, array_target, likely_arrays
from qassay_runner.problems.watcher import ScriptWatcher
from qassay_runner.scripts.running import Script
from qassay_runner.scripts.text import COST_GLOBAL
from qassay_wire.circuits import circuit_from_proto
from qassay_wire.layouts import moved
from qassay_wire.limits import MAX_QUBITS
from qassay_wire.observables import named_qubits

Target = pb.BuildCircuitResponse

_MAX_COMPARED_QUBITS = 12
_KINDS: dict[int, str] = {
    pb.SCRIPT_TARGET_ANY: "circuit, Pauli operator or array",
    pb.SCRIPT_TARGET_CIRCUIT: "circuit or matrix",
    pb.SCRIPT_TARGET_STATE: "circuit or amplitudes",
    pb.SCRIPT_TARGET_HAMILTONIAN: "Pauli operator or matrix",
}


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
        if wanted in (pb.SCRIPT_TARGET_CIRCUIT, pb.SCRIPT_TARGET_STATE):
            return self._only(self._with_arrays(self._circuits()))
        if self._variables.get(COST_GLOBAL) is not None:
            return self._named(COST_GLOBAL)
        if wanted == pb.SCRIPT_TARGET_HAMILTONIAN:
            return self._own_cost() or self._only(self._operators() or self._with_arrays({}))
        if self._watcher.trainings:
            return self._own_cost() or self._only(self._operators(), "Pauli operator")
        if not (operators := self._operators()):
            return self._only(self._with_arrays(self._circuits()))
        circuits = {}
        with contextlib.suppress(QassayError):  # An ansatz does not compete with its Hamiltonian.
            circuits = self._circuits()
        target = self._only(circuits | operators)
        # An operator's eigenvectors lie beside it as often as its evolution does.
        if others := list(likely_arrays(self._variables, wanted, target.circuit)):
            file = self._request.source.filename
            choices = listed([f"{file}:{name}" for name in others], "or")
            target.assumptions.append(f"For an array in its place, name {choices}.")
        return target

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
        elif is_gate(value):
            circuit = gate_as_circuit(value)
            target = self._read(NamedCircuit(name, circuit, circuit_framework(circuit) or "", {}))
        elif (array := array_of(value)) is not None:
            target = self._read_array(array)
        else:
            script = self._script
            circuits = [*guessing.global_circuits(script), *guessing.inner_circuits(script)]
            if not (named := [one for one in circuits if one.name == name]):
                arrays = likely_arrays(self._variables, self._request.target)
                names = dict.fromkeys([*(c.name for c in circuits), *self._operators(), *arrays])
                raise QassayError(
                    "no_circuit",
                    f"No variable named '{name:.80}' holds a {_KINDS[pb.SCRIPT_TARGET_ANY]}."
                    + (f" Choose {listed(list(names), 'or')}." if names else ""),
                )
            target = self._read(named[0])
        target.circuit_variable = name
        return target

    def _only(self, targets: Mapping[str, Target], noun: str = "") -> Target:
        noun = noun or _KINDS[self._request.target]
        if not targets:
            raise self._operator_error or QassayError(
                "no_circuit",
                f"The script leaves no {noun} in a variable. Assign one to a name, outside any "
                "function.",
            )
        if len(targets) > 1:
            file = self._request.source.filename
            raise QassayError(
                "ambiguous_circuit",
                f"The script has {len(targets)} variables that could be the target. "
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

    def _with_arrays(self, circuits: dict[str, Target]) -> dict[str, Target]:
        """Returns the circuits, and the arrays that compete with them."""
        if len(circuits) > 1:
            return circuits
        beside = next((target.circuit for target in circuits.values()), None)
        arrays = likely_arrays(self._variables, self._request.target, beside)
        return circuits | {name: self._read_array(array) for name, array in arrays.items()}

    def _read(self, found: NamedCircuit) -> Target:
        self._require_whole_run("angles. Save the finished circuit as OpenQASM")
        return circuit_target(found.framework, guessing.read_found(self._script, found))

    def _read_array(self, array: Complexes) -> Target:
        self._require_whole_run("numbers. Save the finished array with numpy.save")
        return array_target(array, self._script.code)

    def _require_whole_run(self, advice: str) -> None:
        if self._watcher.has_cut:
            raise QassayError(
                "no_circuit",
                "The script trains or loops for long, and was cut short, so the target may not "
                f"have its final {advice}, and name that file.",
            )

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
