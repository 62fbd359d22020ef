"""How far training's restarts end from their target, in numbers and in words."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.symmetry.wording import ending_text, energy_in_sector, sector_text, share_in
from qassay_engine.training.reference import ClassicalReference
from qassay_engine.training.target import Ending, Target
from qassay_engine.wide.summary import SimulationSummary
from qassay_engine.wording import NOT_CONVERGED

# Two ground energies that differ by less than this share of the scale are the same.
_SAME_ENERGY = 1e-9


@dataclass(frozen=True)
class TrainingOutcome:
    """What the restarts found, and how that compares with the ground energy.

    Attributes:
        curves: curves[restart, step] is the least energy so far.
        points: points[restart, parameter] gives each restart's energy.
        median_interval: For the median of the restarts' least energies, if there are enough.
        target: The sector that they are measured in.
        endings: Where each restart ends. It is empty if the observable conserves nothing.
        ground: The sector's lowest eigenvalue, or why it is not known.
        global_ground: The lowest eigenvalue of all, if it is known.
        reference: The user's energy, which is aimed at in place of `ground`.
        mean: The sector's mean eigenvalue.
        tolerance, absolute_tolerance: The error that counts as reaching the aim. The second, if
            given, replaces the first.
        classical: What stands in for the ground energy, if that is not known.
        simulation: How the energies were got, unless it was by a small statevector.
    """

    curves: Floats
    points: Floats
    median_interval: tuple[float, float] | None
    target: Target
    endings: list[Ending]
    ground: float | str
    global_ground: float | None
    reference: float | None
    mean: float
    tolerance: float
    absolute_tolerance: float | None
    classical: ClassicalReference | None
    simulation: SimulationSummary | None

    @property
    def energies(self) -> Floats:
        return self.curves[:, -1]

    @property
    def best_point(self) -> Floats:
        """The weights with the least energy of all."""
        return np.asarray(self.points[self.energies.argmin()])

    @property
    def aim(self) -> float | None:
        """The energy that errors are measured from."""
        if self.reference is None and not isinstance(self.ground, str):
            return self.ground
        return self.reference

    @property
    def scale(self) -> float:
        """The mean eigenvalue, less the aim or else the least energy met."""
        return abs(self.mean - (float(self.energies.min()) if self.aim is None else self.aim))

    @property
    def allowed_error(self) -> float:
        if self.absolute_tolerance is not None:
            return self.absolute_tolerance
        return self.tolerance * self.scale

    @cached_property
    def errors(self) -> list[float]:
        """The height above the aim of each restart that ends in the sector."""
        if self.aim is None:
            return []
        errors = self.errors_of(self.energies, self.endings)
        return [error for error in errors.tolist() if error < math.inf]

    def errors_of(self, energies: Floats, endings: list[Ending]) -> Floats:
        """Returns the height above the aim of each ideal state, or infinity outside the sector."""
        judged: list[float | None] = energies.tolist()
        if self.target.values:
            shares = (share_in(self.target.values, *ending) for ending in endings)
            pairs = zip(energies.tolist(), shares, strict=True)
            judged = [energy_in_sector(*pair, self.global_ground) for pair in pairs]
        heights = np.array([math.inf if e is None else e - (self.aim or 0.0) for e in judged])
        is_floor = self.reference is None and self.aim is not None
        return np.maximum(heights, 0.0) if is_floor else heights

    @property
    def aim_name(self) -> str:
        if self.reference is not None:
            return "the reference energy"
        return f"the ground energy of {self._sector}" if self.target.values else "the ground energy"

    @property
    def tolerance_text(self) -> str:
        if self.absolute_tolerance is None:
            return f"{100 * self.tolerance:g}%"
        return f"{self.absolute_tolerance:g}"

    def size_text(self, error: float) -> str:
        """Returns the size of an error, without the digits that are only rounding."""
        return f"{abs(error):.3g}" if abs(error) > self._rounding else "0"

    @property
    def error(self) -> float | None:
        return min(self.errors, default=None)

    @property
    def relative_error(self) -> float | None:
        return None if self.error is None else self.error / (self.scale or math.inf)

    @property
    def reached_count(self) -> int | None:
        return self.count_reached(self.errors)

    def count_reached(self, errors: list[float]) -> int | None:
        if self.aim is None:
            return None
        allowed = max(self.allowed_error, self._rounding)
        return sum(abs(error) <= allowed for error in errors)

    @property
    def still_improving(self) -> bool:
        curve = self.curves[self.energies.argmin()]
        gain = curve[9 * (len(curve) - 1) // 10] - curve[-1]
        return bool(gain > max(self.allowed_error / 10, self._rounding))

    @property
    def warnings(self) -> list[str]:
        found = list(self.target.warnings)
        if np.ptp(self.curves, axis=1).max() <= self._rounding:
            found.insert(
                0, "No step lowered the energy. Check that the weights can move this observable."
            )
        start, best = float(np.median(self.curves[:, 0])), float(self.energies.min())
        if (
            self.aim is None
            and np.median(self.energies) - best > (start - best) / 2 > self._rounding
        ):
            found.append(
                "Most restarts stall far above the best, so a lower minimum may have been missed. "
                "Try --init small, or more training.restarts."
            )
        known = self.reference is not None and not isinstance(self.ground, str)
        if known and float(self.ground) - (self.reference or 0.0) > self.allowed_error:
            found.append(
                f"The reference energy is below the exact ground energy, {self.ground:.6g}, so no "
                "run can reach it. Check whether just one of them includes the nuclear repulsion."
            )
        return found

    @property
    def finding(self) -> str:
        return " ".join([self._result(), *self.sector_remarks])

    @property
    def sector_remarks(self) -> list[str]:
        """Sentences on what lies outside the sector, and on where the restarts end."""
        return list(filter(None, [self._outside(), self._where()]))

    @property
    def _sector(self) -> str:
        return f"the sector {sector_text(self.target.values, short=True)}"

    @property
    def _rounding(self) -> float:
        return 1e-12 * max(self.scale, abs(self.mean) / 100)

    def _result(self) -> str:
        best, count = self.energies.min(), len(self.energies)
        more = " It was still improving, so try more steps." if self.still_improving else ""
        if self.simulation and not self.simulation.can_be_judged:
            return NOT_CONVERGED
        if self.aim is None:
            return f"Training gets down to {best:.6g}{self._beside_classical()} {self.ground}{more}"
        if self.error is None:
            return f"No restart ends in {self._sector}, whose energy to reach is {self.aim:.6g}."
        aim = self.aim_name
        against = f"the exact {self.aim:.6g}" if self.reference is None else f"{self.aim:.6g}"
        if len(self.errors) < count:
            numbers = (
                f"the best energy in the sector is {self.aim + self.error:.6g}, against {against}"
            )
        else:
            numbers = f"the best energy is {best:.6g}, against {against}"
        size, within = self.size_text(self.error), self.tolerance_text
        if self.reached_count:
            return (
                f"Training gets within {within} of {aim} in {self.reached_count} of {count} "
                f"restarts: {numbers}, {'below it by' if self.error < 0 else 'an error of'} {size}."
            )
        if self.error < 0:
            return f"Training ends {size} below {aim}: {numbers}."
        share = f"{100 * (self.relative_error or 0):.3g}%"
        return f"Training stops {share} short of {aim}: {numbers}, an error of {size}.{more}"

    def _beside_classical(self) -> str:
        if not self.classical:
            return "."
        energy, name, lower_bound = self.classical
        gap = float(self.energies.min()) - energy
        side = f"{self.size_text(gap)} {'above' if gap > 0 else 'below'}"
        anywhere = ", in any sector" if self.target.values else ""
        return (
            f", which is {side} {name} ({energy:.6g}{anywhere}). No state lies below "
            f"{lower_bound:.6g}."
        )

    def _outside(self) -> str:
        """Says so if a lower energy lies outside the sector, or may."""
        if not self.target.values or isinstance(self.ground, str):
            return ""
        if self.global_ground is None:
            return "Whether a lower energy lies outside the sector was not computed."
        if self.ground - self.global_ground <= max(_SAME_ENERGY * self.scale, self._rounding):
            return ""
        sector = "that sector" if self.reference is None else self._sector
        return f"A lower energy, {self.global_ground:.6g}, lies outside {sector}."

    def _where(self) -> str:
        """Says where the best restart ends, if the ansatz leaves that open and it matters."""
        if not self.endings:
            return ""
        target = self.target
        place = ending_text(*self.endings[int(self.energies.argmin())])
        if target.values and self.aim is not None and len(self.errors) < len(self.endings):
            count = f"{len(self.endings) - len(self.errors)} of {len(self.endings)}"
            outside = f"{count} restarts end outside it, and do not count. " if self.errors else ""
            return f"{outside}The restart with the least energy ends in {place}."
        if target.has_fermions and "N" not in target.kept and not target.is_named:
            return (
                f"The ansatz does not conserve the particle number N, and its best restart ends "
                f"in {place}. If you want another number, name it in training.sector."
            )
        return ""
