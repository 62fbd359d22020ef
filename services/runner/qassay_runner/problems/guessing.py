"""Picks the circuit and the operator from a script's variables, if it evaluates neither."""

import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from qassay.v1.problem_pb2 import ORIGIN_ASSUMED
from qassay_engine.errors import QassayError
from qassay_engine.observable import format_observable, parse_observable
from qassay_engine.pauli import IDENTITY, PauliSum
from qassay_frontends import FRONT_ENDS, circuit_framework, lines, observable_to_text
from qassay_frontends.readings import CircuitReading, Outline
from qassay_runner.problems.problem import ScriptProblem
from qassay_runner.scripts import text
from qassay_runner.scripts.layout import is_users_module
from qassay_runner.scripts.running import Script
from qassay_runner.scripts.text import COST_GLOBAL
from qassay_wire.layouts import moved

_MAX_ITEMS = 64
_MAX_LISTED = 8


class NamedCircuit(NamedTuple):
    """A circuit that a variable holds, with the variables in scope there."""

    name: str
    circuit: Any
    framework: str
    namespace: Mapping[str, Any]

    @property
    def outline(self) -> Outline:
        return FRONT_ENDS[self.framework].reader.outline(self.circuit, self.namespace)


def global_circuits(script: Script) -> list[NamedCircuit]:
    return _circuits(dict(script.namespace), script.namespace)


def inner_circuits(script: Script) -> list[NamedCircuit]:
    """Returns the circuits in containers, attributes and functions' local variables."""
    found = _circuits(dict(_members(script.namespace)), script.namespace)
    for variables in _scopes():
        reach = {**script.namespace, **variables}
        found += _circuits({**variables, **dict(_members(variables))}, reach)
    first_names = {id(one.circuit): one for one in reversed(found)}
    return [one for one in found if first_names[id(one.circuit)] is one]


def guess_circuit(
    script: Script, variable: str, needed_width: int = 0
) -> tuple[NamedCircuit, list[str]]:
    """Returns the named or the likeliest circuit, and the names of all the candidates.

    Args:
        needed_width: The qubits that the observable needs, which may be a transpiled copy's.

    Raises:
        QassayError: `no_circuit` or `ambiguous_circuit`.
    """
    found = global_circuits(script)
    if variable:
        everything = [*found, *inner_circuits(script)]
        if chosen := next((one for one in everything if one.name == variable), None):
            return chosen, [one.name for one in found]
        raise QassayError("no_circuit", _explain_absence(script.code, variable, everything))
    outlines = [(one, one.outline) for one in found]
    if all(outline.is_data or not outline.parameters for _, outline in outlines):
        inner = [(one, one.outline) for one in inner_circuits(script)]
        if not found or any(outline.parameters for _, outline in inner):
            outlines += inner
    if not outlines:
        raise QassayError("no_circuit", _explain_absence(script.code, "", []))
    names = list(dict.fromkeys(one.name for one, _ in outlines))
    return _best(outlines, needed_width), names


def _best(outlines: list[tuple[NamedCircuit, Outline]], needed_width: int) -> NamedCircuit:
    def narrow(keep: Callable[[Outline], object]) -> None:
        outlines[:] = [pair for pair in outlines if keep(pair[1])] or outlines

    if not any(outline.parameters for _, outline in outlines):
        return outlines[-1][0]
    narrow(lambda outline: outline.parameters)
    sets = {outline.parameters for _, outline in outlines}
    narrow(lambda outline: not any(outline.parameters < other for other in sets))
    narrow(lambda outline: not outline.is_data)
    narrow(lambda outline: not outline.is_part)
    logical = max((one.circuit.num_qubits for one, o in outlines if _is_logical(one, o)), default=0)
    narrow(lambda outline: bool(outline.transpiled_width) == (0 < logical < needed_width))
    if len({outline.parameters for _, outline in outlines}) > 1:
        rivals = {outline.parameters: one.name for one, outline in outlines}
        flags = [f"--circuit {name} ({len(own):,} parameters)" for own, name in rivals.items()]
        raise QassayError(
            "ambiguous_circuit",
            f"The script evaluates none of its {len(flags)} separate circuits, so any could be "
            f"meant. Choose with {listed(flags, 'or')}.",
        )
    return outlines[-1][0]


def _is_logical(found: NamedCircuit, outline: Outline) -> bool:
    return not outline.transpiled_width and hasattr(found.circuit, "num_qubits")


def read_found(script: Script, found: NamedCircuit) -> CircuitReading:
    """Reads a circuit that was found in a variable.

    Raises:
        QassayError: `no_circuit`, `unsupported_gate` or `execution_error`.
    """
    try:
        return FRONT_ENDS[found.framework].reader.read(found.circuit, found.namespace)
    except (QassayError, MemoryError):
        raise
    except Exception as error:  # A blueprint circuit checks its settings only now.
        raise script.failure(error) from error


