"""Matrix product states: the qubits in one line, with swaps to bring distant ones together."""

from collections.abc import Iterator
from math import pi

from qassay_engine.angles import Angle
from qassay_engine.cost import Cost
from qassay_engine.wide.interface import TooCostlyError
from qassay_engine.wide.states.blocks import Block, blocks_of, fuse
from qassay_engine.wide.states.ordering import Couplings, on_sites
from qassay_engine.wide.states.simulator import NetworkSimulator

CHAIN_BONDS = (4, 8, 16, 24, 36, 56, 88, 136, 208, 320, 512)
_MAX_MEAN_SPAN = 6
_SWAP = [(letter, letter, Angle(pi / 2)) for letter in (1, 2, 3)]


class MatrixProductSimulator(NetworkSimulator):
    """A `TruncatingSimulator` for circuits whose qubits can be ordered nearly as a chain.

    Raises:
        TooCostlyError: No such order is found, or a gate or the observable is too wide.
    """

    title = "matrix product states"

    def __init__(self, cost: Cost) -> None:
        blocks = blocks_of(cost)
        couplings = Couplings(cost, blocks)
        orders = [couplings.as_given(), couplings.breadth_first()]
        sites = min([*orders, couplings.breadth_first(busiest_tree=True)], key=couplings.mean_span)
        if (span := couplings.mean_span(sites)) > _MAX_MEAN_SPAN:
            raise TooCostlyError(
                f"the circuit is far from a chain: in the best order found, a gate's qubits are "
                f"{span:.1f} places apart on average, and the limit is {_MAX_MEAN_SPAN}"
            )
        routed = fuse(step for block in on_sites(blocks, sites) for step in _with_swaps(block))
        line = range(len(sites))
        graph = [[other for other in (site - 1, site + 1) if other in line] for site in line]
        super().__init__(cost, sites, routed, graph, bonds=CHAIN_BONDS)


def _with_swaps(block: Block) -> Iterator[Block]:
    """Yields a block on neighbours, between swaps that fetch its higher site and take it back."""
    low, high = min(block.qubits), max(block.qubits)
    swaps = [Block((site, site + 1), _SWAP) for site in range(low + 1, high)]
    yield from reversed(swaps)
    yield Block(tuple(min(site, low + 1) for site in block.qubits), block.rotations)
    yield from swaps
