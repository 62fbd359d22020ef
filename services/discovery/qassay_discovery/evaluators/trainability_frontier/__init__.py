"""The evaluator of circuit families that train well, yet are costly for Pauli propagation."""

from qassay_discovery.evaluators.trainability_frontier.config import SCREEN, FrontierConfig
from qassay_discovery.judging.interface import Descriptor, Evaluator, Objective


def _warm_up() -> None:
    from qassay_discovery.evaluators.trainability_frontier import audit, scoring  # noqa: F401

    scoring.compile_kernels()


EVALUATOR = Evaluator(
    title="Trainability frontier",
    description="Seeks circuit families whose gradient variance holds up as they widen, while "
    "exact Pauli propagation of their cost needs many strings. Costly for that one method does "
    "not mean classically hard.",
    task="quantum_circuit",
    entry_signature="build(n_qubits: int, n_layers: int) -> QuantumCircuit | cirq.Circuit",
    version="2.0.0",
    objectives=(
        Objective("beta", "Barren-plateau exponent beta"),
        Objective("pp_exact_cost", "Pauli-propagation exact cost (log10 strings)", "maximize"),
    ),
    descriptors=(
        Descriptor("dla_fill_fraction", "DLA fill fraction", 1),
        Descriptor("light_cone_qubits", "Light cone (qubits)", 64),
        Descriptor("two_qubit_gates_per_layer", "Two-qubit gates / layer", 64),
        Descriptor("log2_dla_dimension", "log2 DLA dimension", 12),
    ),
    config=FrontierConfig,
    screen=SCREEN,
    calls=lambda config: [(n, config.n_layers) for n in config.sizes + config.dla_probe_qubits],
    scoring=f"{__name__}.scoring:FrontierScoring",
    auditing=f"{__name__}.audit:FrontierAudit",
    warm_up=_warm_up,
)
