"""Warms up an evaluator by scoring a small circuit, so that forked scorers start fast."""

from typing import Any

from qassay.v1 import circuit_pb2 as pb
from qassay.v1.runner_pb2 import Artifact
from qassay_discovery.judging.interface import Evaluator, Trial
from qassay_discovery.judging.trials import score_trial

# Python specializes a function's bytecode only after several calls.
_ROUNDS = 10


def score_samples(evaluator: Evaluator[Any], *configs: Any) -> None:
    """Scores an affine and a nonlinear circuit under each config."""
    for config in map(evaluator.config.read, configs):
        ((qubit_count,),) = evaluator.calls(config)
        for nonlinear in [True] + [False] * _ROUNDS:
            artifact = Artifact(circuit=_circuit(qubit_count, nonlinear))
            record = score_trial(evaluator, Trial(config, [artifact], seed=0))
            if not record.HasField("fitness"):
                raise RuntimeError(f"The warm-up circuit was not scored: {record}")


def _circuit(qubit_count: int, nonlinear: bool) -> pb.Circuit:
    circuit = pb.Circuit(qubit_count=qubit_count, parameters=["a", "b"])
    circuit.expressions.extend([pb.Expression(parameter=0), pb.Expression(parameter=1)])
    if nonlinear:
        circuit.expressions.add(function=pb.FUNCTION_MULTIPLY, operands=[0, 1])
    fixed = pb.Angle(constant=0.3)
    for qubit in range(qubit_count):
        angle = pb.Angle(expression=qubit % len(circuit.expressions))
        circuit.instructions.add(gate="ry", qubits=[qubit], angles=[angle], line=1)
        circuit.instructions.add(gate="cx", qubits=[qubit, (qubit + 1) % qubit_count], line=2)
        circuit.instructions.add(gate="rz", qubits=[qubit], angles=[fixed], line=3)
    return circuit
