"""The members of a conjecture's family. Each variant gives a circuit at every width."""

import hashlib
import math
import random
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import combinations, cycle, islice
from typing import Self

from qassay.v1 import conjecture_pb2 as pb
from qassay_discovery.conjectures.family import AXES, CircuitFamily
from qassay_engine.angles import Angle, Expressions
from qassay_engine.circuit import Circuit, Gate
from qassay_wire.values import value_to_proto

_DRESSINGS = ("h", "s", "sdg", "sx")
_GATES_PER_BOND = {"none": 0, "cz": 1, "cx": 1, "rzz_fixed": 3}


@dataclass(frozen=True)
class Variant:
    """One draw from a family.

    Attributes:
        family, seed, number: All that decides it.
        axes: The axes that it may use.
        orders: For each layer, those axes in the order drawn, such as `ZY`.
        brick_start: 0 if a brick's first layer is on even bonds, and 1 if on odd ones.
    """

    family: CircuitFamily
    seed: int
    number: int
    axes: list[str]
    orders: list[str]
    brick_start: int

    @classmethod
    def draw(cls, family: CircuitFamily, seed: int, number: int) -> Self:
        """Draws random numbers in Nuclei's order, so that a seed picks the same circuits."""
        generator = random.Random(f"conjecture:{seed}:{number}")
        layer_count = generator.randint(*family.layers)
        if family.rotation_axes == "random_subset":
            axes = sorted(generator.sample(AXES, generator.randint(1, len(AXES))))
        else:
            axes = family.rotation_axes
        orders = [list(axes) for _ in range(layer_count)]
        for order in orders:
            generator.shuffle(order)
        if family.brick_start == "random":
            start = generator.randint(0, 1)
        else:
            start = int(family.brick_start == "odd")
        return cls(family, seed, number, axes, ["".join(order) for order in orders], start)

    @property
    def name(self) -> str:
        return f"v{self.number}"

    @property
    def layer_count(self) -> int:
        return len(self.orders)

    @property
    def applied_axes(self) -> tuple[str, ...]:
        """For each layer, the axes of one qubit's rotations in time order."""
        count = self.family.rotations_per_qubit_per_layer
        return tuple("".join(islice(cycle(order), count)) for order in self.orders)

    def identity(self, n: int) -> Hashable:
        """Returns what two variants of a family share exactly when their gates are the same."""
        start = self.brick_start if _has_bricks(self.family) else None
        return self.applied_axes, start, self._dressings(n)

    def parameter_count(self, n: int) -> int:
        return n * self.layer_count * self.family.rotations_per_qubit_per_layer

    def gate_count(self, n: int) -> int:
        """Counts the gates without building them."""
        bonds = sum(len(self._bonds(layer, n)) for layer in range(self.layer_count))
        entanglers = bonds * _GATES_PER_BOND[self.family.entangler]
        return self.parameter_count(n) + self._dressing_count(n) + entanglers

    def circuit(self, n: int) -> Circuit:
        expressions = Expressions(self.parameter_count(n))
        angles = map(expressions.parameter, range(expressions.parameter_count))
        gates = []
        for layer, dressings in enumerate(self._dressings(n)):
            rotations = [f"r{axis.lower()}" for axis in self.applied_axes[layer]]
            for qubit, dressing in enumerate(dressings):
                if dressing:
                    gates.append(Gate(dressing, (qubit,)))
                gates += [Gate(name, (qubit,), (next(angles),)) for name in rotations]
            gates += self._entanglers(layer, n)
        names = tuple(f"t{index}" for index in range(expressions.parameter_count))
        return Circuit(n, names, expressions, tuple(gates))

    def describe(self, n: int) -> pb.FamilyParams:
        gates = [
            (gate.name, gate.qubits, *map(tuple, gate.angles)) for gate in self.circuit(n).gates
        ]
        return pb.FamilyParams(
            variant=self.number,
            seed=self.seed,
            qubit_count=n,
            layer_count=self.layer_count,
            rotation_axes=sorted(set("".join(self.applied_axes))),
            rotation_axes_listed=self.axes,
            axis_order_per_layer=self.orders,
            axes_applied_per_layer=self.applied_axes,
            brick_start=self.brick_start,
            clifford_dressing_count=self._dressing_count(n),
            entangler=self.family.entangler,
            pattern=self.family.pattern,
            rotations_per_qubit_per_layer=self.family.rotations_per_qubit_per_layer,
            observable=self.family.observable,
            ir_hash=hashlib.sha256(repr(gates).encode()).hexdigest(),
        )

    def _dressings(self, n: int) -> tuple[tuple[str | None, ...], ...]:
        """Returns the Clifford gate, if any, at [layer][qubit]. The width does not change it."""
        chance = self.family.clifford_dressing
        if not chance:
            return ((None,) * n,) * self.layer_count
        generators = (
            random.Random(f"conjecture:{self.seed}:{self.number}:{layer}")
            for layer in range(self.layer_count)
        )
        return tuple(
            tuple(each.choice(_DRESSINGS) if each.random() < chance else None for _ in range(n))
            for each in generators
        )

    def _dressing_count(self, n: int) -> int:
        return sum(n - layer.count(None) for layer in self._dressings(n))

    def _bonds(self, layer: int, n: int) -> list[tuple[int, int]]:
        if self.family.pattern == "all_to_all":
            return list(combinations(range(n), 2))
        chain = [(qubit, qubit + 1) for qubit in range(n - 1)]
        if self.family.pattern == "brick":
            return chain[(self.brick_start + layer) % 2 :: 2]
        return [*chain, (n - 1, 0)] if self.family.pattern == "ring" else chain

    def _entanglers(self, layer: int, n: int) -> Iterator[Gate]:
        kind = self.family.entangler
        for bond in self._bonds(layer, n) if kind != "none" else []:
            if kind == "rzz_fixed":
                yield Gate("cx", bond)
                yield Gate("rz", bond[1:], (Angle(math.pi / 2),))
                yield Gate("cx", bond)
            else:
                yield Gate(kind, bond)


