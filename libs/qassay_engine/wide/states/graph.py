"""A tensor network state on the circuit's own graph, gauged and read by belief propagation.

The method is that of Tindall, Fishman, Stoudenmire and Sels (2023), with an adjoint sweep added.
"""

from qassay_engine.cost import Cost
from qassay_engine.wide.interface import TooCostlyError
from qassay_engine.wide.states.blocks import blocks_of
from qassay_engine.wide.states.chain import CHAIN_BONDS
from qassay_engine.wide.states.loops import LoopMeasurement
from qassay_engine.wide.states.ordering import Couplings, on_sites
from qassay_engine.wide.states.simulator import NetworkSimulator

# The levels for each greatest number of neighbours. Work grows as the bond to one more than that.
_BONDS = {
    2: CHAIN_BONDS,
    3: (4, 8, 12, 16, 24, 32, 48, 64, 96, 128),
    4: (2, 4, 6, 8, 12, 16, 24, 32),
}


class BeliefSimulator(NetworkSimulator):
    """A `TruncatingSimulator` for sparse graphs with long loops or none, such as heavy-hex.

    Raises:
        TooCostlyError: The graph is dense or has a short loop, or a gate or a term is too wide.
            Plain chains are refused too, since the result would only repeat the chain's.
    """

    title = "a tensor network state with belief propagation"

    def __init__(self, cost: Cost) -> None:
        blocks = blocks_of(cost)
        couplings = Couplings(cost, blocks)
        sites = couplings.breadth_first()
        graph: list[list[int]] = [[] for _ in sites]
        for first, second in couplings.counts:
            graph[sites[first]].append(sites[second])
            graph[sites[second]].append(sites[first])
        degree = max(map(len, graph), default=0)
        if degree > max(_BONDS):
            raise TooCostlyError(
                f"a qubit shares gates with {degree} others, and the limit is {max(_BONDS)}"
            )
        if couplings.mean_span(sites) <= 1:
            raise TooCostlyError("the circuit is a chain, where this is a matrix product state")
        placed = on_sites(blocks, sites)
        super().__init__(
            cost, sites, placed, graph, bonds=_BONDS[max(degree, 2)], measurement=LoopMeasurement
        )
