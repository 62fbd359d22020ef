"""The settings that a request may give the `state_synthesis` evaluator."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from qassay_discovery.synthesis.config import SynthesisConfig, Target
from qassay_discovery.synthesis.entries import Entries, TypedColumns, qubits_for
from qassay_engine.arrays import Complexes

_MAX_QUBITS = 12


class StateTarget(Target):
    """The state to prepare."""

    IS_STATE = True
    MAX_QUBITS = _MAX_QUBITS
    DEFAULT_KIND = "w"
    OWN_KEYS: ClassVar = {"amplitudes": "amplitudes", "circuit": "qasm"}

    kind: Literal["ghz", "w", "dicke", "haar", "amplitudes", "circuit"] = "w"
    """GHZ, W and Dicke states have equal positive amplitudes. `haar` is a random state."""

    n_qubits: int | None = Field(default=None, ge=1, le=_MAX_QUBITS)
    """The width, which the entry is given. By default the target's own, or else 5."""

    k: int | None = Field(default=None, ge=0, le=_MAX_QUBITS)
    """For `dicke`, how many qubits are 1. By default half of them, rounded down."""

    seed: int | None = Field(default=None, ge=0)
    """For `haar`, which state. By default 0."""

    amplitudes: Entries | None = None
    """For `amplitudes`, 2^n numbers or pairs [re, im]. Qubit q is bit q of an index."""

    @classmethod
    def implied_keys(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        if isinstance(amplitudes := given.get("amplitudes"), list):
            return {"n_qubits": qubits_for(len(amplitudes), "amplitudes", _MAX_QUBITS)}
        return {} if given["kind"] == "circuit" else {"n_qubits": 5}

    @cached_property
    def typed(self) -> TypedColumns | None:
        return TypedColumns([[entry] for entry in self.amplitudes]) if self.amplitudes else None

    def named_columns(self) -> Complexes:
        n = self.n_qubits or 0
        if self.kind == "haar":
            real, imaginary = np.random.default_rng(self.seed or 0).standard_normal((2, 1 << n))
            state = real + 1j * imaginary
        else:
            ones = np.bitwise_count(np.arange(1 << n))
            weight = 1 if self.kind == "w" else n // 2 if self.k is None else self.k
            state = (ones % n == 0 if self.kind == "ghz" else ones == weight).astype(complex)
        return np.asarray(state / np.linalg.norm(state))[:, None]

    @model_validator(mode="after")
    def _check_state(self) -> Self:
        if self.kind not in self.OWN_KEYS and self.n_qubits == 1:
            raise ValueError(f"the kind `{self.kind}` needs 2 to {_MAX_QUBITS} qubits")
        if self.kind == "dicke" and (self.k or 0) > (self.n_qubits or 0):
            raise ValueError(f"`k` is {self.k}, and can be at most `n_qubits`, {self.n_qubits}")
        if self.typed:
            self.require_width(len(self.typed.nearest).bit_length() - 1)
            if not self.typed.is_acceptable:
                raise ValueError(
                    f"the amplitudes are not normalized: their norm is {self.typed.norm:.6g}, and "
                    "must be 1. Check them, or divide each by the norm"
                )
        return self


class StateConfig(SynthesisConfig):
    """A target state, and what a circuit for it costs."""

    MAX_PARAMETERS = 128
    SCREEN: ClassVar = {"optimize_parameters": {"restarts": 1, "steps": 60}}

    target: StateTarget = StateTarget()
