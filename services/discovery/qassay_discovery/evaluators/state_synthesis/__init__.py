"""The evaluator of circuits that prepare a target state as cheaply as possible."""

from qassay_discovery.evaluators.state_synthesis.config import SynthesisConfig
from qassay_discovery.judging.interface import Descriptor, Evaluator, Objective


def _warm_up() -> None:
    # Audits import Qiskit for themselves: here it would hold up a one-off score.
    from qassay_discovery.statevector.warm_up import score_samples

    quick = {"optimize_parameters": {"steps": 2}}
    score_samples(EVALUATOR, quick, quick | {"target": {"kind": "haar", "n_qubits": 3}})


EVALUATOR = Evaluator(
    title="State preparation",
    description=(
        "Prepare a GHZ, W, Dicke or random state from |0…0⟩ at the least cost. Free parameters "
        "are trained. Fitness is 10·min(fidelity/threshold, 1) − cost_weight·cost."
    ),
    task="quantum_circuit",
    entry_signature="build(n_qubits) -> QuantumCircuit | cirq.Circuit",
    objectives=[Objective("infidelity", "Infidelity"), Objective("cost", "Cost")],
    descriptors=[
        Descriptor("two_qubit_gates", "Two-qubit gates", 64),
        Descriptor("depth", "Depth", 64),
    ],
    config=SynthesisConfig,
    screen={"optimize_parameters": {"restarts": 1, "steps": 60}},
    calls=lambda config: [(config.target.n_qubits,)],
    scoring=f"{__name__}.scoring:SynthesisScoring",
    auditing=f"{__name__}.audit:SynthesisAudit",
    warm_up=_warm_up,
)
