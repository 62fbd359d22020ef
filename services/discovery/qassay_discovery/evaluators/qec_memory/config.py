"""The settings that a request may give the `qec_memory` evaluator."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from qassay_discovery.judging.config import Config

SCREEN_SHOTS = {"min": 1000, "max": 5000, "max_errors": 50}

_DEFAULT_GATES = (
    *("H", "S", "S_DAG", "SQRT_X", "SQRT_X_DAG", "X", "Y", "Z", "CX", "CY", "CZ", "SWAP"),
    *("R", "RX", "RY", "M", "MX", "MY", "MR", "MRX", "MRY"),
    *("TICK", "DETECTOR", "OBSERVABLE_INCLUDE", "QUBIT_COORDS", "SHIFT_COORDS", "REPEAT"),
)


class Noise(Config):
    """The noise that the evaluator adds to a candidate's circuits."""

    model: Literal["uniform", "si1000", "biased_z"] = "uniform"
    """`uniform` has strength p everywhere, `si1000` has slow and noisy measurements, and
    `biased_z` mostly dephases."""

    p: float = Field(default=0.001, ge=1e-4, le=0.05)
    """The physical error rate."""

    bias: float = Field(default=10.0, ge=1, le=1000)
    """For `biased_z`: how many times likelier Z is than X and Y together."""


class Shots(Config):
    """When sampling stops, at each distance."""

    min: int = Field(default=1000, ge=100, le=10**6)
    """The first batch."""

    max: int = Field(default=200_000, ge=100, le=10**6)
    """The most shots. It sets the highest fitness that can be seen."""

    max_errors: int = Field(default=200, ge=1, le=10**6)
    """Sampling stops after the batch that brings this many logical failures."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"`min` must not exceed `max`, but {self.min} > {self.max}")
        return self


class QecConfig(Config):
    """A memory experiment at several code distances."""

    distances: tuple[Annotated[int, Field(ge=2, le=15)], ...] = Field(
        default=(3, 5), min_length=1, max_length=4
    )
    """The code distances to build, strictly rising."""

    rounds: Literal["d"] | Annotated[int, Field(ge=1, le=100)] = "d"
    """The rounds of checks at each distance. `d` means as many as the distance."""

    noise: Noise = Noise()
    """The noise that is added."""

    decoder: Literal["pymatching", "pymatching_correlated"] = "pymatching"
    """Minimum-weight perfect matching. The correlated kind matches twice, and uses what a Y error
    tells of both bases: it is slower, and fails less often."""

    shots: Shots = Shots()
    """When sampling stops."""

    max_qubits: int = Field(default=200, ge=1, le=2000)
    """The limit on a circuit's highest qubit index plus one."""

    allowed_gates: tuple[str, ...] = Field(default=_DEFAULT_GATES, min_length=1)
    """The Stim instructions that a circuit may use, by any of their names."""

    @field_validator("distances")
    @classmethod
    def _rising(cls, distances: tuple[int, ...]) -> tuple[int, ...]:
        if any(low >= high for low, high in pairwise(distances)):
            raise ValueError("Distances must be strictly rising")
        return distances

    @field_validator("rounds", mode="before")
    @classmethod
    def _count_or_d(cls, rounds: object) -> object:
        # Left to pydantic, each side of the union reports its own fault.
        if rounds != "d" and not (type(rounds) is int and 1 <= rounds <= 100):
            raise ValueError('Give "d", or an integer from 1 to 100')
        return rounds

    @field_validator("allowed_gates")
    @classmethod
    def _known(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        import stim  # type: ignore[import-untyped]

        known = {alias for gate in stim.gate_data().values() for alias in gate.aliases}
        for name in names:
            if not name.isascii() or name.upper() not in known:
                raise ValueError(f"Stim has no instruction {name!r:.40}")
        return names

    @property
    def correlated(self) -> bool:
        return self.decoder == "pymatching_correlated"

    def sizes(self) -> list[tuple[int, int]]:
        """Returns each distance with its rounds."""
        return [(d, d if self.rounds == "d" else self.rounds) for d in self.distances]
