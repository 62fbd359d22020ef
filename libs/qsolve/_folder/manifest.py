"""Defines the sections of `qsolve.yaml`, and loads it with its two schemas."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    ValidationError,
    model_validator,
)

from qsolve._folder.files import path_inside, read_json, read_yaml
from qsolve._results import MetricKind, Role

MANIFEST_FILE = "qsolve.yaml"
SLUG = re.compile(r"[a-z0-9][a-z0-9-]{1,62}")

_QUOTE_HINT = "YAML reads a bare on, off, yes, no or number as a value; quote it to make it text"


def _matching(pattern: str | re.Pattern[str], rule: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"must be {rule}, got {text!r}")
        return text

    return AfterValidator(check)


_Slug = Annotated[str, _matching(SLUG, "2 to 63 of a-z, 0-9 and '-', not starting with '-'")]
_Version = Annotated[str, _matching(r"[0-9]+\.[0-9]+\.[0-9]+", "three integers such as 1.0.0")]
_Entrypoint = Annotated[
    str, _matching(r"(?!\d)\w+(\.\w+)*:(?!\d)\w+", "a module and class such as src.workflow:Name")
]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid")


class SchemaSpec(_Section):
    """A schema file and examples of it, as paths from the workflow's root."""

    model_config = ConfigDict(serialize_by_alias=True)

    schema_path: str = Field(alias="schema")
    examples: list[str] = []


class ParameterSpec(_Section):
    """A setting that a run may override."""

    name: str
    type: Literal["int", "float", "bool", "str", "enum"]
    default: Any
    label: str = Field(default="", max_length=60)
    description: str = ""
    min: FiniteFloat | None = None
    max: FiniteFloat | None = None
    choices: list[Any] | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError(f"parameter {self.name!r} has min {self.min:g} > max {self.max:g}")
        if self.type == "enum" and not self.choices:
            raise ValueError(f"parameter {self.name!r} is an enum and needs choices")
        self.check(self.default)
        return self

    def check(self, value: Any) -> None:
        """Raises ValueError unless `value`, unconverted, has this type and lies in bounds."""
        rule = self._broken_rule(value)
        if rule:
            misread = self.type in ("str", "enum") and isinstance(value, bool)
            hint = f" ({_QUOTE_HINT})" if misread else ""
            raise ValueError(f"parameter {self.name!r} must be {rule}, got {value!r}{hint}")

    def _broken_rule(self, value: Any) -> str:
        is_bool = isinstance(value, bool)
        if self.type == "bool":
            return "" if is_bool else "a bool (true or false)"
        if self.type == "str":
            return "" if isinstance(value, str) else "a str"
        if self.type == "enum":
            found = any(c == value and isinstance(c, bool) == is_bool for c in self.choices or ())
            return "" if found else f"one of {self.choices}"
        if self.type == "int" and (is_bool or not isinstance(value, int)):
            return "an int"
        if is_bool or not isinstance(value, int | float) or not -math.inf < value < math.inf:
            return "a finite float"
        if self.min is not None and value < self.min:
            return f">= {self.min:.15g}"
        if self.max is not None and value > self.max:
            return f"<= {self.max:.15g}"
        return ""


class ObjectiveSpec(_Section):
    """How objectives are displayed."""

    label: str = "Objective"
    unit: str = ""
    decimals: int = Field(default=4, ge=0, le=10)


class MetricSpec(_Section):
    """How the quantum value is compared with the reference's."""

    kind: MetricKind = "relative_gap"
    note: str = Field(default="", max_length=600)
    tolerance: float = Field(default=0.0, ge=0, le=1)
    tolerance_abs: float | None = Field(default=None, ge=0)


class MethodSpec(_Section):
    """One way of solving the problem."""

    id: _Slug
    role: Role
    title: str = Field(max_length=80)
    what: str = Field(default="", max_length=500)
    strength: str = Field(default="", max_length=300)
    limit: str = Field(default="", max_length=300)


class Envelope(_Section):
    """The largest problem that the workflow accepts."""

    max_qubits: int = Field(ge=1, le=1000)
    max_variables: int = Field(ge=1, le=100_000)
    notes: str = ""


class Targets(_Section):
    """Where the author means the workflow to run."""

    simulators: list[Literal["cpu", "gpu"]] = ["cpu"]
    qpu: list[Literal["ibm"]] = []
    min_qubits_qpu: int | None = None


