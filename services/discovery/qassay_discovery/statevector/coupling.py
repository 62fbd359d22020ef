"""The settings that say which qubits a gate may join, and the patch of a device that they pick."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import combinations, pairwise
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from qassay_discovery.judging.config import Config
from qassay_engine.errors import QassayError

Edge = tuple[int, int]
_Qubit = Annotated[int, Field(ge=0)]
_Pairs = list[Annotated[list[_Qubit], Field(min_length=2, max_length=2)]]
_LAYOUTS = {"line": "line", "linear": "line", "ring": "ring", "all": None, "full": None}


class CoupledConfig(Config):
    """A config whose circuits may be held to a coupling map. By default all qubits are coupled."""

    coupling: _Pairs | str | None = None
    """The pairs of qubits that a gate may join, in either direction; or `line`, `ring` or `all`."""

    device: str | None = None
    """A fake device, such as `fake:torino`, whose working couplings are used. Its noise is not."""

    device_qubits: list[_Qubit] | None = None
    """The device's qubit for each of the circuit's. By default a connected patch is chosen."""

    # The couplings among `device_qubits`, which `completed` always fills in afresh.
    device_coupling: SkipJsonSchema[_Pairs | None] = None

    @property
    def qubit_count(self) -> int:
        """The circuit's width, or 0 if only `completed` can tell."""
        raise NotImplementedError

    @property
    def edges(self) -> list[Edge] | None:
        """The coupled pairs of the circuit's qubits, sorted, or None if all are coupled."""
        pairs: Iterable[Iterable[int]] | None
        if self.device:
            assert self.device_coupling is not None, "The config has not been completed."
            pairs = self.device_coupling
        elif isinstance(self.coupling, str):
            closed = self.coupling == "ring" and self.qubit_count > 2
            pairs = pairwise([*range(self.qubit_count), *([0] if closed else [])])
        else:
            pairs = self.coupling
        return None if pairs is None else sorted({(min(pair), max(pair)) for pair in pairs})

    def coupling_metrics(self) -> dict[str, Any]:
        """Returns the keys by which a record states its coupling map, if it has one."""
        if self.edges is None:
            return {}
        placement = {"device": self.device, "device_qubits": self.device_qubits}
        return {"coupling": [list(edge) for edge in self.edges]} | (
            placement if self.device else {}
        )

    @property
    def needs_completing(self) -> bool:
        return self.device is not None

    def completed(self) -> Self:
        if self.device is None:
            return self
        neighbours = _device_neighbours(self.device)
        if (qubits := self.device_qubits) is None:
            qubits = _choose_patch(neighbours, self.qubit_count)
        _check_patch(self.device, neighbours, qubits, self.qubit_count)
        pairs = combinations(range(len(qubits)), 2)
        edges = [[a, b] for a, b in pairs if qubits[b] in neighbours[qubits[a]]]
        return self.overridden({"device_qubits": qubits, "device_coupling": edges})

    @field_validator("coupling", mode="wrap")
    @classmethod
    def _read_coupling(cls, value: Any, validate: Any) -> Any:
        if isinstance(value, str):
            if (name := value.strip().lower()) in _LAYOUTS:
                return _LAYOUTS[name]
        else:
            try:
                return validate(value)
            except ValueError:
                pass
        raise ValueError("give `line`, `ring`, or pairs of qubits such as [[0, 1], [1, 2]]")

    @field_validator("device")
    @classmethod
    def _read_device(cls, name: str | None) -> str | None:
        if name is None:
            return None
        if found := re.fullmatch(r"(?:fake\s*[:_]?\s*)?(\w{1,60}?)(?:v2)?", name.strip().lower()):
            return f"fake:{found[1]}"
        raise ValueError("name a fake device, such as fake:torino, with no noise scale")

    @model_validator(mode="after")
    def _check_placement(self) -> Self:
        if self.device and self.coupling is not None:
            raise ValueError("give `coupling` or `device`, and not both")
        if not self.device and (self.device_qubits, self.device_coupling) != (None, None):
            raise ValueError("`device_qubits` needs a `device`, such as fake:torino")
        for a, b in self.coupling if isinstance(self.coupling, list) else ():
            if a == b:
                raise ValueError(f"`coupling` joins qubit {a} to itself. Remove that pair")
            if 0 < self.qubit_count <= max(a, b):
                raise ValueError(
                    f"`coupling` has the pair [{a}, {b}], but the circuit's qubits are 0 to "
                    f"{self.qubit_count - 1}. List only pairs among those"
                )
        return self


def _device_neighbours(name: str) -> dict[int, list[int]]:
    """Returns each qubit's neighbours in order, without the couplings that are out of order."""
    from qassay_frontends.qiskit.devices import fake_device

    try:
        device = fake_device(name.removeprefix("fake:"), 1.0)
    except QassayError as error:
        raise QassayError("invalid_config", f"`config.device`: {error.message}") from None
    found = defaultdict[int, set[int]](set)
    for operation in device.operations:
        if len(operation.qubits) == 2 and operation.error < 1:
            a, b = operation.qubits
            found[a].add(b)
            found[b].add(a)
    return {qubit: sorted(found[qubit]) for qubit in range(device.qubit_count)}


def _walk(neighbours: Mapping[int, list[int]], start: int, count: int) -> list[int]:
    """Returns up to `count` connected qubits, depth first, so that they tend to form a line."""
    visited: list[int] = []
    pending = [start]
    while pending and len(visited) < count:
        if (qubit := pending.pop()) not in visited:
            visited.append(qubit)
            pending += reversed(neighbours[qubit])
    return visited


def _choose_patch(neighbours: Mapping[int, list[int]], count: int) -> list[int]:
    """Returns the walk that is nearest to a line, then has most couplings, then starts lowest."""

    def merit(patch: list[int]) -> tuple[int, ...]:
        groups = pairwise(patch), combinations(patch, 2)
        return len(patch), *(sum(b in neighbours[a] for a, b in pairs) for pairs in groups)

    return max((_walk(neighbours, start, count) for start in neighbours), key=merit)


def _check_patch(
    device: str, neighbours: Mapping[int, list[int]], qubits: list[int], count: int
) -> None:
    listed = f"`config.device_qubits` is {qubits!s:.80}"
    if (most := len(_choose_patch(neighbours, count))) < count:
        fault = f"The circuit has {count} qubits, and {device} connects {most}. Use a larger device"
    elif len(qubits) != count or len(set(qubits)) != count:
        fault = f"{listed}: list {count} different qubits, one for each of the circuit's"
    elif max(qubits) >= len(neighbours):
        fault = f"{listed}: the qubits of {device} are 0 to {len(neighbours) - 1}"
    else:
        inside = {a: [b for b in neighbours[a] if b in qubits] for a in qubits}
        if len(_walk(inside, qubits[0], count)) == count:
            return
        fault = f"{listed}: the working couplings of {device} do not connect them. Choose others"
    raise QassayError("invalid_config", f"{fault}.")
