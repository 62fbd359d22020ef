"""The circuit that VQE trains: the submitted one, simplified, with nothing tuned left in it."""

import hashlib
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import replace
from functools import cached_property
from math import copysign, pi
from typing import Any

import numpy as np

from qassay_discovery.evaluators.vqe_ground_state.charging import ChargedCircuit
from qassay_discovery.evaluators.vqe_ground_state.simplification import MergedRotation
from qassay_engine.angles import Angle, Expressions
from qassay_engine.arrays import Floats
from qassay_engine.circuit import Circuit
from qassay_engine.clifford import Clifford
from qassay_engine.cost import Cost
from qassay_engine.draws import Init, draw_points
from qassay_engine.lowering import LoweredCircuit, Rotation
from qassay_engine.pauli import PauliSum

GATES_PER_PARAMETER = 8

# A double excitation turns one pair of basis states by eight rotations together.
_MAX_JOINT_ROTATIONS = 8


class Ansatz:
    """A simplified circuit, to be trained in coordinates that its spelling does not affect.

    A parameter θ is shift + u / scale. The coordinate u turns the state by about a radian for
    each radian, so `g`, `-g / 3` and `2 * g + 0.1` all train alike.

    Attributes:
        circuit: The submitted gates with their charged angles replaced. Its parameters are the
            submitted ones, then `fixed_0` and so on.
        charged_count: How many are new.
        replacements, disguised_count: As in `ChargedCircuit`.
        scales: For each parameter.
    """

    def __init__(self, submitted: Circuit, hamiltonian: PauliSum) -> None:
        self._charged = charged = ChargedCircuit(submitted, hamiltonian)
        self._rotations, self.replacements = charged.simplified.rotations, charged.replacements
        self.disguised_count = charged.disguised_count
        self.charged_count = charged.parameter_count - len(submitted.parameters)
        names = (*submitted.parameters, *(f"fixed_{k}" for k in range(self.charged_count)))
        angles = iter(charged.angles)
        gates = tuple(
            gate._replace(angles=tuple(next(angles) for _ in gate.angles)) if gate.angles else gate
            for gate in submitted.gates
        )
        self.circuit = Circuit(submitted.qubit_count, names, Expressions(len(names)), gates)
        self.scales, self._shifts = np.ones(len(names)), np.zeros(len(names))
        self._shifts[list(charged.shifts)] = list(charged.shifts.values())
        for parameter, rotations in charged.uses.items():
            self.scales[parameter] = _scale_of(parameter, rotations)

    def cost(self) -> Cost:
        """Returns the energy as a function of the coordinates."""
        rotations = tuple(
            Rotation(rotation.axis, angle, rotation.gate_index, rotation.controls)
            for rotation in self._rotations
            for angle in self._angles_of(rotation)
        )
        identity = Clifford(self.circuit.qubit_count)
        lowered = LoweredCircuit(replace(self.circuit, gates=()), (), rotations, identity, ())
        return Cost(lowered, self._charged.terms)

    def parameters_at(self, points: Floats) -> Floats:
        """Returns the values of `circuit`'s parameters at coordinates[..., parameter]."""
        return np.asarray(self._shifts + points / self.scales)

    def draw(self, count: int, seed: int, init: Init) -> Floats:
        """Returns coordinates[draw, parameter]. Uniform ones cover each parameter's period.

        They depend on the simplified circuit as well as on the seed, so a circuit that is built
        around some draws gets others.
        """
        points, used = np.zeros((count, len(self.scales))), list(self._charged.uses)
        points[:, used] = draw_points(count, len(used), init, self._digest << 64 | seed)
        if init == "uniform":
            points[:, used] *= self._periods
        return points

    def describe_replacements(self) -> list[dict[str, Any]]:
        """Returns `metrics.replaced_angles`."""
        gates = [gate for gate in self.circuit.gates for _ in gate.angles]
        return [
            {
                "angle": slot,
                "line": gates[slot].line,
                "parameter": None if variable is None else self.circuit.parameters[variable],
                "factor": scale,
            }
            for slot, (_, scale, variable) in self.replacements.items()
        ]

    @property
    def fixed_gate_count(self) -> int:
        """How many gates leave a non-Clifford rotation that no parameter turns off at 0."""
        return len({rotation.gate_index for rotation in self._rotations if rotation.offset})

    @property
    def clifford_energy(self) -> float:
        """The energy of the circuit's Clifford part alone."""
        return sum(c for pauli, c in self._charged.terms.items() if not pauli.x)

    def loose_gate_count(self, live: Container[int]) -> int:
        """Counts the fixed non-Clifford gates that no parameter accounts for.

        Enough of them spell out any state. A parameter that moves the energy accounts for the
        next few that do not commute with it, since training has to get past it to use them.
        """
        allowance = max(GATES_PER_PARAMETER, self.circuit.qubit_count)
        uses: dict[int, list[MergedRotation]] = defaultdict(list)
        met: dict[int, set[int]] = defaultdict(set)
        fixed, covered = set(), set()
        for rotation in self._rotations:
            for parameter in rotation.rates:
                if parameter in live and len(met[parameter]) < allowance:
                    uses[parameter].append(rotation)
            if not rotation.offset:
                continue
            fixed.add(rotation.gate_index)
            for parameter, rotations in list(uses.items()):
                if any(use is rotation or use.clashes(rotation) for use in rotations):
                    covered.add(rotation.gate_index)
                    met[parameter].add(rotation.gate_index)
                    if len(met[parameter]) == allowance:
                        del uses[parameter]
        return len(fixed - covered)

    def _angles_of(self, rotation: MergedRotation) -> Iterator[Angle]:
        if rotation.offset:
            yield Angle(rotation.offset)
        for parameter, rate in sorted(rotation.rates.items()):
            yield Angle(0.0, float(f"{rate / self.scales[parameter]:.13g}"), parameter)

    @cached_property
    def _periods(self) -> list[float]:
        """In units of 2π, for each parameter that is used."""
        units = {p: self._charged.unit_of(p) or self.scales[p] for p in self._charged.uses}
        return [round(abs(self.scales[p] / unit), 9) for p, unit in units.items()]

    @cached_property
    def _digest(self) -> int:
        order = {parameter: k for k, parameter in enumerate(self._charged.uses)}
        rotations = [
            (
                r.axis,
                r.controls,
                round(r.offset / pi * 2**16),
                sorted((order[p], f"{rate / self.scales[p]:.6g}") for p, rate in r.rates.items()),
            )
            for r in self._rotations
        ]
        terms = sorted((pauli, c > 0) for pauli, c in self._charged.terms.items())
        return int.from_bytes(hashlib.sha256(repr((rotations, terms)).encode()).digest()[:8])


def _scale_of(parameter: int, rotations: list[MergedRotation]) -> float:
    """Returns the fastest that a parameter turns |0…0⟩ towards one basis state, with a sign."""
    by_flips: dict[int, float] = defaultdict(float)
    for rotation in rotations:
        by_flips[rotation.axis.x] += abs(rotation.rates[parameter])
    by_flips[0] = largest = max(abs(rotation.rates[parameter]) for rotation in rotations)
    size = min(max(by_flips.values()), _MAX_JOINT_ROTATIONS * largest)
    return copysign(size, rotations[0].rates[parameter])
