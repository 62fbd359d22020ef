"""The options that name a candidate and its evaluator, for `evaluate`, `audit` and `search`."""

import os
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
        help="state_synthesis, unitary_synthesis, vqe_ground_state, qec_memory or "
        "trainability_frontier. By default the one for --target, or else the first.",
    ),
]
Target = Annotated[
    str | None,
    typer.Option(
        "--target",
        "-t",
        metavar="FILE|NAME",
        help="Your own problem: a file of amplitudes, a matrix, a reference circuit or a "
        "Hamiltonian; or a name, such as toffoli or ghz4. FILE:NAME picks a script's variable.",
    ),
]
BigEndian = Annotated[
    bool,
    typer.Option(
        "--big-endian",
        help="In the target's array or Pauli labels qubit 0 comes first, as in Cirq and "
        "PennyLane. By default it comes last, as in Qiskit.",
    ),
]
Coupling = Annotated[
    str | None,
    typer.Option(
        metavar="PAIRS", help="The qubits that a gate may join: line, ring, or such as 0-1,1-2."
    ),
]
Device = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="A fake device whose couplings to use, such as fake:torino."),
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


def read_config(
    config_file: Path | None,
    assignments: Sequence[str] | None,
    saved_config: dict[str, Any] | None = None,
) -> dict[str, Any]:
    """Returns the config of `--config`, or else `saved_config`, with the values of `--set` in it.

    Raises:
        QassayError: The file cannot be read, or is not a JSON or YAML object.
    """
    from qassay.files.documents import read_document

    return _assign(read_document(config_file) if config_file else saved_config or {}, assignments)


def target_files(target: str | None) -> list[Path]:
    """Returns the file that `--target` names, if it does, so that no output is saved over it."""
    names = (target, target.rpartition(":")[0]) if target else ()
    return [Path(name) for name in names if os.path.isfile(name)]  # noqa: PTH113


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
