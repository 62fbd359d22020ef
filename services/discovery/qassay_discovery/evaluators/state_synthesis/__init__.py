"""The evaluator of circuits that prepare a target state as cheaply as possible."""

from qassay_discovery.evaluators.state_synthesis.config import StateConfig
from qassay_discovery.judging.interface import Descriptor, Evaluator, Objective


def _warm_up() -> None:
    # Audits import Qiskit for themselves: here it would hold up a one-off score.
    from qassay_discovery.statevector.warm_up import score_samples

    quick = {"optimize_parameters": {"steps": 2}}
    score_samples(EVALUATOR, quick, quick | {"target": {"kind": "haar", "n_qubits": 3}})


EVALUATOR = Evaluator(
    title="State preparation",
    description=(
        "Prepare a named state, given amplitudes or a reference circuit's state from |0…0⟩ at the "
        "least cost. Free parameters are trained. A circuit that meets the threshold scores "
        "10 − cost_weight·cost, kept above 1. Any other scores fidelity/threshold."
    ),
    task="quantum_circuit",
    entry_signature="build(n_qubits) -> QuantumCircuit | cirq.Circuit",
    version="2.0.0",
    objectives=[Objective("infidelity", "Infidelity"), Objective("cost", "Cost")],
    descriptors=[
        Descriptor("two_qubit_gates", "Two-qubit gates", 64),
        Descriptor("depth", "Depth", 64),
    ],
    config=StateConfig,
    screen=StateConfig.SCREEN,
    calls=lambda config: [(config.qubit_count,)],
    scoring="qassay_discovery.synthesis.scoring:SynthesisScoring",
    auditing="qassay_discovery.synthesis.audit:SynthesisAudit",
    warm_up=_warm_up,
)
