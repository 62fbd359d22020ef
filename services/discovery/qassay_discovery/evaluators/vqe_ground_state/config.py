"""The settings that a request may give the `vqe_ground_state` evaluator."""

from typing import Literal, Self

from pydantic import Field, model_validator

from qassay_discovery.judging.config import Config
from qassay_discovery.statevector.coupling import CoupledConfig
from qassay_engine.errors import QassayError
from qassay_engine.observable import parse_observable
from qassay_engine.pauli import IDENTITY, Pauli, PauliSum

SCREEN = {"training": {"restarts": 1, "steps": 50}, "trainability_prefilter": {"samples": 32}}


class Hamiltonian(Config):
    """The operator whose lowest eigenvalue is sought, in Pauli matrices."""

    kind: Literal["tfim", "heisenberg", "xxz", "pauli"] = "tfim"
    """On a chain, `tfim` is −ΣZZ − hΣX, `xxz` is Σ(XX + YY + delta·ZZ), and `heisenberg` is
    `xxz` with delta = 1."""

    n_qubits: int = Field(default=6, ge=2, le=12)
    """The width, which the entry is given."""

    h: float = Field(default=1.0, ge=-100, le=100)
    """For `tfim`, the transverse field."""

    delta: float = Field(default=0.5, ge=-100, le=100)
    """For `xxz`, the anisotropy."""

    periodic: bool = False
    """Whether a chain of three or more qubits closes into a ring."""

    pauli: str | None = None
    """For `pauli`, the operator as text, such as `0.5*Z0*Z1 - X0`."""

    @model_validator(mode="after")
    def _check_text(self) -> Self:
        if self.kind == "pauli" and not (self.pauli or "").strip():
            raise ValueError("the kind `pauli` needs the operator's text in the key `pauli`")
        try:
            terms = self.terms()
        except QassayError as error:
            raise ValueError(error.message) from None
        if terms.keys() <= {IDENTITY}:
            raise ValueError("the operator is a constant. Give it a term that acts on a qubit")
        return self

    def terms(self) -> PauliSum:
        n = self.n_qubits
        if self.kind == "pauli":
            return parse_observable(self.pauli or "", n)
        ring = self.periodic and n >= 3
        bonds = [1 << q | 1 << (q + 1) % n for q in range(n if ring else n - 1)]
        if self.kind == "tfim":
            terms = {Pauli(z=bond): -1.0 for bond in bonds}
            terms |= {Pauli(x=1 << q): -self.h for q in range(n)}
        else:
            terms = {Pauli(bond, z): 1.0 for bond in bonds for z in (0, bond)}
            terms |= {Pauli(z=bond): self.delta if self.kind == "xxz" else 1.0 for bond in bonds}
        return {pauli: coefficient for pauli, coefficient in terms.items() if coefficient}


class Training(Config):
    """How the parameters are trained, by Adam."""

    steps: int = Field(default=200, ge=1, le=5000)
    """How many steps from each starting point."""

    restarts: int = Field(default=4, ge=1, le=32)
    """How many starting points."""

    learning_rate: float = Field(default=0.05, ge=1e-4, le=1)
    """About the largest step, in radians."""

    init: Literal["uniform", "small"] = "uniform"
    """Starting angles: uniform in [0, 2π), or normal about 0 with standard deviation 0.1."""


class Prefilter(Config):
    """Rejects an ansatz whose gradients vanish at the starting angles."""

    enabled: bool = True
    """Whether to apply it."""

    samples: int = Field(default=64, ge=2, le=1024)
    """How many gradients to draw."""

    min_variance: float = Field(default=1e-5, ge=0, le=1)
    """The least mean gradient variance that passes."""


class VqeConfig(CoupledConfig):
    """A Hamiltonian, and how an ansatz for it is trained and charged."""

    hamiltonian: Hamiltonian = Hamiltonian()
    training: Training = Training()
    trainability_prefilter: Prefilter = Prefilter()

    max_parameters: int = Field(default=200, ge=1, le=1024)
    """The most effective parameters: the free ones, and one for each charged angle."""

    cost_weight: float = Field(default=0.002, ge=0, le=10)
    """The fitness lost for each effective parameter."""

    @property
    def qubit_count(self) -> int:
        return self.hamiltonian.n_qubits
