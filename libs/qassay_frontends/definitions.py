"""A circuit's table of custom gates, in which equal definitions share one entry."""

from qassay.v1 import circuit_pb2 as pb


class Definitions:
    """Fills the table of a circuit that has no definitions yet."""

    def __init__(self, circuit: pb.Circuit) -> None:
        self._table = circuit.definitions
        self._by_content: dict[bytes, int] = {}

    def add(self, definition: pb.Definition) -> int:
        """Returns the index of an equal definition, after appending this one if there is none."""
        content = definition.SerializeToString(deterministic=True)
        index = self._by_content.setdefault(content, len(self._table))
        if index == len(self._table):
            self._table.append(definition)
        return index
