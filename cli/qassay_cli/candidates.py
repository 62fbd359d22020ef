"""The options that name a candidate and its evaluator, for `evaluate`, `audit` and `search`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from qassay_cli import options


def _refuse_data(path: Path | None) -> Path | None:
    """Refuses a data file. JSON is nearly Python, so it would run, and fail obscurely."""
    if path and path.suffix.lower() in (".json", ".yaml", ".yml"):
        raise typer.BadParameter(
            f"{path} is not Python or OpenQASM. Name a program that builds a circuit. A config "
            "goes after --config, and a saved record after `audit`'s --record."
        )
    return path


PROGRAM = typer.Argument(
    exists=True,
    dir_okay=False,
    callback=_refuse_data,
    help="A Python file whose build() returns a circuit, or OpenQASM. `qassay evaluate --list` "
    "shows the arguments that each evaluator passes.",
)
Program = Annotated[Path, PROGRAM]
Evaluator = Annotated[
    str | None,
    typer.Option(
        "--evaluator",
        "-e",
        metavar="KIND",
        help="state_synthesis, the default; unitary_synthesis; vqe_ground_state; qec_memory; or "
        "trainability_frontier.",
    ),
]
ConfigFile = Annotated[
    Path | None,
    options.existing_file(
        "--config",
        "-c",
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


def read_request(
    program: Path,
    evaluator: str | None,
    config_file: Path | None,
    assignments: Sequence[str] | None,
    saved_config: dict[str, Any] | None = None,
) -> tuple[str, str, dict[str, Any]]:
    """Returns the program's source, the evaluator's kind and its config.

    The config is that of `--config`, or else `saved_config`, with the values of `--set` in it.

    Raises:
        QassayError: A file cannot be read, or the config is not a JSON or YAML object.
    """
    from qassay.files.documents import read_document
    from qassay.files.source import read_code

    source = read_code(program)
    config = read_document(config_file) if config_file else saved_config or {}
    return source, evaluator or "state_synthesis", _assign(config, assignments)


def _assign(config: dict[str, Any], assignments: Sequence[str] | None) -> dict[str, Any]:
    """Puts the values of `--set` into a config, and returns it.

    Examples:
        >>> _assign({}, ["target.kind=ghz", "target.n_qubits=3", "allowed_gates=H,CX"])
        {'target': {'kind': 'ghz', 'n_qubits': 3}, 'allowed_gates': ['H', 'CX']}
    """
    for key, value in options.read_assignments(assignments, "--set").items():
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
