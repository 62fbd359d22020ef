"""The evaluator of circuits that build a target gate as cheaply as possible."""

import importlib

from qassay_discovery.evaluators.unitary_synthesis.config import UnitaryConfig
from qassay_discovery.judging.interface import Descriptor, Evaluator, Objective


def _warm_up() -> None:
    from qassay_discovery.statevector.warm_up import score_samples

    importlib.import_module("scipy.optimize")  # Nearly every trained hit is refined by it.
    score_samples(EVALUATOR, {"optimize_parameters": {"restarts": 1, "steps": 2}})


EVALUATOR = Evaluator(
    title="Gate synthesis",
    description=(
        "Build a named gate, a matrix or a reference circuit's unitary, up to global phase, at the "
        "least cost. Free parameters are trained. A circuit that meets the threshold of process "
        "fidelity scores 10 − cost_weight·cost, kept above 1. Any other scores fidelity/threshold."
    ),
    task="quantum_circuit",
    entry_signature="build(n_qubits) -> QuantumCircuit | cirq.Circuit",
    objectives=[Objective("infidelity", "Infidelity"), Objective("cost", "Cost")],
    descriptors=[
        Descriptor("two_qubit_gates", "Two-qubit gates", 32),
        Descriptor("depth", "Depth", 128),
    ],
    config=UnitaryConfig,
    screen=UnitaryConfig.SCREEN,
    calls=lambda config: [(config.qubit_count,)],
    scoring="qassay_discovery.synthesis.scoring:SynthesisScoring",
    auditing="qassay_discovery.synthesis.audit:SynthesisAudit",
    warm_up=_warm_up,
)
