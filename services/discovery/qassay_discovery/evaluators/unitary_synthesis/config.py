"""The settings that a request may give the `unitary_synthesis` evaluator."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from qassay_discovery.evaluators.unitary_synthesis import named_gates
from qassay_discovery.synthesis.config import GATES, Optimization, SynthesisConfig, Target
from qassay_discovery.synthesis.entries import Entries, TypedColumns, qubits_for
from qassay_engine.angles import Expressions
from qassay_engine.arrays import Complexes
from qassay_engine.circuit import Circuit
from qassay_engine.isometries import is_hermitian
from qassay_wire.limits import MAX_UNITARY_TARGET_QUBITS


class UnitaryTarget(Target):
    """The gate to build, up to its global phase."""

    IS_STATE = False
    MAX_QUBITS = MAX_UNITARY_TARGET_QUBITS
    DEFAULT_KIND = "gate"
    OWN_KEYS: ClassVar = {"matrix": "matrix", "circuit": "qasm", "gate": "name"}

    kind: Literal["gate", "matrix", "circuit"] = "gate"
    """Whether it is given by `name`, as a `matrix`, or by a reference circuit in `qasm`."""

    n_qubits: int | None = Field(default=None, ge=1, le=MAX_UNITARY_TARGET_QUBITS)
    """The width, which the entry is given. By default the target's own, or else 3."""

    name: str | None = None
    """For `gate`: `toffoli`, the default; `fredkin`, `qft`, `iqft`, `mcx`, `mcz`, or Qiskit's name
    for a standard gate. Controls are the lowest qubits, and `qft` includes its swaps."""

    angles: list[float] | None = None
    """For a `gate` that has angles, such as `rzz`, their values in radians."""

    matrix: list[Entries] | None = None
    """For `matrix`, 2^n rows of numbers or pairs [re, im]. Qubit q is bit q of an index."""

    @classmethod
    def implied_keys(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        if isinstance(matrix := given.get("matrix"), list):
            return {"n_qubits": qubits_for(len(matrix), "rows", MAX_UNITARY_TARGET_QUBITS)}
        if given["kind"] == "gate" and isinstance(name := given.get("name", "toffoli"), str):
            return {"name": name, "n_qubits": named_gates.default_width(name)}
        return {}

    @cached_property
    def typed(self) -> TypedColumns | None:
        return TypedColumns(self.matrix) if self.matrix else None

    def named_columns(self) -> Complexes:
        from qassay_engine.dense_state import first_columns

        name, width = named_gates.read_name(self.name or "")[0], self.n_qubits or 0
        gates = named_gates.gates_of(name, width, self.angles or ())
        return first_columns(Circuit(width, (), Expressions(0), tuple(gates)), 1 << width)

    def definition(self) -> dict[str, Any]:
        plain = {"name": named_gates.read_name(self.name)[0]} if self.name else {}
        return self.as_json() | plain

    @field_validator("matrix")
    @classmethod
    def _check_square(cls, matrix: list[Entries] | None) -> list[Entries] | None:
        for index, row in enumerate(rows := matrix or []):
            if len(row) != len(rows):
                raise ValueError(
                    f"it must be square, but has {len(rows)} rows, and row {index} has "
                    f"{len(row)} entries"
                )
        return matrix

    @model_validator(mode="after")
    def _check_gate(self) -> Self:
        name, width = named_gates.read_name(self.name) if self.name else (self.kind, None)
        if width is not None:
            self.require_width(width)
        wanted, given = named_gates.angle_count(name), len(self.angles or ())
        if wanted != given:
            raise ValueError(f"`angles` must list {wanted} for `{name}`, but lists {given}")
        if self.typed:
            self.require_width(len(self.typed.nearest).bit_length() - 1)
            if not self.typed.is_acceptable:
                advice = "Check its entries, and any common factor such as 1/√2"
                if is_hermitian(self.typed.given):
                    advice += ". If it is a Hamiltonian, name the evaluator vqe_ground_state"
                raise ValueError(
                    f"the matrix is not unitary: it scales some state by {self.typed.norm:.6g}. "
                    + advice
                )
        return self


class UnitaryOptimization(Optimization):
    """How free parameters are trained. The shortest circuits for a gate have many local minima."""

    restarts: int = Field(default=32, ge=1, le=128)
    """How many starting points."""

    learning_rate: float = Field(default=0.1, ge=1e-4, le=1)
    """About the largest step, in radians."""


class UnitaryConfig(SynthesisConfig):
    """A target gate, and what a circuit for it costs."""

    MAX_PARAMETERS = 512
    SCREEN: ClassVar = {"optimize_parameters": {"restarts": 8, "steps": 100}}

    target: UnitaryTarget = UnitaryTarget()

    fidelity_threshold: float = Field(default=1 - 1e-8, ge=0.5, le=1)
    """The process fidelity that makes a hit. Every hit ranks above every miss."""

    allowed_gates: tuple[str, ...] = Field(default=(*GATES, "SXDG", "P", "I"), min_length=1)
    """The gates that the circuit may hold once its blocks are expanded, in capitals."""

    optimize_parameters: UnitaryOptimization = UnitaryOptimization()
