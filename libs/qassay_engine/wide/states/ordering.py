"""Numbers a circuit's qubits so that those that share gates are close together."""

from collections import Counter
from collections.abc import Iterable, Sequence

from scipy.sparse import csgraph, csr_array

from qassay_engine.cost import Cost
from qassay_engine.pauli import bits, support_of
from qassay_engine.wide.states.blocks import Block
from qassay_engine.wide.states.network import edge


class Couplings:
    """The graph of a circuit's blocks, on the qubits that those or the observable touch.

    Attributes:
        counts: The number of blocks on each pair of qubits.
    """

    def __init__(self, cost: Cost, blocks: Sequence[Block]) -> None:
        self.counts = Counter(edge(*block.qubits) for block in blocks if len(block.qubits) == 2)
        self._used = {qubit for block in blocks for qubit in block.qubits}
        self._used.update(bits(support_of(cost.observable)))
        self._size = cost.circuit.qubit_count

    def as_given(self) -> dict[int, int]:
        """Returns each qubit's site, in the circuit's own order."""
        return self._sites(range(self._size))

    def breadth_first(self, *, busiest_tree: bool = False) -> dict[int, int]:
        """Returns each qubit's site in a search of the graph, or of its busiest spanning tree."""
        if not self.counts:
            return self.as_given()
        lengths = [1 / count for count in self.counts.values()]
        matrix = csr_array((lengths, tuple(zip(*self.counts, strict=True))), (self._size,) * 2)
        if busiest_tree:
            matrix = csgraph.minimum_spanning_tree(matrix)
        return self._sites(csgraph.reverse_cuthill_mckee(matrix)[::-1].tolist())

    def mean_span(self, sites: dict[int, int]) -> float:
        """Returns the mean distance between a block's two sites."""
        total = sum(count * abs(sites[a] - sites[b]) for (a, b), count in self.counts.items())
        return total / max(1, self.counts.total())

    def _sites(self, order: Iterable[int]) -> dict[int, int]:
        return {qubit: site for site, qubit in enumerate(q for q in order if q in self._used)}


def on_sites(blocks: Iterable[Block], sites: dict[int, int]) -> list[Block]:
    """Returns the blocks with sites in place of qubits."""
    return [Block(tuple(sites[q] for q in qubits), rotations) for qubits, rotations in blocks]
