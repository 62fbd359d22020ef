"""Divides trainings of one observable into contests, so that no ranking crosses sectors."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from qassay._report.contents import Standing
from qassay._views.symmetry import EndSector
from qassay.analyses.training import Training
from qassay_engine.symmetry.wording import (
    energy_in_sector,
    is_string,
    sector_text,
    share_in,
)

# Energies that differ by less than this share of the scale are the same for any purpose.
_NEGLIGIBLE = 1e-6


@dataclass
class Contest:
    """Ansätze that are after the same energy.

    Attributes:
        runs: The first one sets the ground energy.
        sector: The values that a restart must end at to count. There may be none.
        is_chosen: Whether an ansatz or the user fixes the sector, and it is not just where
            training happened to end.
    """

    runs: dict[str, Training]
    sector: dict[str, float]
    is_chosen: bool

    @property
    def first(self) -> Training:
        return next(iter(self.runs.values()))

    @property
    def aim(self) -> float | None:
        """The energy to reach, if it is known."""
        return next((run.aim for run in self.runs.values() if run.aim is not None), None)

    @property
    def scale(self) -> float:
        """The yardstick of relative errors. Sectors differ in theirs, so it is the strictest."""
        return min(run.energy_scale for run in self._measured)

    @property
    def allowed_error(self) -> float:
        return min(run.error_allowance for run in self._measured)

    @property
    def negligible(self) -> float:
        """The largest difference that means nothing. A tolerance that was set lowers it."""
        truncation = sum(run.simulation.cost_error for run in self.runs.values() if run.simulation)
        rounding = 1e-14 * abs(self.first.best_energy)
        return max(min(_NEGLIGIBLE * self.scale, self.allowed_error / 10), rounding, truncation)

    def energies(self, run: Training) -> list[float]:
        """Returns the energy that each restart is judged by, which is infinite if it is outside."""
        if not run.noise:
            return self._in_sector(run.energies, run)
        # Noise can leave the sector, and a reading below its ground is no better for that.
        floor = self.aim if self.first.reference_energy is None else None
        true = self._in_sector(run.noise.true_energies, run)
        return [
            math.inf if own == math.inf else read if floor is None else floor + abs(read - floor)
            for read, own in zip(run.energies, true, strict=True)
        ]

    def _in_sector(self, energies: list[float], run: Training) -> list[float]:
        """Returns what `energies` does, given the energy of each restart's ideal state."""
        kept = {one.name: one.kept_value for one in run.symmetries}
        if self.sector.items() <= kept.items():
            return energies
        if not run.end_sectors:
            return [math.inf] * len(run.energies)
        # With nothing lower outside the sector a mixture gains nothing, so it is judged as it is.
        is_safe = not (self.first.sector_is_named or self.first.may_have_lower_outside)
        judged = []
        for energy, end in zip(energies, run.end_sectors, strict=True):
            if is_safe:
                own = None if _clash(self.sector, _clear_number(end)) else energy
            else:
                share = share_in(self.sector, end.values, end.shares)
                own = energy_in_sector(energy, share, run.global_ground_energy)
            judged.append(math.inf if own is None or self._is_too_low(own) else own)
        return judged

    def admits(self, run: Training) -> bool:
        """Returns whether a run's restart of least energy ends in this sector."""
        return math.isfinite(self.energies(run)[run.energies.index(min(run.energies))])

    def standing(self, run: Training) -> Standing | None:
        """Returns how a run does by the contest's one yardstick, if there is an energy to reach."""
        if self.aim is None:
            return None
        floor = 0.0 if self.first.reference_energy is None else -math.inf
        errors = [max(energy - self.aim, floor) for energy in self.energies(run)]
        reached = sum(abs(error) <= max(self.allowed_error, self.negligible) for error in errors)
        return Standing(self.aim, min(errors), min(errors) / (self.scale or math.inf), reached)

    @property
    def _measured(self) -> list[Training]:
        """The runs whose own analyses measured them against the contest's energy."""
        aim = self.aim
        return [r for r in self.runs.values() if r.aim == aim or _same_energy(r.aim, aim, r)]

    def _is_too_low(self, energy: float) -> bool:
        """Returns whether an energy is below the sector's lowest, so that it lies in another."""
        ground = self.first.ground_energy
        is_below = ground is not None and energy < ground
        return self.is_chosen and is_below and not _same_energy(energy, ground, self.first)


