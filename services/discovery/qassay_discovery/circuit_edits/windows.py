"""Cuts runs of blocks on three qubits out of a wide skeleton, so that each can be shrunk alone."""

from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from qassay_discovery.circuit_edits.skeleton import IDENTITY, Block, Pair, Skeleton, Step

_WIDTH = 3
# Any unitary on three qubits takes fewer blocks than this.
_MAX_BLOCKS = 20


class Window(NamedTuple):
    """A skeleton as the blocks before a window, those in it, and the rest.

    Attributes:
        qubits: The window's qubits, in order.
        inside: Its blocks, with each qubit numbered by its place in `qubits`.
    """

    before: tuple[Block, ...]
    qubits: list[int]
    inside: Skeleton
    rest: Skeleton

    def edges(self, edges: Sequence[Pair]) -> list[Pair]:
        """Returns those of the whole circuit's edges that lie inside, in its own numbers."""
        place = self.qubits.index
        return [(place(a), place(b)) for a, b in edges if a in self.qubits and b in self.qubits]

    def replaced(self, inside: Skeleton) -> Skeleton:
        """Returns the whole skeleton, with this in the window."""
        steps: list[Step] = [
            (self.qubits[qubit], self.qubits[other])
            if isinstance(other, int)
            else (self.qubits[qubit], other)
            for qubit, other in inside.steps()
        ]
        tail = self.rest.spliced(0, 0, steps)
        return tail._replace(blocks=self.before + tail.blocks)


def window_at(skeleton: Skeleton, first: int, rng: Random) -> Window:
    """Returns a longest window that starts with one block. The third qubit is partly by chance."""
    before, inside, after = list(skeleton.blocks[:first]), list[Block](), list[Block]()
    qubits, closed = set(skeleton.blocks[first].pair), set[int]()
    for block in skeleton.blocks[first:]:
        pair = set(block.pair)
        if not pair & (qubits | closed):
            before.append(block)
        elif (
            not pair & closed
            and len(inside) < _MAX_BLOCKS
            and (pair <= qubits or (len(qubits) < _WIDTH and rng.random() < 0.8))
        ):
            qubits |= pair
            inside.append(block)
        else:
            closed |= pair
            after.append(block)
    ordered = sorted(qubits)
    numbered = [Block((ordered.index(a), ordered.index(b)), gates) for (a, b), gates in inside]
    cut = Skeleton(tuple(numbered), (IDENTITY,) * len(ordered))
    return Window(tuple(before), ordered, cut, Skeleton(tuple(after), skeleton.last))
