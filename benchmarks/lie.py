"""Times the Lie analysis against PauLie and PennyLane, and checks that the answers agree.

    make bench BENCH=lie

Each peer alternates with us on one thread, and the ratio is of median CPU times. Both sides start
from the same text, except that PennyLane's operators are built beforehand. Both peers are in
the `bench` group, but PauLie only from Python 3.12 on: without it, a line says that naming is
skipped. The exit status is 1 if answers differ or a target is missed.
"""

import importlib.util
import sys
import time
from collections.abc import Callable

from harness import alternate, report, timed
from qassay_engine.angles import Angle, Expressions
from qassay_engine.circuit import Circuit, Gate
from qassay_engine.lie import analyze_lie, string_algebra
from qassay_engine.lowering import lower
from qassay_engine.pauli import Pauli

CHAINS = {"so": ("ZZ", "X"), "su": ("ZZ", "Y", "Z")}
NAMING_TARGET = 5
LISTING_TARGET = 100
BUDGET_S = 10.0

_X_BITS, _Z_BITS = str.maketrans("IXYZ", "0110"), str.maketrans("IXYZ", "0011")


def chain(series: str, n: int) -> list[str]:
    """Returns generators of so(2n) or su(2^n) on an open chain."""
    return [("I" * q + w).ljust(n, "I") for w in CHAINS[series] for q in range(n - len(w) + 1)]


def read(word: str) -> Pauli:
    backwards = word[::-1]
    return Pauli(int(backwards.translate(_X_BITS), 2), int(backwards.translate(_Z_BITS), 2))


def race(ours: Callable[[], object], peer: Callable[[], object], rounds: int) -> list[float]:
    """Returns our median seconds and the peer's."""
    return alternate(lambda: timed(ours), lambda: timed(peer), rounds=rounds)


def naming(series: str, n: int) -> bool:
    from paulie import get_pauli_string

    words = chain(series, n)

    def ours() -> tuple[int, str]:
        algebra = string_algebra(map(read, words))
        return algebra.dimension, algebra.name

    def peer() -> int:
        return int(get_pauli_string(words).get_dla_dim())

    dimension, name = ours()
    agree = dimension == peer()
    return report(f"name {name}, n = {n}; PauLie", race(ours, peer, 41), agree, NAMING_TARGET)


def listing(series: str, n: int) -> bool:
    import pennylane as qml

    words = chain(series, n)
    sentences = [
        qml.pauli.PauliSentence({qml.pauli.PauliWord(dict(enumerate(w))): 1.0}) for w in words
    ]

    def ours() -> list[Pauli]:
        return string_algebra(map(read, words)).basis()

    def peer() -> list[qml.pauli.PauliSentence]:
        return qml.lie_closure(sentences, pauli=True)

    theirs = [Pauli.from_letters("".join(w.values()), w) for element in peer() for w in element]
    agree = sorted(ours()) == sorted(theirs)
    case = f"list {string_algebra(map(read, words)).name}, n = {n}; PennyLane"
    return report(case, race(ours, peer, 7), agree, LISTING_TARGET)


def heisenberg(n: int) -> bool:
    """The Hamiltonian variational ansatz: odd bonds share an angle, and so do even ones."""
    gates = tuple(
        Gate(name, (q, q + 1), (Angle(0.0, 1.0, parity),))
        for parity in (1, 0)
        for q in range(parity, n - 1, 2)
        for name in ("rxx", "ryy", "rzz")
    )
    lowered = lower(Circuit(n, ("even", "odd"), Expressions(2), gates))
    start = time.monotonic()
    algebra = analyze_lie(lowered, {Pauli(z=3): 1.0}, time_budget_s=BUDGET_S)
    seconds = time.monotonic() - start
    # The budget is looked at between steps, each a fraction of a second long.
    met = algebra.dimension_lower_bound > algebra.generator_count and seconds < BUDGET_S + 1
    relation = "=" if algebra.status == "complete" else ">="
    print(
        f"Heisenberg ansatz, n = {n}: dimension {relation} {algebra.dimension_lower_bound} after "
        f"{seconds:.1f} s of a {BUDGET_S:g} s budget: {'met' if met else 'MISSED'}"
    )
    return met


def main() -> int:
    results = []
    if importlib.util.find_spec("paulie"):
        results += [naming(series, n) for series in CHAINS for n in (20, 100)]
    else:
        print(
            "Naming SKIPPED: PauLie needs Python 3.12. Name one with `make bench PYTHON312=PATH`."
        )
    results += [listing("su", 5), listing("so", 20), heisenberg(10)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
