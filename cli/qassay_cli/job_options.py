"""The options that `analyze`, `compare` and `repair` share, and the arguments that they become."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from qassay import AnalyzeOptions
from qassay_cli.options import read_assignments

File = Annotated[
    Path,
    typer.Argument(
        exists=True, dir_okay=False, help="A Python script, a notebook or an OpenQASM file."
    ),
]
Samples = Annotated[
    int | None,
    typer.Option(metavar="N", help="Random draws, if sampled: 16 to 4096. By default 200."),
]
Seed = Annotated[
    int | None, typer.Option(metavar="N", help="Seeds every random choice. By default 0.")
]
Method = Annotated[
    Literal["auto", "sampling", "ppe"] | None,
    typer.Option(
        case_sensitive=False,
        help="ppe is Pauli propagation. By default auto: exact where that is cheap.",
    ),
]
Backend = Annotated[
    Literal["auto", "numpy", "cupy", "jax"] | None,
    typer.Option(
        case_sensitive=False,
        metavar="auto|numpy|cupy",
        help="numpy is the CPU and cupy the GPU. By default auto: the GPU for large work.",
    ),
]
Init = Annotated[
    str | None,
    typer.Option(
        metavar="SPREAD",
        help="How weights start: uniform, in [0, 2π), the default; a range such as -pi..pi; "
        "normal:0.3 for that standard deviation; or small, which is normal:0.1.",
    ),
]
Around = Annotated[
    list[str] | None,
    typer.Option(
        metavar="POINT",
        help="Start near a point, within --init or else normal:0.1. Give `script` for the script's "
        "own start, values in order, a file of them, or NAME=VALUES, which is repeatable.",
    ),
]
Inputs = Annotated[
    list[str] | None,
    typer.Option(
        "--input",
        metavar="NAME[=VALUES]",
        help="Mark parameters as data, by name, vector or pattern: x draws from [0, 2π), x=-1..1 "
        "from that range, and x=0.1,0.2 fixes them. Repeatable. By default those that the script "
        "fills with data.",
    ),
]
Data = Annotated[
    Path | None,
    typer.Option(
        exists=True,
        dir_okay=False,
        metavar="FILE",
        help="A CSV file with a header. Its columns, other than --label, fill the inputs in order.",
    ),
]
Label = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The column of --data that holds the labels.")
]
Loss = Annotated[
    Literal["mse", "cross-entropy"] | None,
    typer.Option(
        case_sensitive=False,
        help="The loss between the observable's mean and the labels. By default cross-entropy for "
        "text or a few whole numbers, and else mse.",
    ),
]
Noise = Annotated[
    str | None,
    typer.Option(
        metavar="MODEL",
        help="depolarizing:P1,P2 after each one- and two-qubit gate; fake:DEVICE[@SCALE], such as "
        "fake:torino, which routes the circuit onto it; or none. By default the script's own.",
    ),
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        "-s",
        metavar="KEY=VALUE",
        help="Any other setting, such as scaling.qubits=4,8,12,16 or training.steps=1000. "
        "Repeatable.",
    ),
]


def analyze_options(given: Mapping[str, Any], **own_settings: str | None) -> AnalyzeOptions:
    """Returns the client's arguments for the options of this module.

    Args:
        given: A command's own arguments, by name.
        own_settings: The settings, other than `backend`, that it has an option for.
    """
    return AnalyzeOptions(
        samples=given["samples"],
        seed=given["seed"],
        method=given["method"],
        init=given["init"],
        around=read_around(given["around"]),
        inputs=read_inputs(given["inputs"]),
        data=given["data"],
        label=given["label"],
        loss=given["loss"],
        noise=given["noise"],
        settings=read_settings(given["settings"], own_settings | {"backend": given["backend"]}),
        circuit_variable=given["circuit_variable"],
    )


def read_analyses(given: Sequence[str]) -> list[str]:
    """Returns the names in `-a` options."""
    return [name.strip().lower() for listed in given for name in listed.split(",")]


def read_settings(
    assignments: Sequence[str] | None, own_options: Mapping[str, str | None]
) -> dict[str, Any]:
    """Reads `--set` options, and then the settings that have an option of their own.

    Examples:
        >>> read_settings(["scaling.layers=4"], {"backend": "numpy", "scaling.depth": None})
        {'scaling': {'layers': [4]}, 'backend': 'numpy'}
    """
    given = [f"{key}={text}" for key, text in own_options.items() if text is not None]
    nested: dict[str, Any] = {}
    for key, value in read_assignments([*(assignments or []), *given], "--set").items():
        group, dot, name = key.partition(".")
        if key in ("scaling.qubits", "scaling.layers"):
            value = _read_sizes(value, name)
        if key == "scaling.depth" and value is not None:
            value = str(value)
        if dot and isinstance(nested.setdefault(group, {}), dict):
            nested[group][name] = value
        else:
            nested[key] = value
    return nested


def _read_sizes(value: Any, name: str) -> Any:
    if isinstance(value, str):
        raise typer.BadParameter(f"List the {name} with commas, as in 4,6,8, and not as {value!r}.")
    return [value] if isinstance(value, int) else value


def read_inputs(given: Sequence[str] | None) -> dict[str, str | None] | None:
    """Returns `--input` options as the client's `inputs`."""
    parts = (text.partition("=") for text in given or [])
    return {name.strip(): values if equals else None for name, equals, values in parts} or None


def read_around(given: Sequence[str] | None) -> Any:
    """Returns `--around` options as the client's `around`."""
    if not given:
        return None
    from qassay.files.points import is_scripts_start, read_numbers

    if len(given) == 1 and is_scripts_start(given[0]):
        return given[0]
    if len(given) == 1 and (numbers := read_numbers(given[0])):
        return numbers
    if len(given) == 1 and not re.fullmatch(r"[^/]+=.*", given[0]):
        return Path(given[0])
    point = {}
    for text in given:
        name, _, values = text.partition("=")
        point[name.strip()] = numbers = read_numbers(values)
        if not numbers:
            raise typer.BadParameter(
                f"Write NAME=VALUES, such as beta=0.1,0.2, not {text!r}.", param_hint="--around"
            )
    return point
