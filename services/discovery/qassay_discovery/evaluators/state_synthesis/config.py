"""The settings that a request may give the `state_synthesis` evaluator."""

from typing import Literal, Self

from pydantic import Field, model_validator

from qassay_discovery.judging.config import Config

MAX_PARAMETERS = 128

_GATES = ("H", "X", "Y", "Z", "S", "SDG", "T", "TDG", "SX", "RX", "RY", "RZ", "CX", "CZ")


class Target(Config):
    """The state to prepare."""

    kind: Literal["ghz", "w", "dicke", "haar"] = "w"
    """GHZ, W and Dicke states have equal positive amplitudes. `haar` is a random state."""

    n_qubits: int = Field(default=5, ge=2, le=12)
    """The width, which the entry is given."""

    k: int | None = Field(default=None, ge=0, le=12)
    """For `dicke`, how many qubits are 1. By default half of them, rounded down."""

    seed: int | None = Field(default=None, ge=0)
    """For `haar`, which state. By default 0."""

    @model_validator(mode="after")
    def _check_weight(self) -> Self:
        if self.kind == "dicke" and (self.k or 0) > self.n_qubits:
            raise ValueError(f"`k` is {self.k}, and can be at most `n_qubits`, {self.n_qubits}")
        return self


class Optimization(Config):
    """How free parameters are trained, by Adam from uniform angles."""

    restarts: int = Field(default=8, ge=1, le=32)
    """How many starting points."""

    steps: int = Field(default=300, ge=1, le=2000)
    """How many steps from each."""

    learning_rate: float = Field(default=0.05, ge=1e-4, le=1)
    """About the largest step, in radians."""


class SynthesisConfig(Config):
    """A target state, and what a circuit for it costs."""

    target: Target = Target()

    fidelity_threshold: float = Field(default=0.999, ge=0.5, le=1)
    """The fidelity past which the fitness stops rising."""

    cost: Literal["two_qubit_gates", "depth", "t_count"] = "two_qubit_gates"
    """What the fitness charges for."""

    cost_weight: float = Field(default=0.1, ge=0, le=10)
    """The fitness lost for each unit of cost."""

    allowed_gates: tuple[str, ...] = Field(default=_GATES, min_length=1)
    """The gates that the circuit may hold once its blocks are expanded, in capitals."""

    optimize_parameters: Optimization = Optimization()
