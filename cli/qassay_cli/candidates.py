"""What `evaluate`, `audit` and `search` share."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from qassay_cli.options import read_assignments

DEFAULT_EVALUATOR = "state_synthesis"


def _refuse_data(path: Path | None) -> Path | None:
    """JSON is nearly Python, so it would run, and fail in a way that explains nothing."""
    if path and path.suffix.lower() in (".json", ".yaml", ".yml", ".qasm"):
        raise typer.BadParameter(
            f"{path} is not Python. Name a program whose build() returns a circuit. A config goes "
            "after --config, and a saved record after `audit`'s --record."
        )
    return path


PROGRAM = typer.Argument(
    exists=True,
    dir_okay=False,
    callback=_refuse_data,
    help="A Python file whose build() returns a circuit. `qassay evaluate --list` shows the "
    "arguments that each evaluator passes.",
)
Program = Annotated[Path, PROGRAM]
Evaluator = Annotated[
    str | None,
    typer.Option(
        "--evaluator",
        "-e",
        metavar="KIND",
        help="state_synthesis, the default; vqe_ground_state; qec_memory; or "
        "trainability_frontier.",
    ),
]
ConfigFile = Annotated[
    Path | None,
    typer.Option(
        "--config",
        "-c",
        exists=True,
        dir_okay=False,
        metavar="FILE",
        help="The evaluator's config, in JSON or YAML. `qassay evaluate --list` shows the keys.",
    ),
]
ConfigValues = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        "-s",
        metavar="KEY=VALUE",
        help="One value of the config, such as target.n_qubits=4. Repeatable.",
    ),
]
Entry = Annotated[str, typer.Option(metavar="NAME", help="The function to call.")]
Seed = Annotated[int, typer.Option(min=0, max=2**63 - 1, help="Seeds every random choice of ours.")]


def read_config(
    file: Path | None, assignments: Sequence[str] | None, base: dict[str, Any] | None = None
) -> dict[str, Any]:
    """Returns the config of `--config`, or else `base`, with the values of `--set` in it.

    Raises:
        QassayError: `invalid_request` if the file is not a JSON or YAML object.

    Examples:
        >>> read_config(None, ["target.kind=ghz", "target.n_qubits=3", "allowed_gates=H,CX"])
        {'target': {'kind': 'ghz', 'n_qubits': 3}, 'allowed_gates': ['H', 'CX']}
    """
    from qassay.files.documents import read_document

    config = read_document(file) if file else copy.deepcopy(base or {})
    for key, value in read_assignments(assignments, "--set").items():
        *groups, name = key.split(".")
        place = config
        for group in groups:
            if not isinstance(place.get(group), dict):
                place[group] = {}
            place = place[group]
        if isinstance(value, str) and "," in value:
            value = [word.strip() for word in value.strip("[]").split(",") if word.strip()]
        place[name] = list(value) if isinstance(value, tuple) else value
    return config