def family_size(family: CircuitFamily, n: int) -> int:
    """Returns how many distinct lists of gates the family has at a width of 3 or more."""
    rotations = family.rotations_per_qubit_per_layer
    if family.rotation_axes == "random_subset":
        # A smaller subset adds circuits only if a layer runs out of axes and repeats one.
        subsets = {k: math.comb(len(AXES), k) for k in (1, 2, 3) if k < rotations or k == 3}
    else:
        subsets = {len(family.rotation_axes): 1}
    starts = 2 if _has_bricks(family) and family.brick_start == "random" else 1
    dressings = len(_DRESSINGS) if family.clifford_dressing > 0 else 0
    if family.clifford_dressing < 1:
        dressings += 1  # A qubit may also get none.
    return starts * sum(
        int(copies * (math.perm(k, min(k, rotations)) * dressings**n) ** layers)
        for k, copies in subsets.items()
        for layers in range(family.layers[0], family.layers[1] + 1)
    )


def gate_list(circuit: Circuit) -> pb.GateList:
    """Returns a variant's circuit in the form that counterexamples carry."""

    def written(angle: Angle) -> object:
        if angle.variable is None:
            return angle.offset
        name = circuit.parameters[angle.variable]
        return {"param": name, "coeff": angle.scale, "offset": angle.offset}

    gates = (
        pb.ListedGate(
            name=gate.label,
            qubits=gate.qubits,
            angles=[value_to_proto(written(angle), "angle") for angle in gate.angles],
            source_index=index,
        )
        for index, gate in enumerate(circuit.gates)
    )
    return pb.GateList(
        version=1,
        qubit_count=circuit.qubit_count,
        parameters=circuit.parameters,
        framework="native",
        gates=gates,
    )


def _has_bricks(family: CircuitFamily) -> bool:
    return family.pattern == "brick" and family.entangler != "none"
