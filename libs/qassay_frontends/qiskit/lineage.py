"""Remembers what each Qiskit circuit was made from, and which parameters hold data."""

import inspect
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from qiskit.circuit import Parameter, QuantumCircuit, library

from qassay_frontends import hooks
from qassay_frontends.hooks import Function

_PART = "_qassay_is_part"
_ORIGIN = "_qassay_origin"
_FEATURE_MAPS = ("pauli_feature_map", "z_feature_map", "zz_feature_map")

_data: set[Parameter] = set()
_feature_maps: list[Any] = []
mixers: list[Any] = []
"""What QAOA ansätze were given as their mixers."""


class Binding(NamedTuple):
    """The circuit that another was bound from, as it then was, and the values that it was given."""

    source: QuantumCircuit
    template: QuantumCircuit
    values: Mapping[Parameter, Any]

    def __deepcopy__(self, _: object) -> "Binding":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()


def track() -> None:
    """Follows circuits from now on, within a hook scope."""
    _data.clear()
    _feature_maps.clear()
    mixers.clear()
    hooks.intercept(library, "qaoa_ansatz", _note_mixer)
    hooks.intercept(library.QAOAAnsatz, "__init__", _note_mixer)
    hooks.replace(QuantumCircuit, "assign_parameters", _assigning)
    hooks.intercept(QuantumCircuit, "compose", _note_composed)
    for name in ("to_gate", "to_instruction"):
        hooks.intercept(QuantumCircuit, name, _note_part)
    for module in (library, library.data_preparation):
        for name in _FEATURE_MAPS:
            hooks.intercept(module, name, _note_data)
    hooks.intercept(library.PauliFeatureMap, "__init__", _note_feature_map)


def mark_as_data(parameters: Iterable[Parameter]) -> None:
    _data.update(parameters)


def data_parameters(circuit: QuantumCircuit) -> list[Parameter]:
    """Returns those of a circuit's parameters that a feature map or a network takes data in."""
    while _feature_maps:  # These build themselves on first use.
        _data.update(_feature_maps.pop().ordered_parameters)
    return [parameter for parameter in circuit.parameters if parameter in _data] if _data else []


def is_part(circuit: QuantumCircuit) -> bool:
    return bool(vars(circuit).get(_PART) == id(circuit))


def origin_of(circuit: QuantumCircuit) -> Binding | None:
    """Returns where a bound circuit, or the one that it extends, got its numbers."""
    origin: Binding | None = vars(circuit).get(_ORIGIN)
    return origin


def without_origin(circuit: QuantumCircuit) -> QuantumCircuit:
    """Makes a bound circuit forget parameters that were not the script's own."""
    vars(circuit).pop(_ORIGIN, None)
    return circuit


def _mark_as_part(circuit: Any) -> None:
    # Copies inherit attributes, so the mark names the circuit that it is for.
    if isinstance(circuit, QuantumCircuit) and circuit.num_parameters:
        vars(circuit)[_PART] = id(circuit)


def _assigning(original: Function) -> Function:
    def assign(self: Any, parameters: Any, inplace: bool = False, **options: Any) -> Any:
        own, earlier = list(self.parameters), origin_of(self)
        template = self.copy()
        parameters = parameters if hasattr(parameters, "__len__") else list(parameters)
        result = original(self, parameters, inplace, **options)
        bound = self if inplace else result
        values = _by_parameter(own, parameters)
        _data.update(
            new for old, new in values.items() if isinstance(new, Parameter) and old in _data
        )
        if any(hasattr(value, "parameters") for value in values.values()):
            if not inplace:
                _mark_as_part(self)
            vars(bound).pop(_ORIGIN, None)
        elif earlier and len(earlier.template) == len(template):
            vars(bound)[_ORIGIN] = earlier._replace(values={**earlier.values, **values})
        else:
            vars(bound)[_ORIGIN] = Binding(self, template, values)
        return result

    return assign


def _by_parameter(own: list[Parameter], given: Any) -> dict[Parameter, Any]:
    if not isinstance(given, Mapping):
        return dict(zip(own, given, strict=True))
    values, by_name = {}, {parameter.name: parameter for parameter in own}
    for key, value in given.items():
        if isinstance(key, Parameter | str):
            values[by_name.get(key) if isinstance(key, str) else key] = value
        else:
            values.update(zip(key, value, strict=True))
    return values


def _note_composed(original: Function, circuit: Any, /, *args: Any, **kwargs: Any) -> Any:
    result = original(circuit, *args, **kwargs)
    if (other := args[0] if args else kwargs["other"]) is not circuit:
        _mark_as_part(other)
    return result


def _note_part(original: Function, circuit: Any, /, *args: Any, **kwargs: Any) -> Any:
    _mark_as_part(circuit)
    return original(circuit, *args, **kwargs)


def _note_mixer(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    result = original(*args, **kwargs)
    mixer = inspect.signature(original).bind(*args, **kwargs).arguments.get("mixer_operator")
    if mixer is not None:
        mixers.append(mixer)
    return result


def _note_data(original: Function, /, *args: Any, **kwargs: Any) -> Any:
    circuit = original(*args, **kwargs)
    _data.update(circuit.parameters)
    return circuit


def _note_feature_map(original: Function, circuit: Any, /, *args: Any, **kwargs: Any) -> None:
    original(circuit, *args, **kwargs)
    _feature_maps.append(circuit)
