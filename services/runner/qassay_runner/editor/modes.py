"""The modes and limits of an editor's run, which the server and the sandbox both use."""

import enum

MAX_RUN_QUBITS = 24
MAX_SHOTS = 1_000_000
MAX_DRAWN_GATES = 100_000
FRAMEWORKS = ("qiskit", "cirq")


class EditorMode(enum.Enum):
    """The first byte of a sandbox's request. An `ExecuteScriptRequest` follows it."""

    PARSE = b"p"
    EXECUTE = b"e"
    RUN = b"r"
