"""What training is measured against: the lowest energy in the sector that it keeps to."""

from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.cost import Cost
from qassay_engine.errors import QassayError
from qassay_engine.pauli import support_of
from qassay_engine.resources import Resources
from qassay_engine.symmetry.amplitudes import MAX_SYMMETRY_QUBITS, Amplitudes
from qassay_engine.symmetry.conserved import ObservableSymmetry, SharedSymmetry
from qassay_engine.symmetry.naming import WHOLE_SPACE, invalid_sector, read_sector
from qassay_engine.symmetry.sectors import Quantity, Sector, dimension_of
from qassay_engine.symmetry.wording import sector_text
from qassay_engine.training.energies import Energies, sector_energies


class Ending(NamedTuple):
    """Each quantity's likeliest value in a run's best state, and the probability of that value."""

    values: dict[str, float]
    shares: dict[str, float]


class Target:
    """The sector of one training job. A bad name is refused here, before any time is spent.

    Args:
        named: The user's text for the sector, or "" to take the one that the ansatz keeps to.
        starts: Points at which the angles are likely to be defined.

    Attributes:
        quantities: What the observable conserves, as far as it is followed.
        kept: The value of each of those that the ansatz keeps fixed.
        values, dimension: The sector. With no values it is the whole space.
        is_named: Whether the user chose it.
        has_fermions: Whether the observable looks like the energy of a fixed number of fermions.

    Raises:
        QassayError: `invalid_request` or `too_many_qubits`, for a sector that the user names.
    """

    def __init__(self, cost: Cost, named: str, starts: Floats, resources: Resources) -> None:
        self.is_named, self.has_fermions = bool(named.strip()), False
        self.warnings: list[str] = []
        self._terms, self._width = cost.observable, support_of(cost.observable).bit_count()
        self._is_sparse = False
        self._states: Amplitudes | None = None
        text = "" if named.strip().lower() == WHOLE_SPACE else named.strip()
        chosen: Sector = []
        shared = SharedSymmetry([], [])
        if 0 < self._width <= MAX_SYMMETRY_QUBITS:
            symmetry = ObservableSymmetry(cost.observable)
            self._terms, self.has_fermions = symmetry.terms, symmetry.has_fermions
            self._is_sparse = bool(symmetry.charges.quantities)
            if text:
                chosen = read_sector(text, symmetry, cost.lowered.circuit.qubit_count)
            if symmetry.exists:
                shared = self._probe(cost, symmetry, starts, resources, is_needed=bool(text))
        elif text:
            raise QassayError(
                "too_many_qubits",
                f"A sector needs an observable on 1 to {MAX_SYMMETRY_QUBITS} qubits, and this one "
                f"acts on {self._width}. Give training.reference_energy in its place.",
            )
        self.kept = {quantity.name: value for quantity, value in shared.kept}
        every = [*(q for q, _ in shared.kept), *shared.loose, *(q for q, _ in chosen)]
        self.quantities: list[Quantity] = list({q.name: q for q in every}.values())
        self._sector = chosen if self.is_named else shared.kept
        self.dimension = dimension_of(self._sector, self._width) if self._sector else 0
        if chosen and not self.dimension:
            raise invalid_sector(f"is {text!r:.60}, and no state has those values. Change them.")
        self.values = {quantity.name: value for quantity, value in self._sector}

    def energies(self, resources: Resources) -> tuple[Energies, Energies]:
        """Returns the energies of the sector, and those of the whole space.

        If all the states of the ansatz's own sector have one energy, reaching that would mean
        nothing. The whole space then becomes the sector.
        """

        def find(sector: Sector, share: Resources) -> Energies:
            share.progress(0, "Finding the ground energy")
            return sector_energies(
                self._terms, sector, self._width, share, is_sparse=self._is_sparse
            )

        if not self._sector:
            whole = find([], resources)
            return whole, whole
        inside = find(self._sector, resources.between(0, 0.3))
        (quantity, value), *others = self._sector
        known = None if isinstance(inside.lowest, str) else inside.lowest
        if quantity.string and known is not None and not (others or self._is_sparse):
            # One string halves the space, so only the other half is left to search.
            rest = find([(quantity, -value)], resources.between(0.3, 1))
            lowest = rest.lowest if isinstance(rest.lowest, str) else min(rest.lowest, known)
            whole = Energies(lowest, (inside.mean + rest.mean) / 2)
        else:
            whole = find([], resources.between(0.3, 1))
        rounding = 1e-13 * sum(map(abs, self._terms.values()))
        is_flat = known is not None and inside.mean - known <= rounding
        if self.is_named or not is_flat:
            return inside, whole
        self.warnings.append(
            f"The ansatz keeps to the sector {sector_text(self.values, short=True)}, where every "
            "state has the same energy, so it is measured against all states. Check how its first "
            "state is prepared."
        )
        self._sector, self.values = [], {}
        return whole, whole

    def endings(self, points: Floats) -> list[Ending]:
        """Returns where the state at each of points[point, parameter] lies, if anything says."""
        loose = [quantity for quantity in self.quantities if quantity.name not in self.kept]
        endings = [Ending(dict(self.kept), dict.fromkeys(self.kept, 1.0)) for _ in points]
        pending = iter(endings)
        for states in self._states.at(points) if loose and self._states else ():
            batch = [next(pending) for _ in states]
            for quantity in loose:
                for ending, (value, share) in zip(batch, quantity.likeliest(states), strict=True):
                    ending.values[quantity.name], ending.shares[quantity.name] = value, share
        return endings if self.quantities else []

    def _probe(
        self,
        cost: Cost,
        symmetry: ObservableSymmetry,
        starts: Floats,
        resources: Resources,
        is_needed: bool,
    ) -> SharedSymmetry:
        states = Amplitudes(cost.lowered, symmetry.register)
        if obstacle := states.obstacle(resources.memory_bytes):
            words = f"What the ansatz conserves was not looked for, because {obstacle}."
            if is_needed:
                advice = "Give training.reference_energy in place of training.sector."
                raise QassayError("too_many_qubits", f"{words} {advice}")
            self.warnings.append(words)
            return SharedSymmetry([], [])
        self._states = states
        probes = states.probes(starts)
        if not (len(probes) and np.isfinite(probes).all()):
            return SharedSymmetry([], [])  # Training refuses the undefined angle.
        return symmetry.shared_with(probes)
