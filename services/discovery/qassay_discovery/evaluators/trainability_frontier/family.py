"""Checks that circuits of several sizes are built by one rule, as one family.

Each check returns a message that describes the fault, or None.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from math import gcd
from statistics import fmean
from typing import Any

from qassay_discovery.evaluators.trainability_frontier.decay import Sample, fit_decay
from qassay_engine.circuit import Circuit
from qassay_engine.scaling import Point

_Wire = tuple[tuple[object, ...], ...]
_MAX_SPREAD = 1.6
_CHAINS = ("ladder", "brick")


def disconnection(n: int, groups: Iterable[int]) -> str | None:
    """Requires that `groups`, the masks of qubits that act together, connect all n qubits."""
    pending, joined = set(groups), 1
    while touching := {group for group in pending if group & joined}:
        pending -= touching
        for group in touching:
            joined |= group
    if joined.bit_count() == n:
        return None
    return (
        f"At {n} qubits, nothing joins qubit 0 to qubit {(~joined & joined + 1).bit_length() - 1} "
        "but gates that cancel or act on basis states. Entangle all qubits between rotations."
    )


def inconsistency(features: Sequence[Mapping[str, Any]]) -> str | None:
    """Requires that every size has the same kinds of gate, in about the same proportions."""
    for key in ("entangler", "rotation_axes", "entangler_pattern"):
        kinds = ["nearest_neighbor" if f[key] in _CHAINS else f[key] for f in features]
        for kind, other in zip(kinds, features, strict=True):
            if kind != kinds[0]:
                return (
                    f"`{key}` is '{kinds[0]}' at {features[0]['n_qubits']} qubits and '{kind}' at "
                    f"{other['n_qubits']}. Build every size by one rule."
                )
    for key in ("two_qubit_gates", "parametric_gates", "n_params"):
        (low, n_low), *_, (high, n_high) = sorted(
            (f[key] / f["n_qubits"], f["n_qubits"]) for f in features
        )
        if high > _MAX_SPREAD * low * (1 + 1e-12):
            return (
                f"`{key}` per qubit is {low:.3g} at {n_low} qubits and {high:.3g} at {n_high}, "
                f"which is over {_MAX_SPREAD} times as many. Build every size by one rule."
            )
    return None


def small_algebra(n: int, dimension: int) -> str | None:
    if dimension > 4 * n * n:
        return None
    return (
        f"At {n} qubits the Lie algebra has dimension {dimension}, at most 4n² = {4 * n * n}, so "
        "the circuit is easy to simulate. Use more kinds of rotation, or more layers."
    )


def odd_size(samples: Sequence[Sample]) -> str | None:
    """Finds a scored size that breaks a pattern which the others keep, and gains by it.

    It needs three sizes. A family that keeps no pattern, such as a random or deepening one, is
    not judged.
    """
    sizes = [sample.circuit.qubit_count for sample in samples]
    wires = [_wires(sample.circuit) for sample in samples]
    if all(set(w) == set(wires[0]) for w in wires[:-1]) and (
        _has_new_wire(wires[-1], wires[0]) or _has_new_wire(wires[0], wires[-1])
    ):
        if sizes[-1] % gcd(*sizes[:-1]) or _only_rescaled(wires[-1], wires[0]):
            return None
        return (
            f"The circuit at {sizes[-1]} qubits, where the cost is measured, breaks the pattern "
            "of gates that all smaller sizes keep. Build every size by one rule."
        )
    usual = [i for i, w in enumerate(wires) if set(w) == set(wires[-1])]
    parities = {sizes[i] % 2 for i in usual}
    odd = [
        i for i, w in enumerate(wires) if sizes[i] % 2 in parities and _has_new_wire(w, wires[-1])
    ]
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


def _only_rescaled(wires: list[_Wire], usual: list[_Wire]) -> bool:
    """Returns whether all qubits have more layers, or some just lack gates, as between blocks.

    The variance at that size pays for the first, and the second makes nothing costlier.
    """
    own, known = ([sum(gate[0] == 1 for gate in wire) for wire in ws] for ws in (wires, usual))
    new, old = set(wires) - set(usual), set(usual)
    return min(own) > max(known) or (
        old <= set(wires) and all(any(_is_cut_from(wire, other) for other in old) for wire in new)
    )


def _has_new_wire(wires: list[_Wire], usual: list[_Wire]) -> bool:
    """Returns whether some wire is new. One at the chain's end may lack some entangling gates."""
    known = set(usual)
    return not known.issuperset(wires[:-2]) or not all(
        any(_is_cut_from(wire, other) for other in known) for wire in wires[-2:]
    )


def _is_cut_from(part: _Wire, whole: _Wire) -> bool:
    own = [[gate for gate in wire if gate[0] == 1] for wire in (part, whole)]
    rest = iter(whole)
    return own[0] == own[1] and all(gate in rest for gate in part)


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
