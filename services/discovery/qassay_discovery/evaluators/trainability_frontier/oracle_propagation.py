"""The frontier audit's own count of the Pauli strings that propagation holds, using sets."""

from collections.abc import Iterable

from qassay_discovery.evaluators.trainability_frontier import oracle
from qassay_discovery.evaluators.trainability_frontier.oracle import LOW, SHIFT, partner


def peak_strings(
    circuit: oracle.StrippedCircuit, terms: Iterable[int], max_rows: int, max_work: int
) -> tuple[int, bool]:
    """Returns the most strings held at once, and whether a budget cut the count short."""
    axes, strings = list(circuit.axes.values()), set(circuit.strings(terms))
    layers = _layers(oracle.reaching(axes, strings))
    peak, work, basis = 1, 0, None
    for depth in reversed(range(len(layers))):
        flips = _reduced_basis(axis & LOW for layer in layers[: depth + 1] for axis in layer)
        if flips != basis:
            basis, strings = flips, _restricted(strings, flips)
        peak = max(peak, len(strings))
        if peak > max_rows or not depth:
            break
        work += len(strings) * len(layers[depth])
        if work > max_work:
            return peak, True
        for axis in _restricted(layers[depth], flips):
            mask = partner(axis)
            strings |= {string ^ axis for string in strings if (string & mask).bit_count() & 1}
            if len(strings) > max_rows:
                return max_rows, True
        peak = max(peak, len(strings))
    return min(peak, max_rows), peak > max_rows


def _layers(axes: Iterable[int]) -> list[set[int]]:
    layers: list[set[int]] = []
    for axis in axes:
        mask, depth = partner(axis), len(layers)
        while depth and not any((other & mask).bit_count() & 1 for other in layers[depth - 1]):
            depth -= 1
        if depth or axis & LOW:
            if depth == len(layers):
                layers.append(set())
            layers[depth].add(axis)
    return layers


def _reduced_basis(vectors: Iterable[int]) -> dict[int, int]:
    """Returns a basis by leading bit, in which no vector has another's leading bit."""
    basis: dict[int, int] = {}
    for vector in vectors:
        oracle.extend(basis, vector)
    for lead in sorted(basis):
        for other in basis:
            if other > lead and basis[other] >> lead - 1 & 1:
                basis[other] ^= basis[lead]
    return basis


def _restricted(strings: Iterable[int], flips: dict[int, int]) -> set[int]:
    """Drops strings that the flips cannot make diagonal, and unites those that read alike."""
    leads = sum(1 << lead - 1 for lead in flips)
    mixed = [(1 << lead - 1, flip) for lead, flip in flips.items() if flip.bit_count() > 1]
    kept = set()
    for string in strings:
        x, z = string & LOW, string >> SHIFT
        spanned, signs = x & leads, z & leads
        for lead, flip in mixed:
            if x & lead:
                spanned ^= flip ^ lead
            if (z & (flip ^ lead)).bit_count() & 1:
                signs ^= lead
        if spanned == x:
            kept.add(signs << SHIFT | x)
    return kept
