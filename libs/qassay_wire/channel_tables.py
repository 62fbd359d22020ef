"""Writes and checks a message's table of channels, in which equal ones share an entry."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from qassay.v1.noise_pb2 import Channel
from qassay_engine.arrays import Floats
from qassay_engine.channels import MAX_CHANNEL_QUBITS, is_channel
from qassay_engine.errors import QassayError

# Frameworks accept Kraus operators that are about this far from keeping the trace.
_TOLERANCE = 1e-5
_SIZES = {16**width: 4**width for width in range(1, MAX_CHANNEL_QUBITS + 1)}


class ChannelTable:
    """Fills an empty repeated field of `Channel`."""

    def __init__(self, field: Any) -> None:
        self._field = field
        self._by_content: dict[bytes, int] = {}

    def add(self, matrix: Floats) -> int:
        """Returns the index of an equal channel, after appending this one if there is none."""
        index = self._by_content.setdefault(matrix.tobytes(), len(self._field))
        if index == len(self._field):
            self._field.add(transfer_matrix=matrix.ravel().tolist())
        return index


def read_channels(table: Iterable[Channel]) -> list[Floats]:
    """Returns the transfer matrices of an untrusted table.

    Raises:
        QassayError: One has the wrong size, or is no physical channel.
    """
    matrices = []
    for channel in table:
        if (size := _SIZES.get(len(channel.transfer_matrix))) is None:
            raise QassayError(
                "invalid_request",
                f"A channel on m qubits, from 1 to {MAX_CHANNEL_QUBITS}, needs 16^m numbers, and "
                f"one has {len(channel.transfer_matrix):,}.",
            )
        matrix = np.array(channel.transfer_matrix[:]).reshape(size, size)
        if not is_channel(matrix, _TOLERANCE):
            raise QassayError(
                "unsupported_gate",
                "A channel is not completely positive, or does not keep the trace. Check its "
                "probabilities and its Kraus operators.",
            )
        matrix[0] = np.eye(size)[0]
        matrices.append(matrix)
    return matrices
