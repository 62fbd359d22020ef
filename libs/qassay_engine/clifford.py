"""Clifford operations, tracked by what they do to Pauli strings."""

from qassay_engine.pauli import Pauli, bits

_Image = tuple[int, int, int]
"""(k, x, z), meaning i^k X^x Z^z."""


class Clifford:
    """A Clifford unitary V, at first the identity."""

    def __init__(self, qubit_count: int) -> None:
        self._x_images: list[_Image] = [(0, 1 << q, 0) for q in range(qubit_count)]
        self._z_images: list[_Image] = [(0, 0, 1 << q) for q in range(qubit_count)]
        self._moved_z = 0

    def append(self, axis: Pauli, quarter_turns: int) -> None:
        """Follows V by the rotation about `axis` through `quarter_turns` · π/2."""
        quarter_turns %= 4
        if not quarter_turns:
            return
        # The rotation takes a string P that anticommutes with its axis G to iGP, -P or -iGP.
        k, x, z = self._image(axis) if quarter_turns % 2 else (0, 0, 0)
        self._moved_z |= axis.x
        for images, anticommuting in ((self._x_images, axis.z), (self._z_images, axis.x)):
            for q in bits(anticommuting):
                images[q] = _multiply((k + quarter_turns, x, z), images[q])

    def pull_back(self, pauli: Pauli) -> tuple[int, Pauli]:
        """Returns (sign, Q) such that V† P V = sign · Q."""
        k, x, z = self._image(pauli)
        return 1 - (k - (x & z).bit_count()) % 4, Pauli(x, z)

    def _image(self, pauli: Pauli) -> _Image:
        image = ((pauli.x & pauli.z).bit_count(), 0, 0)
        for q in bits(pauli.x):
            image = _multiply(image, self._x_images[q])
        for q in bits(pauli.z & self._moved_z):
            image = _multiply(image, self._z_images[q])
        return _multiply(image, (0, 0, pauli.z & ~self._moved_z))


def _multiply(a: _Image, b: _Image) -> _Image:
    return (a[0] + b[0] + 2 * (a[2] & b[1]).bit_count()) % 4, a[1] ^ b[1], a[2] ^ b[2]
