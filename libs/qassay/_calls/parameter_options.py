"""Turns `init`, `around` and `inputs`, as people give them, into a job's settings."""

import contextlib
import io
import json
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from qassay._calls.source import MAX_FILE_BYTES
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
    if around is not None:
        point = read_point(around) if isinstance(around, str | os.PathLike) else around
        named = point.items() if isinstance(point, Mapping) else [("*", point)]
        entries = [{"name": _name(name), "values": _values(values)} for name, values in named]
        if not entries:
            raise _invalid("The point has no values. Give one for each weight.")
        settings["initialization"] = _spread("small" if init is None else init) | {
            "around": entries
        }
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


def read_numbers(text: str) -> list[float] | None:
    """Returns numbers that commas or spaces separate, or None if the text is anything else.

    Examples:
        >>> read_numbers("[0.5, -1e-1 2]"), read_numbers("pi/pi"), read_numbers("point.json")
        ([0.5, -0.1, 2.0], [1.0], None)
    """
    words = re.findall(r"[^][\s,]+", text)
    with contextlib.suppress(ValueError):
        return [float(word) for word in words] or None
    numbers = [evaluate(word, {}) for word in words]
    found = [number for number in numbers if number is not None]
    return found if found and len(found) == len(numbers) else None


def read_point(path: str | os.PathLike[str]) -> Any:
    """Returns the values in a file, in order or by name.

    It is NumPy's `.npy`, a JSON array or object, a saved analysis with training, or plain numbers.
    """
    try:
        with Path(path).open("rb") as stream:
            data = stream.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise _invalid(f"{path} is over {MAX_FILE_BYTES >> 20} MiB. Keep only the point in it.")
        match Path(path).suffix.lower():
            case ".npy":
                import numpy as np

                point = np.load(io.BytesIO(data), allow_pickle=False)
            case ".json":
                point = json.loads(data)
            case _:
                point = _read_rows(data.decode("utf-8-sig"), path)
    except OSError as error:
        raise _invalid(f"Cannot read the point in {path}: {error.strerror}.") from None
    except (ValueError, EOFError, RecursionError, MemoryError):
        point = None
    match point:
        case {"format_version": _, "results": {"training": {"best_point": best}}}:
            return best
        case None | {"format_version": _}:
            raise _invalid(
                f"{path} holds no point. Give plain numbers, a .npy array, or a .json file with an "
                "array, an object by name, or a saved analysis that includes training."
            )
    return point


def _read_rows(text: str, path: str | os.PathLike[str]) -> list[float] | None:
    """Reads numbers row by row, as NumPy or a spreadsheet saves them."""
    values = []
    for number, line in enumerate(text.splitlines(), 1):
        row = line.partition("#")[0].replace('"', "")
        # Beside semicolons, a comma is a decimal mark, which must not split a number in two.
        row = row if "," in row else row.replace(";", " ")
        found = read_numbers(row) if re.search(r"[^][\s,]", row) else []
        if found is None:
            raise _invalid(
                f"{path} holds no point: line {number} is {line.strip()!r:.60}. Keep only "
                "numbers, with a decimal point, and start any other line with #."
            )
        values += found
    return values or None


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
