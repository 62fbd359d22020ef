"""The evaluator of quantum memories, by how rarely they lose a logical qubit under noise."""

from qassay_discovery.evaluators.qec_memory.config import SCREEN_SHOTS, QecConfig
from qassay_discovery.judging.interface import Descriptor, Evaluator, Objective


def _warm_up() -> None:
    from qassay_discovery.evaluators.qec_memory import scoring  # noqa: F401
    from qassay_discovery.evaluators.qec_memory.audit import checks  # noqa: F401


EVALUATOR = Evaluator(
    title="QEC memory experiment",
    description=(
        "Adds noise to a Stim memory circuit at each code distance, proves its fault distance, and "
        "decodes it with PyMatching. Fitness is the mean of -log10 of the logical error per round, "
        "taken at the top of its 95% interval. A code larger than was asked for keeps only a share "
        "of that, and one that protects one basis ranks below all that protect both."
    ),
    task="stim_circuit",
    entry_signature="build(distance: int, rounds: int) -> stim.Circuit",
    version="2.0.0",
    objectives=(
        Objective("logical_error_per_round", "Logical error / round"),
        Objective("qubits", "Physical qubits"),
    ),
    descriptors=(
        Descriptor("qubits", "Qubits", 200),
        Descriptor("two_qubit_gates_per_round", "Two-qubit gates / round", 2000),
    ),
    config=QecConfig,
    screen={"shots": SCREEN_SHOTS},
    libraries=("stim", "pymatching"),
    calls=QecConfig.sizes,
    scoring=f"{__name__}.scoring:MemoryScoring",
    auditing=f"{__name__}.audit.checks:MemoryAudit",
    warm_up=_warm_up,
)
