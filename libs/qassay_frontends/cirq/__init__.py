"""The front end for Cirq, which reads gates through their decompositions."""

from qassay_frontends.record import FrontEnd

FRONT_END = FrontEnd(
    name="cirq",
    distribution="cirq-core",
    accepted="a cirq.Circuit",
    circuit_classes=["cirq.AbstractCircuit"],
    operator_classes=["cirq.PauliSum", "cirq.PauliString"],
    noise_classes=["cirq.NoiseModel", "cirq.SimulatorBase"],
)
