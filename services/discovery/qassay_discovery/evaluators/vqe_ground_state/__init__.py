"""The evaluator of ansatzes that train to a Hamiltonian's ground energy with few parameters."""

from qassay_discovery.evaluators.vqe_ground_state.config import SCREEN, VqeConfig
from qassay_discovery.judging.interface import Descriptor, Evaluator, Objective


def _warm_up() -> None:
    from qassay_discovery.statevector.warm_up import score_samples

    quick = {"training": {"steps": 2}}
    score_samples(EVALUATOR, quick, quick | {"hamiltonian": {"n_qubits": 9}})


EVALUATOR = Evaluator(
    title="Variational ground state",
    description=(
        "Design an ansatz that Adam trains from random angles to a Hamiltonian's ground energy. "
        "Tuned angles are discarded and trained afresh. Fitness is −log10(relative energy "
        "error) − cost_weight·parameters."
    ),
    task="quantum_circuit",
    entry_signature="build(n_qubits) -> QuantumCircuit | cirq.Circuit",
    version="2.0.0",
    objectives=[
        Objective("relative_energy_error", "Relative energy error"),
        Objective("parameters", "Parameters"),
    ],
    descriptors=[
        Descriptor("parameters", "Parameters", 200),
        Descriptor("two_qubit_gates", "Two-qubit gates", 128),
    ],
    config=VqeConfig,
    screen=SCREEN,
    calls=lambda config: [(config.hamiltonian.n_qubits,)],
    scoring=f"{__name__}.scoring:VqeScoring",
    auditing=f"{__name__}.audit:VqeAudit",
    warm_up=_warm_up,
)
