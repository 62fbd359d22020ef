"""The settings that both synthesis evaluators take."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from qassay_discovery.judging.config import Config
from qassay_discovery.statevector.coupling import CoupledConfig
from qassay_discovery.synthesis.entries import TypedColumns
from qassay_engine.arrays import Complexes
from qassay_engine.errors import QassayError

if TYPE_CHECKING:
    from qassay_discovery.synthesis.reference import Reference

GATES = ("H", "X", "Y", "Z", "S", "SDG", "T", "TDG", "SX", "RX", "RY", "RZ", "CX", "CZ")


class Target(Config):
    """What a circuit must make: typed numbers, a reference circuit, or something with a name."""

    IS_STATE: ClassVar[bool]
    MAX_QUBITS: ClassVar[int]
    DEFAULT_KIND: ClassVar[str]
    OWN_KEYS: ClassVar[Mapping[str, str]]
    """The key that each kind needs, which no other kind takes."""

    kind: str
    n_qubits: int | None = None

    qasm: str | None = None
    """For `circuit`, the reference circuit in OpenQASM 2 or 3, with every angle bound."""

    @classmethod
    def implied_keys(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """Returns the defaults that follow from some unchecked keys, `kind` among them."""
        raise NotImplementedError

    def named_columns(self) -> Complexes:
        """Returns `columns` for a target that has a name."""
        raise NotImplementedError

    def definition(self) -> dict[str, Any]:
        """Returns the target as JSON with no alias in it, for an audit's oracle."""
        return self.as_json()

    @cached_property
    def typed(self) -> TypedColumns | None:
        """The numbers that were given, if any."""
        raise NotImplementedError

    @cached_property
    def reference(self) -> "Reference | None":
        """The circuit that was given, if any. It is too slow for a server to read."""
        if self.qasm is None:
            return None
        from qassay_discovery.synthesis.reference import read_reference

        return read_reference(self.qasm, most_qubits=self.MAX_QUBITS, may_reset=self.IS_STATE)

    @cached_property
    def columns(self) -> Complexes:
        """The target as columns[row, column]. Qubit q is bit q of an index."""
        if self.reference is None:
            return self.typed.nearest if self.typed else self.named_columns()
        from qassay_engine.dense_state import first_columns

        circuit = self.reference.circuit
        return first_columns(circuit, 1 if self.IS_STATE else 1 << circuit.qubit_count)

    @property
    def warnings(self) -> list[str]:
        """How the target that is scored differs from the one that was given."""
        if self.typed and self.typed.was_corrected:
            if self.IS_STATE:
                return [f"The target's norm is {self.typed.norm:.10g}, so it was normalized."]
            error = abs(self.typed.norm - 1)
            return [f"The target is unitary only to {error:.1e}, so the nearest unitary was used."]
        return self.reference.warnings if self.reference else []

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        given = {key: value for key, value in data.items() if value is not None}
        kinds = (kind for kind, key in cls.OWN_KEYS.items() if key in given)
        if isinstance(kind := given.get("kind", next(kinds, cls.DEFAULT_KIND)), str):
            given["kind"] = kind.strip().lower()
        return cls.implied_keys(given) | given

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        for kind, key in self.OWN_KEYS.items():
            if self.kind == kind and getattr(self, key) is None:
                raise ValueError(f"the kind `{kind}` needs the key `{key}`")
            if self.kind != kind and getattr(self, key) is not None:
                raise ValueError(f"`{key}` is for the kind `{kind}`, and not `{self.kind}`")
        return self

    def require_width(self, count: int) -> None:
        if self.n_qubits not in (None, count):
            raise ValueError(
                f"`n_qubits` is {self.n_qubits}, but the target has {count}. Leave `n_qubits` out"
            )


class Optimization(Config):
    """How free parameters are trained, by Adam from uniform angles."""

    restarts: int = Field(default=8, ge=1, le=32)
    """How many starting points."""

    steps: int = Field(default=300, ge=1, le=2000)
    """How many steps from each."""

    learning_rate: float = Field(default=0.05, ge=1e-4, le=1)
    """About the largest step, in radians."""


class SynthesisConfig(CoupledConfig):
    """A target, and what a circuit for it costs."""

    MAX_PARAMETERS: ClassVar[int]
    SCREEN: ClassVar[Mapping[str, Any]]

    target: Target

    fidelity_threshold: float = Field(default=0.999, ge=0.5, le=1)
    """The fidelity that makes a hit. Every hit ranks above every miss."""

    cost: Literal["two_qubit_gates", "depth", "t_count"] = "two_qubit_gates"
    """What the fitness charges for. `t_count` includes the T gates that rotations need."""

    cost_weight: float = Field(default=0.1, ge=0, le=10)
    """The fitness that a hit loses for each unit of cost."""

    allowed_gates: tuple[str, ...] = Field(default=GATES, min_length=1)
    """The gates that the circuit may hold once its blocks are expanded, in capitals."""

    optimize_parameters: Optimization = Optimization()

    @property
    def qubit_count(self) -> int:
        return self.target.n_qubits or 0

    @cached_property
    def threshold(self) -> float:
        """`fidelity_threshold`, unless the target was typed with too few digits to ask that."""
        rounding = self.target.typed.rounding_infidelity if self.target.typed else 0.0
        return min(self.fidelity_threshold, 1 - rounding)

    @property
    def warnings(self) -> list[str]:
        """How the problem that is scored differs from the one that was given."""
        if self.threshold == self.fidelity_threshold:
            return self.target.warnings
        lowered = f"Its few digits lower the threshold to 1 − {1 - self.threshold:.1e}."
        return [" ".join([*self.target.warnings, lowered])]

    @property
    def needs_completing(self) -> bool:
        return self.target.qasm is not None or super().needs_completing

    def completed(self) -> Self:
        if self.target.reference is None:
            return super().completed()
        count = self.target.reference.circuit.qubit_count
        try:
            self.target.require_width(count)
        except ValueError as error:
            raise QassayError("invalid_config", f"`config.target`: {error}.") from None
        return super(SynthesisConfig, self.overridden({"target": {"n_qubits": count}})).completed()