def problem_of(framework: str, reading: CircuitReading) -> ScriptProblem:
    """Returns a circuit as a problem, with the cost and the data that it shows by itself."""
    problem = ScriptProblem(framework, reading)
    if 0 < len(reading.data) < len(reading.circuit.parameters):
        problem.inputs, problem.weights_origin = dict.fromkeys(reading.data), ORIGIN_ASSUMED
        problem.premises.append("assuming that the feature map's parameters hold data")
        problem.assumptions.append(
            f"The parameters {listed(list(reading.data), 'and')} are taken to hold data, and are "
            "drawn as inputs. Mark other inputs with --input."
        )
    try:
        problem.cost, problem.cost_name = reading.observable(), "what the circuit measures"
    except QassayError as error:
        problem.cost_error = error.message
    if reading.readout_count > 1:
        problem.cost_origin = ORIGIN_ASSUMED
        problem.cost_name = f"the mean of the circuit's {reading.readout_count} readouts"
    return problem


def guess_operator(script: Script, problem: ScriptProblem) -> None:
    """Gives a problem the script's only operator that fits its circuit, or a refusal if two do."""
    mixers = [operator_terms(mixer, problem.reading) for mixer in problem.reading.mixers]
    operators = {n: t for n, t in fitting_operators(script, problem).items() if t not in mixers}
    sums = {name: _varying(terms) for name, terms in operators.items()}
    # A term that a loop left behind, or a part of a sum, does not compete with the whole.
    rivals = {
        frozenset(terms.items()): name
        for name, terms in reversed(sums.items())
        if terms and not any(terms.keys() < other.keys() for other in sums.values())
    }
    names = list(rivals.values())[::-1]
    if len(names) == 1:
        problem.cost, problem.cost_name = format_observable(operators[names[0]]), names[0]
        problem.cost_origin = ORIGIN_ASSUMED
    elif names:
        problem.refusal = (
            f"The script evaluates no cost, and {len(names)} of its operators fit the circuit. "
            f"Choose with {listed([f'-o {name}' for name in names], 'or')}."
        )


def fitting_operators(script: Script, problem: ScriptProblem) -> dict[str, PauliSum]:
    """Returns the operators in the script's variables that could be measured on a circuit."""
    front_end, reading, found = FRONT_ENDS[problem.framework], problem.reading, {}
    for variables in (script.namespace, *_scopes()):
        attributes = (member for member in _members(variables) if "[" not in member[0])
        for name, value in [*variables.items(), *attributes]:
            is_new = name != COST_GLOBAL and name not in found and front_end.is_operator(value)
            if is_new and (terms := operator_terms(value, reading)):
                found[name] = terms
    return found


def operator_terms(operator: Any, reading: CircuitReading) -> PauliSum | None:
    """Returns an operator on a circuit's own qubits, through its layout if it needs that."""
    width = reading.circuit.qubit_count
    own_width = getattr(operator, "num_qubits", width)
    if own_width not in (width, len(reading.layout)):
        return None
    try:
        terms = parse_observable(observable_to_text(operator, reading.qubits), width)
    except QassayError:
        return None
    return terms if own_width == width else moved(terms, reading.layout)


def listed(words: list[str], last: str) -> str:
    """Joins words as a sentence would, and only counts the end of a long list."""
    words = [f"{word:.120}" for word in words]
    if len(words) > _MAX_LISTED:
        words = [*words[: _MAX_LISTED - 1], f"{len(words) - _MAX_LISTED + 1:,} more"]
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _varying(terms: PauliSum) -> PauliSum:
    return {pauli: coefficient for pauli, coefficient in terms.items() if pauli != IDENTITY}


def all_variables(script: Script) -> dict[str, Any]:
    """Returns the script's globals, and the locals of its functions that built circuits."""
    return {name: v for scope in (*_scopes(), script.namespace) for name, v in scope.items()}


def _circuits(variables: Mapping[Any, Any], namespace: Mapping[str, Any]) -> list[NamedCircuit]:
    return [
        NamedCircuit(name, value, framework, namespace)
        for name, value in variables.items()
        if isinstance(name, str) and (framework := circuit_framework(value))
    ]


def _scopes() -> Iterator[Mapping[str, Any]]:
    """Yields the local variables of the user's functions that built circuits, or called those."""
    for frame in dict.fromkeys(lines.building_frames()):
        if is_users_module(frame.f_globals) and frame.f_code.co_name != "<module>":
            yield frame.f_locals


def _members(variables: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in list(variables.items()):
        if isinstance(value, list | tuple) and len(value) <= _MAX_ITEMS:
            yield from ((f"{name}[{place}]", item) for place, item in enumerate(value))
        elif isinstance(value, dict) and len(value) <= _MAX_ITEMS:
            yield from ((f"{name}[{key}]", item) for key, item in value.items())
        elif not isinstance(value, type) and _is_users_class(type(value)):
            own = getattr(value, "__dict__", {})
            yield from ((f"{name}.{key}", item) for key, item in own.items())


def _is_users_class(kind: type) -> bool:
    return is_users_module(getattr(sys.modules.get(kind.__module__), "__dict__", {}))


def _explain_absence(code: str, variable: str, found: list[NamedCircuit]) -> str:
    if found:
        names = listed(list(dict.fromkeys(one.name for one in found)), "or")
        return f"No variable named '{variable:.80}' holds a circuit. Choose {names}."
    message = "The script evaluated no circuit, and left none in a variable."
    if unused := text.unused_functions(code):
        return (
            f"{message} It never calls {unused[-1]:.80}(), and no function is called for it. "
            f"Add a line such as `circuit = {unused[-1]:.80}(...)`."
        )
    return f"{message} Assign it to a name of its own, as in `circuit = QuantumCircuit(2)`."
