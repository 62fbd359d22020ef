"""The benchmark cases of a workflow, and the report on them."""

import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from qsolve._folder.files import path_inside, read_json, read_yaml
from qsolve._folder.repository import CASES_FILE

MAX_HARDWARE_CASES = 3
HARDWARE_TARGET = re.compile(r"^ibm:[A-Za-z0-9_.-]{1,60}$")


class Expect(BaseModel):
    """The bounds that a case's result must meet. `max_abs_error` replaces `max_gap`."""

    model_config = ConfigDict(extra="forbid")

    max_gap: float = 0.0
    max_abs_error: float | None = None
    min_fidelity: float | None = None
    min_postselection: float | None = None
    max_two_qubit_gates: int | None = None


class Case(BaseModel):
    """One run to make, and what to expect of it."""

    model_config = ConfigDict(extra="forbid")

    name: str
    input_file: str | None = None
    input: dict[str, Any] | None = None
    params: dict[str, Any] = {}
    seed: int = 0
    target: str | None = None
    expect: Expect = Expect()

    def load_input(self, root: Path) -> Any:
        """Returns `input`, or else the data in `input_file`.

        Raises:
            ValueError: There is neither, or the file is unreadable or outside `root`.
        """
        if self.input is not None:
            return self.input
        if not self.input_file:
            raise ValueError(f"case {self.name!r} needs input or input_file")
        return read_json(root, self.input_file)


class CaseResult(BaseModel):
    """How one case went. `error` says why it failed."""

    name: str
    passed: bool
    target: str | None = None
    gap: float | None = None
    abs_error: float | None = None
    objective: float | None = None
    baseline_objective: float | None = None
    fidelity: float | None = None
    postselection: float | None = None
    exec_time_s: float | None = None
    shots: int | None = None
    error: str | None = None
    warnings: list[str] = []


class Gate(BaseModel):
    """One condition that a workflow must meet."""

    name: str
    passed: bool
    detail: str = ""

    def __init__(self, name: str, passed: bool, detail: str = "") -> None:
        super().__init__(name=name, passed=passed, detail=detail)


class BenchmarkReport(BaseModel):
    """Every gate and case of a workflow. `warnings` are those that belong to no single case."""

    workflow: str
    version: str
    target: str
    passed: bool
    gates: list[Gate]
    cases: list[CaseResult]
    total_time_s: float
    warnings: list[str] = []


class _Listed(BaseModel):
    """Validates one of the file's lists, so that errors name its key."""

    cases: list[Case] = []
    hardware_cases: list[Case] = []


def load_cases(root: str | Path) -> list[Case]:
    """Returns the entries of `cases`; none if the file or the key is missing.

    Raises:
        ValueError: The file or one of those entries is malformed.
    """
    return _load(Path(root), "cases").cases


def load_hardware_cases(root: str | Path) -> list[Case]:
    """Returns the entries of `hardware_cases`, which the gates never run; there may be none.

    Raises:
        ValueError: The file or one of those entries is malformed.
    """
    return _load(Path(root), "hardware_cases").hardware_cases


def _load(root: Path, key: str) -> _Listed:
    data = read_yaml(root, CASES_FILE) if path_inside(root, CASES_FILE).exists() else None
    if data is None:
        return _Listed()
    if not isinstance(data, dict):
        raise ValueError(f"{CASES_FILE} must be a mapping. Put the list under the key 'cases'.")
    return _Listed.model_validate({key: data.get(key) or []})
