"""Checks a request to run a workflow, without running any of its code."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qsolve._errors import WorkflowError
from qsolve._folder.manifest import LoadedWorkflow, load_workflow
from qsolve._folder.schemas import mismatch


@dataclass(frozen=True)
class RunRequest:
    """A loaded workflow with a valid input and resolved parameters."""

    loaded: LoadedWorkflow
    input: Any
    params: dict[str, Any]
    target: str
    seed: int


def prepare(
    workflow_dir: str | Path,
    input: Any,
    *,
    target: str = "sim-cpu",
    params: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> RunRequest:
    """Loads a workflow, resolves the parameters and validates the input.

    Raises:
        FileNotFoundError, ValueError: As `load_workflow` does.
        WorkflowError: A parameter or the input is invalid.
    """
    loaded = load_workflow(workflow_dir)
    try:
        resolved = loaded.manifest.resolve_params(params)
    except ValueError as error:
        raise WorkflowError(str(error)) from None
    validate_input(loaded, input)
    return RunRequest(loaded, input, resolved, target, seed)


def validate_input(loaded: LoadedWorkflow, input: Any) -> None:
    """Raises WorkflowError, naming the place, if `input` breaks the input schema."""
    if found := mismatch(loaded.input_schema, input):
        raise WorkflowError("Invalid input at {}: {}".format(*found))


def parse_overrides(pairs: list[str]) -> dict[str, Any]:
    """Returns the parameters in `key=value` texts. A value is JSON if it parses, else text.

    Raises:
        ValueError: A text has no key or no `=`.

    Examples:
        >>> parse_overrides(["layers=2", "basis=sto-3g"])
        {'layers': 2, 'basis': 'sto-3g'}
    """
    overrides = {}
    for pair in pairs:
        key, equals, text = pair.partition("=")
        if not (key.strip() and equals):
            raise ValueError(f"write key=value, such as layers=2; got {pair!r}")
        try:
            overrides[key.strip()] = json.loads(text)
        except ValueError:
            overrides[key.strip()] = text
    return overrides
