"""What the two sides of an editor's run agree on."""

import enum

MAX_QUBITS = 24
MAX_SHOTS = 1_000_000
MAX_GATES = 100_000
FRAMEWORKS = ("qiskit", "cirq")


class Mode(enum.Enum):
    """The first byte of an order. An `ExecuteScriptRequest` follows it."""

    PARSE = b"p"
    EXECUTE = b"e"
    RUN = b"r"
