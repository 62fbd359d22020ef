"""Subspaces over GF(2), and sets of Pauli strings that answer commutation queries quickly.

They tell which rotations and qubits can affect a cost.
"""

from qassay_engine.bit_matrix import HEAVY_WEIGHT, BitMatrix, RecentImages
from qassay_engine.pauli import Pauli

_GENERATORS_PER_QUBIT = 12


class Span:
    """A growing subspace, whose basis is the independent vectors in order of arrival.

    Examples:
        >>> span = Span()
        >>> [span.add(vector) for vector in (0b110, 0b011, 0b101)]
        [True, True, False]
        >>> span.coordinates(0b101), span.coordinates(0b001)
        (3, None)
    """

    def __init__(self) -> None:
        self.basis: list[int] = []
        # By the length of a member: its lower bits, and its coordinates.
        self._rows: dict[int, tuple[int, int]] = {}
        self._recent: RecentImages | None = None

    @property
    def pivots(self) -> int:
        """A mask such that each coset has exactly one member with all these bits clear."""
        return sum(1 << length - 1 for length in self._rows)

    def add(self, vector: int) -> bool:
        """Adds a vector, and returns whether it was independent."""
        rest, used = self._reduce(vector)
        if length := rest.bit_length():
            self._rows[length] = rest ^ 1 << length - 1, used | 1 << len(self.basis)
            self.basis.append(vector)
        return bool(rest)

    def pad_to(self, dimension: int) -> None:
        """Adds the lowest single bits that bring it to this dimension."""
        for bit in range(dimension):
            if len(self.basis) < dimension:
                self.add(1 << bit)

    def coordinates(self, vector: int) -> int | None:
        """Returns the mask of the basis vectors that add up to `vector`, if there is one."""
        rest, used = self._reduce(vector)
        return None if rest else used

    def _reduce(self, vector: int) -> tuple[int, int]:
        """Subtracts members until the top bit is no row's. Returns the rest, and what was used."""
        used = 0
        while vector.bit_length() in self._rows:
            vector, used = self._subtract_row(vector, used)
            if vector.bit_count() > HEAVY_WEIGHT:
                rest, more = self._reduce_heavy(vector)
                return rest, used ^ more
        return vector, used

    def _reduce_heavy(self, vector: int) -> tuple[int, int]:
        self._recent = self._recent or RecentImages()
        member, used = self._recent.nearest(vector)
        rest = vector ^ member
        while rest.bit_length() in self._rows:
            rest, used = self._subtract_row(rest, used)
        self._recent.remember(vector ^ rest, used)
        return rest, used

    def _subtract_row(self, vector: int, used: int) -> tuple[int, int]:
        length = vector.bit_length()
        lower, coordinates = self._rows[length]
        # Each use shortens a row, so that a long chain of rows is not followed many times.
        if following := self._rows.get(next_length := lower.bit_length()):
            lower ^= following[0] ^ 1 << next_length - 1
            coordinates ^= following[1]
            self._rows[length] = lower, coordinates
        return vector ^ lower ^ 1 << length - 1, used ^ coordinates


class PauliTable:
    """A list of strings, stored so that one query tests against them all."""

    def __init__(self) -> None:
        self._x, self._z = BitMatrix(), BitMatrix()

    @property
    def size(self) -> int:
        return self._x.size

    def append(self, pauli: Pauli) -> None:
        self._x.append(pauli.x)
        self._z.append(pauli.z)

    def anticommuting(self, pauli: Pauli) -> int:
        """Returns the mask of the rows that anticommute with `pauli`."""
        return self._z.times(pauli.x) ^ self._x.times(pauli.z)


class PauliGroup:
    """The products of some strings on `qubit_count` qubits, ignoring phases."""

    def __init__(self, qubit_count: int) -> None:
        self.support = 0
        self._qubit_count = qubit_count
        self._span = Span()
        self._generators = PauliTable()
        # The qubits whose X, and whose Z, is a member alone. A projector is their products.
        self._letters = 0, 0

    def add(self, pauli: Pauli) -> bool:
        """Adds a string, and returns False if it is known to be a member already."""
        (x, z), (known_x, known_z) = pauli, self._letters
        if not (x & ~known_x or z & ~known_z):
            return False
        if x.bit_count() + z.bit_count() == 1:
            self._letters = known_x | x, known_z | z
        # Telling members apart can take a step for each qubit. A redundant generator does no
        # harm, so that is left until they are many, which in a shallow circuit they never are.
        are_few = self._generators.size < _GENERATORS_PER_QUBIT * self.support.bit_count()
        if is_kept := are_few or self._span.add(pauli.x << self._qubit_count | pauli.z):
            self._generators.append(pauli)
            self.support |= pauli.support
        return is_kept

    def commutes_with(self, pauli: Pauli) -> bool:
        """Returns whether every member commutes with `pauli`."""
        return not ((pauli.x | pauli.z) & self.support and self._generators.anticommuting(pauli))
