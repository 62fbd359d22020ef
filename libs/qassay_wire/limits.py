"""The limits that both ends of a call apply. docs/reference/limits.md explains them to users."""

MAX_MESSAGE_BYTES = 64 << 20

# A script, and the files that are sent with it.
MAX_CODE_BYTES = 1_000_000
MAX_FILES_BYTES = 32 << 20
MAX_NAME_BYTES = 255
# The name of one of a script's options or constants.
MAX_OPTION_NAME_LENGTH = 64

# A circuit and its observable.
MAX_QUBITS = 4096
MAX_PARAMETERS = 200_000
MAX_GATES = 1_000_000
MAX_TERMS = 2**17
# Beyond this, Qiskit takes many minutes to synthesize a matrix's definition.
MAX_MATRIX_QUBITS = 8
# A target's array. Evaluators take far fewer: this only keeps a hopeless one from being built.
MAX_TARGET_NUMBERS = 2**16
MAX_UNITARY_TARGET_QUBITS = 6

# A data set.
MAX_DATA_ROWS = 20_000
MAX_DATA_VALUES = 1_000_000
MAX_CLASSES = 64

# A loss that is given as formulas.
MAX_READOUTS = 256
MAX_LOSS_TERMS = 16
MAX_FORMULA_NODES = 100_000

# What a result says of a script.
MAX_PREMISES = 4
MAX_SETTABLE = 200

MAX_CONJECTURE_SEED = 2**31 - 1

LIMIT_CODES = ("wall_limit", "out_of_memory", "runner_busy")
"""The codes of errors that another machine, or another try, might not meet."""
