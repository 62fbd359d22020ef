"""Turns `init`, `around` and `inputs`, as people give them, into a job's settings."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from qassay.files.points import is_scripts_start, read_numbers, read_point
from qassay_engine.errors import QassayError
from qassay_engine.formulas import evaluate


def parameter_settings(init: Any, around: Any, inputs: Any) -> dict[str, Any]:
    """Returns the settings, as the protocol's JSON. An argument that is None sets none.

    Examples:
        >>> parameter_settings("normal:0.5", [1, 2], None)
        {'initialization': {'deviation': 0.5, 'around': [{'name': '*', 'values': [1, 2]}]}}
        >>> parameter_settings(None, None, {"x": "-1..1", "y": 2})
        {'inputs': [{'name': 'x', 'range': [-1.0, 1.0]}, {'name': 'y', 'values': [2]}]}
    """
    settings: dict[str, Any] = {}
    init = init.strip().lower() if isinstance(init, str) else init
    if is_scripts_start(around):
        spread = _spread("small" if init is None else init)
        settings["initialization"] = spread | {"around_script": True}
    elif around is not None:
        point = read_point(around) if isinstance(around, str | os.PathLike) else around
        named = point.items() if isinstance(point, Mapping) else [("*", point)]
        entries = [{"name": _name(name), "values": _values(values)} for name, values in named]
        if not entries:
            raise _invalid("The point has no values. Give one for each weight.")
        spread = _spread("small" if init is None else init)
        settings["initialization"] = spread | {"around": entries}
    elif isinstance(init, str) and init in ("uniform", "small"):
        settings["init"] = init
    elif init is not None:
        settings["initialization"] = _spread(init)
    if inputs is not None:
        if not isinstance(inputs, Mapping):
            several = isinstance(inputs, Iterable) and not isinstance(inputs, str)
            inputs = dict.fromkeys(map(_name, inputs if several else [inputs]))
        settings["inputs"] = [_input(name, given) for name, given in inputs.items()]
    return settings


def _spread(init: Any) -> dict[str, Any]:
    if not isinstance(init, str):
        return {"range": _values(init)}
    text = {"uniform": "0..2pi", "small": "normal:0.1"}.get(init, init)
    if text.startswith("normal:") and (deviation := evaluate(text[7:], {})) is not None:
        return {"deviation": deviation}
    if bounds := _range(text.removeprefix("uniform:")):
        return {"range": bounds}
    raise _invalid(
        f"`init` is {init!r:.60}. Give uniform, small, a range such as -pi..pi, or a standard "
        "deviation such as normal:0.3."
    )


def _input(name: Any, given: Any) -> dict[str, Any]:
    if given is None:
        return {"name": _name(name)}
    if not isinstance(given, str):
        values = _values(given)
    elif bounds := _range(given):
        return {"name": _name(name), "range": bounds}
    else:
        values = read_numbers(given) or []
    if not values:
        raise _invalid(
            f"The input {_name(name)!r:.60} is given {given!r:.60}. Give it numbers such as "
            "0.1,0.2, or a range such as -1..1."
        )
    return {"name": _name(name), "values": values}


def _range(text: str) -> list[float] | None:
    ends = [evaluate(end, {}) for end in text.split("..")]
    bounds = [end for end in ends if end is not None]
    return bounds if len(bounds) == len(ends) == 2 and "..." not in text else None


def _name(parameter: Any) -> Any:
    """Takes a framework's parameter, symbol or vector by its name."""
    return getattr(parameter, "name", parameter)


def _values(given: Any) -> list[Any]:
    """Flattens arrays row by row. What is no number is refused when the request is built."""
    values, pending = [], [given]
    while pending:
        item = pending.pop()
        item = item.tolist() if hasattr(item, "tolist") else item
        if isinstance(item, list | tuple):
            pending += reversed(item)
        else:
            values.append(item)
    return values


def _invalid(message: str) -> QassayError:
    return QassayError("invalid_request", message)
