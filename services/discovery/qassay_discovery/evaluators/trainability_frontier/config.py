"""The settings that a request may give the `trainability_frontier` evaluator."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from qassay_discovery.judging.config import Config
from qassay_engine.errors import QassayError
from qassay_engine.observable import DEFAULT_OBSERVABLE, parse_observable
from qassay_engine.pauli import PauliSum

SCREEN = {"max_sizes": 2}


def _rising(sizes: list[int]) -> list[int]:
    if sizes != sorted(set(sizes)):
        raise ValueError("the sizes must be strictly rising")
    return sizes


_Sizes = Annotated[list[Annotated[int, Field(ge=4, le=128)]], AfterValidator(_rising)]
_Probes = Annotated[list[Annotated[int, Field(ge=3, le=8)]], AfterValidator(_rising)]


class Estimation(Config):
    """The budget of each propagation."""

    max_frontier: int = Field(default=200_000, ge=100, le=5_000_000)
    """The most Pauli strings held at once. `screen` gets a tenth, and at least 100."""

    time_budget_s: float = Field(default=20.0, ge=0.05, le=120)
    """Seconds for each run. They are spent as counted work, so load changes no score."""

    target_width: float = Field(default=0.02, ge=1e-6, le=1)
    """The interval width hoped for. It is recorded, and does not change the score."""


class Weights(Config):
    """What the fitness pays and charges."""

    trainability: float = Field(default=1.0, ge=0, le=100)
    """Charged for each bit of gradient variance lost when the width doubles."""

    pp_cost: float = Field(default=0.5, ge=0, le=100)
    """Paid for each tenfold rise in the strings that propagation needs."""


class FrontierConfig(Config):
    """The sizes at which a family is built, and how it is judged."""

    qubits: _Sizes = Field(default=[8, 16, 32, 64], min_length=2, max_length=6)
    """The widths at which the gradient variance is found, strictly rising."""

    max_sizes: int = Field(default=6, ge=2, le=6)
    """How many of `qubits` are scored, from the smallest."""

    n_layers: int = Field(default=4, ge=1, le=32)
    """The entry's second argument."""

    max_parameters_per_qubit: int = Field(default=24, ge=1, le=64)
    """A circuit may have this many parameters for each of its qubits."""

    observable: str = Field(default=DEFAULT_OBSERVABLE, max_length=20_000)
    """A Pauli sum or preset, valid at every size. Its largest coefficient is rescaled to ±1."""

    estimation: Estimation = Estimation()
    """The budget of each propagation."""

    dla_probe_qubits: _Probes = Field(default=[4, 5, 6], min_length=2, max_length=3)
    """The widths at which the dynamical Lie algebra is reported, strictly rising."""

    weights: Weights = Weights()
    """What the fitness pays and charges."""

    @model_validator(mode="after")
    def _check_observable(self) -> Self:
        for n in self.qubits:
            try:
                self.observable_at(n)
            except QassayError as error:
                raise ValueError(f"`observable` is not valid on {n} qubits. {error}") from None
        return self

    @property
    def sizes(self) -> list[int]:
        """The widths that are scored."""
        return self.qubits[: self.max_sizes]

    def observable_at(self, n: int) -> PauliSum:
        terms = parse_observable(self.observable, n)
        largest = max(map(abs, terms.values()))
        return {pauli: coefficient / largest for pauli, coefficient in terms.items()}
