"""Linear algebra over GF(2), on vectors held as integers."""

from collections import defaultdict

from qassay_engine.pauli import Pauli, bits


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
        self._rows: dict[int, tuple[int, int]] = {}

    @property
    def pivots(self) -> int:
        """A mask such that each coset has exactly one member with all these bits clear."""
        return sum(1 << length - 1 for length in self._rows)

    def add(self, vector: int) -> bool:
        """Adds a vector, and returns whether it was independent."""
        rest, used = self._eliminate(vector)
        if rest:
            self._rows[rest.bit_length()] = rest, used | 1 << len(self.basis)
            self.basis.append(vector)
        return bool(rest)

    def coordinates(self, vector: int) -> int | None:
        """Returns the mask of the basis vectors that add up to `vector`, if there is one."""
        rest, used = self._eliminate(vector)
        return None if rest else used

    def _eliminate(self, vector: int) -> tuple[int, int]:
        used = 0
        while row := self._rows.get(vector.bit_length()):
            vector ^= row[0]
            used ^= row[1]
        return vector, used


class PauliTable:
    """A list of strings, stored by qubit so that one query tests against them all."""

    def __init__(self) -> None:
        self.size = 0
        self._x_columns: defaultdict[int, int] = defaultdict(int)
        self._z_columns: defaultdict[int, int] = defaultdict(int)

    def append(self, pauli: Pauli) -> None:
        row = 1 << self.size
        self.size += 1
        for qubit in bits(pauli.x):
            self._x_columns[qubit] |= row
        for qubit in bits(pauli.z):
            self._z_columns[qubit] |= row

    def anticommuting(self, pauli: Pauli) -> int:
        """Returns the mask of the rows that anticommute with `pauli`."""
        rows = 0
        for qubit in bits(pauli.x):
            rows ^= self._z_columns[qubit]
        for qubit in bits(pauli.z):
            rows ^= self._x_columns[qubit]
        return rows


class PauliGroup:
    """The products of some strings on `qubit_count` qubits, ignoring phases."""

    def __init__(self, qubit_count: int) -> None:
        self.support = 0
        self._qubit_count = qubit_count
        self._span = Span()
        self._generators = PauliTable()

    def add(self, pauli: Pauli) -> bool:
        """Adds a string, and returns whether the group grew."""
        if grew := self._span.add(pauli.x << self._qubit_count | pauli.z):
            self._generators.append(pauli)
            self.support |= pauli.support
        return grew

    def commutes_with(self, pauli: Pauli) -> bool:
        """Returns whether every member commutes with `pauli`."""
        return not ((pauli.x | pauli.z) & self.support and self._generators.anticommuting(pauli))
