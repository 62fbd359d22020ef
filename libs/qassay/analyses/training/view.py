"""The typed view of a training's result."""

from typing import Literal

from pydantic import Field

from qassay._views.base import Interval, View
from qassay._views.learning import Learning
from qassay._views.simulation import Simulation
from qassay._views.symmetry import EndSector, Sector, Symmetry


class NoisyTraining(View):
    """What noise and shots do to training. Errors are None without an energy to reach.

    Attributes:
        reported_energy: The mean of what the device would report at `best_point`.
        true_energy, true_energies: The energy of those angles without noise, and each restart's.
        true_error, true_reached: As `absolute_error` and `reached`, by the true energies.
        noiseless_energy, noiseless_energies, noiseless_error, noiseless_reached,
            noiseless_end_sectors: The results of the same starts without noise or shots.
        shots: Those of each shifted circuit in each measurement setting, or 0 for exact gradients.
        reading_deviation: With shots, the standard deviation of one reading of the energy.
    """

    reported_energy: float
    true_energy: float
    true_energies: list[float]
    true_error: float | None
    true_reached: int | None
    noiseless_energy: float
    noiseless_energies: list[float]
    noiseless_error: float | None
    noiseless_reached: int | None
    noiseless_end_sectors: list[EndSector]
    shots: int
    reading_deviation: float | None


class ClassicalReference(View):
    """Two energies that the ground energy of the whole space lies between.

    Attributes:
        energy, name: The lowest that a classical search found, and words for what has it.
        lower_bound: An energy that no state lies below.
    """

    energy: float
    name: str
    lower_bound: float


class Training(View):
    """How low short runs of Adam get. Under noise, an energy is what the device would report.

    If the cost is a loss, the energies are its values over the training rows.

    Attributes:
        finding: What the numbers say, in words.
        energies: The least energy of each restart.
        best_energy, best_point: The least of those, and its weights by name, in the
            circuit's order.
        median_energy, median_energy_ci95: Their median. Its interval needs 6 restarts.
        sector, sector_is_named: Where training is measured, or None for the whole space, and
            whether the request chose that.
        ground_energy, ground_energy_reason: The observable's lowest eigenvalue in that sector, or
            why it is unknown.
        global_ground_energy: Its lowest eigenvalue over all states, if that is known.
        absolute_error: The least energy that ends in the sector, less `reference_energy` or else
            `ground_energy`. None if neither is known, or if no restart ends in the sector.
        energy_scale: The sector's mean eigenvalue less that energy, or else less the best energy.
        relative_error: absolute_error / energy_scale.
        allowed_error, reached: The error that counts as reaching it, and the restarts that do.
        symmetries, end_sectors: What the observable conserves, and where each restart ends.
        has_fermions: Whether the observable looks like the energy of a fixed number of fermions.
        absolute_tolerance, reference_energy, ties_within_tolerance: The settings of those names.
        still_improving: Whether the best restart was still gaining when it stopped.
        curves, curve_steps: Each restart's least energy so far, after each of those step counts.
        steps, restarts, learning_rate, tolerance, seed: The settings.
        optimizer: `adam` or `natural_gradient`.
        parameter_range: The distribution of each weight at the start, in words.
        warnings: Reasons to treat the numbers with care.
        noise: The true and the noiseless energies. None without noise or shots.
        learning: For a loss, the held-out scores beside those of classical models.
        classical_reference: What stands in for the ground energy, if that is unknown.
        simulation: For a wide circuit, the method, its time and its error.
    """

    finding: str
    best_energy: float
    median_energy: float
    median_energy_ci95: Interval | None
    energies: list[float]
    ground_energy: float | None
    ground_energy_reason: str | None
    energy_scale: float
    relative_error: float | None
    reached: int | None
    tolerance: float
    still_improving: bool
    curves: list[list[float]]
    curve_steps: list[int]
    best_point: dict[str, float]
    steps: int
    restarts: int
    learning_rate: float
    parameter_range: str
    seed: int
    warnings: list[str]
    absolute_error: float | None = None
    allowed_error: float | None = None
    absolute_tolerance: float | None = None
    reference_energy: float | None = None
    ties_within_tolerance: bool = False
    sector: Sector | None = None
    sector_is_named: bool = False
    global_ground_energy: float | None = None
    symmetries: list[Symmetry] = Field(default_factory=list)
    end_sectors: list[EndSector] = Field(default_factory=list)
    has_fermions: bool = False
    noise: NoisyTraining | None = None
    learning: Learning | None = None
    classical_reference: ClassicalReference | None = None
    simulation: Simulation | None = None
    optimizer: Literal["adam", "natural_gradient"] = "adam"

    @property
    def has_converged(self) -> bool:
        """Whether the energies are exact, or from a truncation whose estimated error is small."""
        return self.simulation is None or self.simulation.converged

    @property
    def aim(self) -> float | None:
        """The energy that errors are measured from: `reference_energy`, or else the ground."""
        return self.ground_energy if self.reference_energy is None else self.reference_energy

    @property
    def error_allowance(self) -> float:
        """As `allowed_error`, which older saved results lack."""
        return (
            self.tolerance * self.energy_scale if self.allowed_error is None else self.allowed_error
        )

    @property
    def best_ending(self) -> EndSector | None:
        """Where the restart of least energy ends, if the observable conserves anything."""
        best = self.energies.index(min(self.energies))
        return self.end_sectors[best] if self.end_sectors else None

    @property
    def may_have_lower_outside(self) -> bool:
        """Whether an energy below `ground_energy` lies outside `sector`, or is not ruled out."""
        if not self.sector or self.ground_energy is None or self.global_ground_energy is None:
            return self.sector is not None
        gap = self.ground_energy - self.global_ground_energy
        return gap > max(1e-9 * self.energy_scale, 1e-12 * abs(self.ground_energy))