class Resources(_Section):
    """What one run may use."""

    timeout_s: int = Field(default=1800, ge=1, le=86_400)
    memory_mb: int = Field(default=4096, ge=256, le=65_536)
    network: Literal["none"] = "none"


class Runtime(_Section):
    """Accepted for compatibility; nothing reads it."""

    python: str = "3.12"
    dependencies: str = "requirements.lock"


class Manifest(_Section):
    """The content of `qsolve.yaml`."""

    schema_version: Literal[1]
    name: _Slug
    version: _Version
    family: str
    summary: str
    license: str
    tags: list[str] = []
    category: str = Field(default="", max_length=60)
    entrypoint: _Entrypoint
    inputs: SchemaSpec
    outputs: SchemaSpec
    parameters: list[ParameterSpec] = []
    objective: ObjectiveSpec = ObjectiveSpec()
    metric: MetricSpec = MetricSpec()
    methods: list[MethodSpec]
    envelope: Envelope
    targets: Targets = Targets()
    resources: Resources = Resources()
    runtime: Runtime = Runtime()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        _check_unique("parameter names", (parameter.name for parameter in self.parameters))
        _check_unique("method ids", (method.id for method in self.methods))
        roles = Counter(method.role for method in self.methods)
        for role in ("quantum", "reference"):
            if roles[role] != 1:
                raise ValueError(f"methods needs exactly one {role} method, got {roles[role]}")
        return self

    def method_with_role(self, role: Literal["quantum", "reference"]) -> MethodSpec:
        """Returns the one method that has this role."""
        return next(method for method in self.methods if method.role == role)

    def resolve_params(self, overrides: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Returns every parameter's value: its override, or else its default.

        Raises:
            ValueError: An override is unknown, of the wrong type or out of bounds.
        """
        values = {parameter.name: parameter.default for parameter in self.parameters}
        if unknown := sorted(set(overrides or ()) - set(values), key=str):
            raise ValueError(f"unknown parameters: {unknown}")
        values.update(overrides or {})
        for parameter in self.parameters:
            parameter.check(values[parameter.name])
        return values


def _check_unique(what: str, names: Iterable[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"{what} must be unique, got duplicates of {repeated}")


@dataclass
class LoadedWorkflow:
    """A workflow's folder, manifest and schemas. None of its code has run."""

    root: Path
    manifest: Manifest
    input_schema: dict[str, Any]
    output_schema: dict[str, Any]


def load_workflow(root: str | Path) -> LoadedWorkflow:
    """Reads the manifest and schemas in a folder.

    Raises:
        FileNotFoundError: There is no `qsolve.yaml`.
        ValueError: A file is missing, malformed, too large or outside the folder. For a manifest
            that breaks a rule this is pydantic's ValidationError, which `explain` shortens.
    """
    root = Path(root).resolve()
    if not path_inside(root, MANIFEST_FILE).exists():
        raise FileNotFoundError(
            f"no {MANIFEST_FILE} in {root}. Name a workflow's folder, or make one with qsolve init."
        )
    manifest = Manifest.model_validate(read_yaml(root, MANIFEST_FILE))
    return LoadedWorkflow(
        root, manifest, _read_schema(root, manifest.inputs), _read_schema(root, manifest.outputs)
    )


def _read_schema(root: Path, spec: SchemaSpec) -> dict[str, Any]:
    schema = read_json(root, spec.schema_path)
    if not isinstance(schema, dict):
        raise ValueError(f"{spec.schema_path} must hold a JSON object, the schema.")
    return schema


def explain(error: Exception) -> str:
    """Returns a loading error as one line that names each offending key."""
    if not isinstance(error, ValidationError):
        return str(error)
    problems = []
    for problem in error.errors(include_url=False)[:10]:
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] == "extra_forbidden":
            message = "unknown key; remove it or correct its spelling"
        elif problem["type"] == "model_type":
            message = "must be a mapping of keys to values"
        elif problem["type"] == "string_type" and isinstance(problem["input"], int | float):
            message = f"must be text, got {problem['input']!r} ({_QUOTE_HINT})"
        problems.append(f"{'.'.join(map(str, problem['loc'])) or '<root>'}: {message}")
    return "; ".join(problems)
