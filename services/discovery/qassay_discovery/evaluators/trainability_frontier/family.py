"""Checks that circuits of several sizes are built by one rule, as one family.

Each check returns a message that describes the fault, or None.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from math import gcd
from statistics import fmean

from qassay_discovery.evaluators.trainability_frontier.decay import Sample, fit_decay
from qassay_discovery.evaluators.trainability_frontier.member import Pattern
from qassay_engine.circuit import Circuit
from qassay_engine.scaling import Point

_Wire = tuple[tuple[object, ...], ...]
_MAX_SPREAD = 1.6


def disconnection(members: Iterable[tuple[int, Iterable[int]]]) -> str | None:
    """Requires that the rotations connect all qubits, at one size or more.

    With random axes the entanglers on some bond often cancel, but seldom at every size.

    Args:
        members: Each size, with the mask of each rotation's qubits.
    """
    apart = []
    for n, supports in members:
        pending, joined = set(supports), 1
        while touching := {support for support in pending if support & joined}:
            pending -= touching
            for support in touching:
                joined |= support
        if joined.bit_count() == n:
            return None
        apart.append((n, (~joined & joined + 1).bit_length() - 1))
    n, qubit = apart[0]
    return (
        f"No scored size is connected. At {n} qubits, nothing joins qubit 0 to qubit {qubit} but "
        "gates that cancel or act on basis states. Entangle all qubits between rotations."
    )


def inconsistency(rotation_counts: Iterable[tuple[int, int]]) -> str | None:
    """Requires about as many rotations for each qubit in every (size, count)."""
    (low, n_low), *_, (high, n_high) = sorted((count / n, n) for n, count in rotation_counts)
    if high <= _MAX_SPREAD * low * (1 + 1e-12):
        return None
    return (
        f"Each qubit has {low:.3g} trained rotations at {n_low} qubits and {high:.3g} at {n_high}, "
        f"which is over {_MAX_SPREAD} times as many. Build every size by one rule."
    )


def small_algebra(n: int, dimension: int) -> str | None:
    if dimension > 4 * n * n:
        return None
    return (
        f"At {n} qubits the Lie algebra has dimension {dimension}, at most 4n² = {4 * n * n}, so "
        "the circuit is easy to simulate. Use more kinds of rotation, or more layers."
    )


def odd_size(
    samples: Sequence[Sample], patterns: Sequence[Pattern], cone_at: Callable[[int], int]
) -> str | None:
    """Finds a scored size that breaks a pattern which the others keep, and gains by it.

    It needs three sizes. A family that keeps no pattern, such as a random or deepening one, is
    not judged. `cone_at` gives the light cone of a sample, by its index.
    """
    sizes = [sample.circuit.qubit_count for sample in samples]
    if len(set(patterns[:-1])) == 1 and patterns[-1] != patterns[0]:
        if sizes[-1] % gcd(*sizes[:-1]) or _only_rescaled(samples, patterns, cone_at):
            return None
        return (
            f"The circuit at {sizes[-1]} qubits, where the cost is measured, breaks the pattern "
            "of gates that all smaller sizes keep. Build every size by one rule."
        )
    usual = [i for i, pattern in enumerate(patterns) if pattern == patterns[-1]]
    parities = {sizes[i] % 2 for i in usual}
    odd = [i for i, own in enumerate(patterns) if sizes[i] % 2 in parities and own - patterns[-1]]
    # A pattern with a period that the sizes do not share also differs here and there.
    if len(usual) < 2 or not odd or (odd[-1] > usual[0] and len(usual) < 3):
        return None
    points = [sample.point for sample in samples]
    for i in odd:
        points[i] = _extrapolate(samples[usual[-2]], samples[usual[-1]], sizes[i]) or points[i]
    return _unfair_gain(samples, points, [sizes[i] for i in odd])


def odd_first_size(
    samples: Sequence[Sample], probes: Sequence[Circuit], measure: Callable[[Circuit], Sample]
) -> str | None:
    """Does for two scored sizes what `odd_size` does for more, with the probes as the others.

    Here the pattern is that each circuit is the largest one, cut off at its own width.
    """
    first, last = samples
    n = first.circuit.qubit_count

    def is_cut(circuit: Circuit) -> bool:
        return _wires(circuit) == _wires(_cut(last.circuit, circuit.qubit_count))

    if is_cut(first.circuit) or not all(is_cut(each) for each in probes if each.qubit_count != n):
        return None
    fair = measure(_cut(last.circuit, n))
    used = {parameter for _, _, parameter in fair.circuit.parameter_uses()}
    if not (used and fair.exact):
        return None
    variance = fmean(fair.run.variances[parameter].low for parameter in used)
    return _unfair_gain(samples, [Point(n, variance, variance, variance), last.point], [n])


def _cut(circuit: Circuit, n: int) -> Circuit:
    """Returns the gates on the first n qubits. The other gates' parameters stay, unused."""
    gates = tuple(gate for gate in circuit.gates if max(gate.all_qubits) < n)
    return replace(circuit, qubit_count=n, gates=gates)


def _unfair_gain(
    samples: Sequence[Sample], fair_points: Sequence[Point], odd: list[int]
) -> str | None:
    """Returns a fault if the decay is lower than it would be with no odd sizes."""
    found, fair = fit_decay([sample.point for sample in samples]).bits, fit_decay(fair_points).bits
    if fair <= found + 1e-9:
        return None
    named = " and ".join(map(str, odd))
    return (
        f"The circuit at {named} qubits breaks the pattern of gates at the other sizes, so as to "
        f"lower the decay from {fair:.3g} to {found:.3g} bits for each doubling. Build every size "
        "by one rule."
    )


def _only_rescaled(
    samples: Sequence[Sample], patterns: Sequence[Pattern], cone_at: Callable[[int], int]
) -> bool:
    """Returns whether the last size adds whole layers, or else no rotation and no wider cone.

    The variance at that size pays for the first, and the second makes nothing costlier.
    """
    (a, m_a), (b, m_b), (n, m) = ((s.point.qubit_count, len(s.run.variances)) for s in samples[-3:])
    added = m - m_b - (m_b - m_a) * (n - b) / (b - a)
    deeper = max(patterns[-1])[0] - max(patterns[0])[0]
    return added >= n * max(deeper / 2, 1) or (not added and cone_at(-1) <= cone_at(-2))


def _wires(circuit: Circuit) -> list[_Wire]:
    """Returns the sequence of gates that each qubit meets. A gate starts with its width."""
    wires: list[list[tuple[object, ...]]] = [[] for _ in range(circuit.qubit_count)]
    for gate in circuit.gates:
        qubits = gate.all_qubits
        angles = [abs(a.scale) if a.scale else round(a.offset, 6) for a in gate.angles]
        local = max(qubits) - min(qubits) < len(qubits)
        for position, qubit in enumerate(qubits):
            wires[qubit].append((len(qubits), gate.name, gate.letters, position, local, *angles))
    return list(map(tuple, wires))


def _extrapolate(first: Sample, second: Sample, n: int) -> Point | None:
    """In a uniform chain, the parameters and the sum of their variances are both linear in n."""
    if not (first.exact and second.exact):
        return None
    share = (n - first.point.qubit_count) / (second.point.qubit_count - first.point.qubit_count)
    counts = [len(sample.run.variances) for sample in (first, second)]
    count = counts[0] + share * (counts[1] - counts[0])
    sums = first.point.low * counts[0], second.point.low * counts[1]
    total = sums[0] + share * (sums[1] - sums[0])
    if min(count, total) <= 0:
        return None
    return Point(n, total / count, total / count, total / count)