def divide(runs: Mapping[str, Training]) -> tuple[list[Contest], list[str]]:
    """Returns the contests, and the labels of those that miss the sector that the user named.

    Among fermions, an ansatz that keeps their number is after its own sector's ground energy, and
    any other belongs to the sector in which its best restart ends. Among spins, each is after the
    lowest energy of all, unless it keeps to a sector that lacks it.
    """
    contests: list[Contest] = []
    free: dict[str, Training] = {}
    missed = []
    for label, run in runs.items():
        if not (run.sector and _is_bound(run, runs)):
            free[label] = run
        elif run.sector_is_named and not Contest({label: run}, run.sector.values, True).admits(run):
            missed.append(label)
        else:
            _join_bound(contests, label, run, run.sector.values)
    # A mixture can join a contest of any number, so those with a clear number come first.
    for label, run in sorted(free.items(), key=lambda item: not _final_number(item[1])):
        if contest := next((one for one in contests if _may_join(one, run)), None):
            contest.runs[label] = run
        else:
            contests.append(Contest({label: run}, _final_number(run), False))
    return contests, missed


def place_of(contest: Contest, label: str) -> str:
    """Says in a few words where an ansatz of this contest trains."""
    run = contest.runs[label]
    if run.sector and not run.sector_is_named and (contest.is_chosen or not run.has_fermions):
        return f"keeps to {sector_text(run.sector.values, short=True)}"
    return ending_of(run)


def ending_of(run: Training) -> str:
    return f"ends in {run.best_ending.text}" if run.best_ending else "keeps to no sector"


def _is_bound(run: Training, runs: Mapping[str, Training]) -> bool:
    """Returns whether a run with a sector is after that sector's energy, and not the lowest."""
    values = run.sector.values if run.sector else {}
    if run.sector_is_named or run.has_fermions:
        return run.sector_is_named or "N" in values
    if run.ground_energy is not None and run.global_ground_energy is not None:
        return run.may_have_lower_outside
    return any(other.sector and _clash(values, other.sector.values) for other in runs.values())


def _join_bound(
    contests: list[Contest], label: str, run: Training, values: dict[str, float]
) -> None:
    for contest in contests:
        others = [other.sector.values for other in contest.runs.values() if other.sector]
        grounds = run.ground_energy, contest.first.ground_energy
        if not any(_clash(values, other) for other in others) and (
            None in grounds or _same_energy(*grounds, run)
        ):
            contest.runs[label] = run
            contest.sector = {k: value for k, value in contest.sector.items() if k in values}
            return
    # The other ansätze's results say only where they end in the counts, and in what was named.
    counts = {k: value for k, value in values.items() if not is_string(k)}
    keeps_all = run.sector_is_named or not counts
    contests.append(Contest({label: run}, dict(values) if keeps_all else counts, True))


def _may_join(contest: Contest, run: Training) -> bool:
    """Returns whether a run that is bound to no sector of its own belongs in a contest."""
    own, shared = run.ground_energy, contest.first.ground_energy
    is_same = own is None or shared is None or _same_energy(own, shared, run)
    if not contest.is_chosen:
        return is_same and not _clash(contest.sector, _final_number(run))
    could_reach = is_same or (own or 0.0) < (shared or 0.0)
    return run.has_fermions and not run.sector_is_named and could_reach and contest.admits(run)


def _final_number(run: Training) -> dict[str, float]:
    """Returns the number of fermions at the end of the best restart, if that matters."""
    end = run.best_ending
    return _clear_number(end) if end and run.has_fermions and not run.sector_is_named else {}


def _clear_number(end: EndSector) -> dict[str, float]:
    return {"N": end.values["N"]} if end.shares.get("N", 0) > 0.5 else {}


def _clash(first: Mapping[str, float], second: Mapping[str, float]) -> bool:
    return any(second.get(name, value) != value for name, value in first.items())


def _same_energy(first: float | None, second: float | None, run: Training) -> bool:
    if first is None or second is None:
        return False
    return math.isclose(first, second, rel_tol=1e-12, abs_tol=1e-9 * run.energy_scale)
