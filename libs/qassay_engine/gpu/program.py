"""Launches the GPU kernels that evaluate a planned circuit at one batch of points."""

from typing import NamedTuple

import numpy as np

from qassay_engine.arrays import Floats
from qassay_engine.gpu.card import WARPS, Card, DeviceArray
from qassay_engine.gpu.plan import TILE_BITS, CardTables, GpuPlan
from qassay_engine.statevector.terms import Terms


class BatchResults(NamedTuple):
    """results[point, column], and each state's squared norm as a check on them."""

    results: Floats
    norms: Floats


class LoadedPlan:
    """A plan whose tables are on a card.

    Every `values` argument is values[point, column], for the plan's own `variables`.
    """

    def __init__(self, card: Card, plan: GpuPlan) -> None:
        self.plan = plan
        self._card = card
        self._tables = CardTables(*map(card.upload, plan.tables))
        self._turn_count = len(plan.tables.angles)
        self._tile_count = plan.size >> TILE_BITS
        self._most_partials = max(sweep.turn_count << sweep.outer_bits for sweep in plan.sweeps)

    def bytes_per_point(self, string_count: int) -> int:
        """Returns a bound on the card's memory that any method takes for each point."""
        partials = self._most_partials + (string_count + 2) * (self._tile_count * WARPS + 1)
        return 8 * (2 * self.plan.size + 5 * self._turn_count + partials)

    def costs(self, terms: Terms, values: Floats, *, differentiate: bool) -> BatchResults:
        """The results are the cost and then, if asked for, its derivative by each variable."""
        card, size, count = self._card, self.plan.size, len(values)
        states, shears = self._forward(values)
        adjoints = card.empty(count, size) if differentiate else states
        partials = card.empty(count, 2, self._tile_count * WARPS)
        observable = self._strings(terms), card.upload(terms.coefficients), len(terms.x)
        arrays = states, size, adjoints, int(differentiate), partials
        card.launch("apply_terms", count * self._tile_count, *observable, *arrays)
        derivatives = self._backward(states, adjoints, shears) if differentiate else None
        sums = self._sums(partials)
        rest = [] if derivatives is None else [card.download(derivatives)]
        return BatchResults(np.hstack([sums[:, :1], *rest]), sums[:, 1])

    def matrix_elements(self, terms: Terms, bras: Floats, kets: Floats) -> BatchResults:
        """The results are ⟨bra| X^x Z^z |ket⟩ for each term. With no `bras`, they are the kets."""
        card, count = self._card, len(kets)
        right, _ = self._forward(kets)
        left = self._forward(bras)[0] if len(bras) else right
        partials = card.empty(count, len(terms.x) + 1, self._tile_count * WARPS)
        arguments = self._strings(terms), len(terms.x), left, right, self.plan.size, partials
        card.launch("take_products", count * self._tile_count, *arguments)
        sums = self._sums(partials)
        return BatchResults(sums[:, :-1], sums[:, -1])

    def _forward(self, values: Floats) -> tuple[DeviceArray, DeviceArray]:
        """Returns states[point, entry] and shears[point, turn]."""
        card, tables, size = self._card, self._tables, self.plan.size
        count, column_count = values.shape
        states, shears = card.empty(count, size), card.empty(count, self._turn_count, 2)
        inputs = tables.angles, tables.columns, card.upload(values), column_count
        card.launch_each("set_shears", shears, count, self._turn_count, *inputs)
        for index, sweep in enumerate(self.plan.sweeps):
            source = (states, size) if index else (tables.initial, 0)
            arguments = *tables[:4], shears, self._turn_count, index, states, size, *source
            card.launch("sweep_forward", count << sweep.outer_bits, *arguments)
        return states, shears

    def _backward(
        self, states: DeviceArray, adjoints: DeviceArray, shears: DeviceArray
    ) -> DeviceArray:
        """Returns derivatives[point, column]."""
        card, tables, count = self._card, self._tables, len(states)
        by_turn = card.empty(count, self._turn_count)
        partials = card.empty(count, self._most_partials)
        arrays = states, self.plan.size, adjoints, partials
        for index, sweep in reversed(list(enumerate(self.plan.sweeps))):
            arguments = *tables[:4], shears, self._turn_count, index, *arrays
            card.launch("sweep_backward", count << sweep.outer_bits, *arguments)
            length = 1 << sweep.outer_bits
            card.add_up(partials, sweep.turn_count, length, by_turn, sweep.first_turn)
        derivatives = card.empty(count, len(self.plan.variables))
        inputs = tables.starts, tables.uses, tables.angles, by_turn, self._turn_count
        card.launch_each("apply_chain_rule", derivatives, count, len(self.plan.variables), *inputs)
        return derivatives

    def _sums(self, partials: DeviceArray) -> Floats:
        count, row_count, length = partials.shape
        sums = self._card.empty(count, row_count)
        self._card.add_up(partials, row_count, length, sums, 0)
        return self._card.download(sums)

    def _strings(self, terms: Terms) -> DeviceArray:
        return self._card.upload(np.stack([terms.x, terms.z], axis=1).astype(np.uint32))
