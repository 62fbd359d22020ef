"""The types of the client's arguments. No framework is imported to name them."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict

if TYPE_CHECKING:
    from functools import partial

    import cirq
    from pennylane.operation import Operator
    from pennylane.tape import QuantumScript
    from qiskit import QuantumCircuit
    from qiskit.providers import BackendV2
    from qiskit.quantum_info import Pauli, SparseObservable, SparsePauliOp
    from qiskit_aer.noise import NoiseModel

Ansatz: TypeAlias = "_CircuitObject | Callable[..., Any] | str | os.PathLike[str]"
_CircuitObject: TypeAlias = "QuantumCircuit | cirq.AbstractCircuit | partial[Any] | QuantumScript"
Observable: TypeAlias = "str | SparsePauliOp | SparseObservable | Pauli | _OtherOperator | None"
_OtherOperator: TypeAlias = "cirq.PauliSum | cirq.PauliString | Operator"
Progress: TypeAlias = Callable[[str, float, str], None]
Folder: TypeAlias = str | os.PathLike[str]
Program: TypeAlias = str | os.PathLike[str]
Config: TypeAlias = Mapping[str, Any] | None
Stage: TypeAlias = Literal["screen", "full", "confirm"]


class AnalyzeOptions(TypedDict, total=False):
    """The keyword arguments of `analyze`, which describes them. Use it to pass them on, typed."""

    analyses: Sequence[str]
    samples: int | None
    seed: int | None
    init: str | tuple[float, float] | None
    around: Any
    inputs: Any
    data: Any
    label: Any
    loss: Literal["mse", "cross-entropy"] | None
    noise: "str | BackendV2 | NoiseModel | None"
    method: Literal["auto", "sampling", "ppe"] | None
    settings: Mapping[str, Any] | None
    params: Mapping[str, Any] | None
    circuit_variable: str | None
    progress: Progress | None
    check: bool
