"""Replaces the angles that could carry a solution, as the simplified circuit shows them.

The simplified circuit may keep no number that could have been tuned. Its offsets must be
multiples of π/4, once each parameter has been shifted to absorb one. A parameter's rates must be
whole multiples of one unit, or of the Hamiltonian's coefficients, and either small or those of a
ramp. And sums of parameters must be few, or they could write out angles digit by digit. So could
one parameter that turns a long chain of rotations about chosen axes.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import pairwise
from math import copysign, pi

from qassay_discovery.circuits.layers import commuting_layers
from qassay_discovery.evaluators.vqe_ground_state.simplification import (
    MergedRotation,
    SimplifiedCircuit,
    Simplifier,
    is_on_grid,
)
from qassay_engine.angles import Angle
from qassay_engine.circuit import Circuit
from qassay_engine.counting.prices import eighth_turns
from qassay_engine.pauli import Pauli, PauliSum

_MAX_MULTIPLE = 16
# Gates that merge leave multiples up to this in any order. Larger ones could be tuned angles.
_MAX_IRREGULAR_MULTIPLE = 4
_MAX_RAMPS = 2  # One for a cost and one for a mixer.
_RATIO_TOLERANCE = 1e-6
_SUMS_PER_PARAMETER = 2
# A ring of gates that share a parameter has a layer for each qubit, and this many more are allowed.
_SPARE_LAYERS = 2
# Past these, rounding would hide what an angle's numbers add up to.
_MAX_OFFSET, _MAX_SCALE = 1e4, 1e12


class ChargedCircuit:
    """A circuit's angles, with a new parameter for each that is charged.

    Attributes:
        angles: For each slot, in time order.
        replacements: The new angle of each replaced slot: ± a new parameter, or 0 where one new
            parameter stands for several gates that merge.
        parameter_count: The submitted parameters, then the new ones.
        disguised_count: How many tuned constants were written with parameters that cancel.
        shifts: The value of each parameter that `simplified` counts from, if that is not 0.
        simplified: The circuit with those angles and shifts.
        terms: The Hamiltonian, as it is measured before the simplified circuit's Clifford.
        uses: For each parameter that is left, its rotations. They are in order of first use.
    """

    def __init__(self, circuit: Circuit, hamiltonian: PauliSum) -> None:
        self._free_count, self._hamiltonian = len(circuit.parameters), hamiltonian
        self._simplifier = Simplifier(circuit)
        self._max_depth = circuit.qubit_count + _SPARE_LAYERS
        self._submitted = [_rounded(angle) for gate in circuit.gates for angle in gate.angles]
        self.disguised_count = 0
        # Slots with one key share a new parameter. The key None is for the angle 0.
        self._keys: dict[int, Hashable] = {}
        self._replace(s for s, angle in enumerate(self._submitted) if not self._is_plain(angle))
        # Each new parameter can keep others from merging, so the circuit is judged again.
        while True:
            self._simplify()
            before = dict(self._keys)
            self._charge_offsets()
            if self._keys == before:
                self._charge_rates()
            if self._keys == before:
                break

    def unit_of(self, parameter: int) -> float | None:
        """Returns the rate of which a parameter's rates are untuned multiples, if there is one.

        Where they follow the Hamiltonian's coefficients, as in QAOA, it is the largest term's.
        """
        rotations = self.uses[parameter]
        rates = [abs(rotation.rates[parameter]) for rotation in rotations]
        weights = [abs(self.terms.get(rotation.axis, 0.0)) for rotation in rotations]
        axes = [(rotation.axis, rotation.controls) for rotation in rotations]
        if (unit := _untuned_unit(rates, axes)) or not all(weights):
            return unit
        scaled = [r * (max(weights) / w) for r, w in zip(rates, weights, strict=True)]
        return _untuned_unit(scaled, axes)

    def _is_plain(self, angle: Angle) -> bool:
        offset, scale, variable = angle
        return abs(offset) <= _MAX_OFFSET and (
            variable is None
            or (variable < self._free_count and 1 / _MAX_SCALE <= abs(scale) <= _MAX_SCALE)
        )

    def _replace(self, slots: Iterable[int]) -> None:
        """Gives these slots new parameters. At first, equal functions of a parameter share one."""
        for slot in slots:
            angle = self._submitted[slot]
            shares = angle.variable is not None and slot not in self._keys
            self._keys[slot] = angle.times(copysign(1, angle.scale)) if shares else slot

    def _replace_whole(self, rotation: MergedRotation, culprits: Iterable[int]) -> None:
        """Gives a rotation one new parameter, or else replaces the slots that are to blame."""
        if all(self._simplifier.rotation_counts[slot] == 1 for slot in rotation.slots):
            self._keys |= dict.fromkeys(rotation.slots)
            self._keys |= {slot: slot for slot in rotation.slots[:1]}
        else:
            self._replace(culprits)

    def _simplify(self) -> None:
        numbers: dict[Hashable, int] = {}
        self.replacements: dict[int, Angle] = {}
        for slot, key in sorted(self._keys.items()):
            sign = copysign(1, self._submitted[slot].scale) if isinstance(key, Angle) else 1.0
            if key is None:
                self.replacements[slot] = Angle()
            else:
                number = numbers.setdefault(key, self._free_count + len(numbers))
                self.replacements[slot] = Angle(0.0, sign, number)
        self.parameter_count = self._free_count + len(numbers)
        self.angles = [self.replacements.get(s, angle) for s, angle in enumerate(self._submitted)]
        self.simplified = self._simplifier.simplify(self.angles)
        self.shifts = _absorbing_shifts(self.simplified)
        self._shifted = [_shifted(angle, self.shifts) for angle in self.angles]
        if self.shifts:
            self.simplified = self._simplifier.simplify(self._shifted)
        self.terms: dict[Pauli, float] = {}
        for pauli, coefficient in self._hamiltonian.items():
            sign, image = self.simplified.clifford.pull_back(pauli)
            self.terms[image] = sign * coefficient
        self.uses: dict[int, list[MergedRotation]] = defaultdict(list)
        for rotation in self.simplified.rotations:
            for parameter in sorted(rotation.rates):
                self.uses[parameter].append(rotation)

    def _charge_offsets(self) -> None:
        for rotation in self.simplified.rotations:
            tuned = [s for s in rotation.slots if not is_on_grid(self._shifted[s].offset)]
            if is_on_grid(rotation.offset) or not tuned:
                continue
            if rotation.rates:
                self._replace(tuned)
            else:
                self.disguised_count += any(self.angles[s].scale for s in rotation.slots)
                self._replace_whole(rotation, tuned)

    def _charge_rates(self) -> None:
        for parameter, rotations in self.uses.items():
            if self._depth(rotations) > self._max_depth:
                self._keys |= {slot: slot for slot in self._slots_of(parameter, rotations)[1:]}
            elif not self.unit_of(parameter):
                first, *later = self._slots_of(parameter, rotations)
                size = abs(self.angles[first].scale)
                self._replace([s for s in later if abs(self.angles[s].scale) != size] or later)
        sums = [rotation for rotation in self.simplified.rotations if len(rotation.rates) > 1]
        summed = {parameter for rotation in sums for parameter in rotation.rates}
        distinct = {_direction(rotation.rates) for rotation in sums}
        if len(distinct) > _SUMS_PER_PARAMETER * len(summed):
            for rotation in sums:
                self._replace_whole(rotation, rotation.slots)

    def _depth(self, rotations: Iterable[MergedRotation]) -> float:
        """Counts the layers of a parameter's axes, other than the Hamiltonian's terms.

        If all of them recur, as in Trotter steps, the count is for one step.
        """
        chosen = [rotation for rotation in rotations if rotation.axis not in self.terms]
        steps = min(Counter(rotation.axis for rotation in chosen).values(), default=1)
        return len(commuting_layers(chosen, lambda rotation: rotation.strings)) / steps

    def _slots_of(self, parameter: int, rotations: Iterable[MergedRotation]) -> list[int]:
        return sorted(
            {s for r in rotations for s in r.slots if self.angles[s].variable == parameter}
        )


def _rounded(angle: Angle) -> Angle:
    """Drops what the tolerance forgives, since many such remainders add up to any angle."""
    turns = eighth_turns(angle.offset)
    return angle if turns is None else angle._replace(offset=turns * pi / 4)


def _shifted(angle: Angle, shifts: Mapping[int, float]) -> Angle:
    if angle.variable is None or angle.variable not in shifts:
        return angle
    return angle._replace(offset=angle.offset + angle.scale * shifts[angle.variable])


def _absorbing_shifts(circuit: SimplifiedCircuit) -> dict[int, float]:
    """Returns the values of parameters at which the first offset that each meets vanishes."""
    shifts: dict[int, float] = {}
    for rotation in sorted(circuit.rotations, key=lambda rotation: len(rotation.rates)):
        offset = rotation.offset + sum(r * shifts.get(p, 0.0) for p, r in rotation.rates.items())
        for parameter in sorted(rotation.rates.keys() - shifts.keys()):
            shifts[parameter] = 0.0 if is_on_grid(offset) else -offset / rotation.rates[parameter]
            offset = 0.0
    return {parameter: shift for parameter, shift in shifts.items() if shift}


def _untuned_unit(rates: Sequence[float], axes: Sequence[Hashable]) -> float | None:
    """Returns the rates' common unit, if its multiples are small or follow a few linear ramps."""
    unit = _common_unit(rates)
    if unit is None or round(max(rates) / unit) <= _MAX_IRREGULAR_MULTIPLE:
        return unit
    multiples: dict[Hashable, list[int]] = defaultdict(list)
    for axis, rate in zip(axes, rates, strict=True):
        multiples[axis].append(round(rate / unit))
    ramps = {(each[-1], *{b - a for a, b in pairwise(each)}) for each in multiples.values()}
    return unit if len(ramps) <= _MAX_RAMPS and all(len(ramp) <= 2 for ramp in ramps) else None


def _common_unit(rates: Sequence[float]) -> float | None:
    largest = max(rates)
    for multiple in range(1, _MAX_MULTIPLE + 1):
        counts = (rate / largest * multiple for rate in rates)
        if all(abs(count - round(count)) <= _RATIO_TOLERANCE * count for count in counts):
            return largest / multiple
    return None


def _direction(rates: Mapping[int, float]) -> frozenset[tuple[int, float]]:
    """Returns what two sums of parameters have in common if one is a multiple of the other."""
    first = rates[min(rates)]
    return frozenset((parameter, float(f"{r / first:.6g}")) for parameter, r in rates.items())
