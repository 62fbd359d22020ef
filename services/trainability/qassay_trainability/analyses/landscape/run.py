"""Evaluates a cost on a plane in a worker, and returns the result as a message."""

from qassay.v1 import states_pb2 as pb
from qassay.v1.common_pb2 import Row
from qassay.v1.trainability_pb2 import Settings
from qassay_engine.cost import Cost
from qassay_engine.draws import spread_of
from qassay_engine.landscape import analyze_landscape
from qassay_engine.lowering import LoweredCircuit
from qassay_engine.pauli import PauliSum
from qassay_engine.resources import Resources
from qassay_trainability.backends import backend_used
from qassay_trainability.parameters import read_init


def run(
    lowered: LoweredCircuit, observable: PauliSum, settings: Settings, resources: Resources
) -> pb.LandscapeResult:
    resolution, span = settings.landscape.resolution, settings.landscape.span
    cost, center = Cost(lowered, observable), spread_of(read_init(lowered.circuit, settings)).center
    found = analyze_landscape(cost, resolution, span, settings.seed, resources, center)
    return pb.LandscapeResult(
        resolution=resolution,
        span=span,
        axis=found.axis,
        values=(Row(values=row) for row in found.values),
        center=found.center,
        minimum=found.values.min(),
        maximum=found.values.max(),
        center_value=found.center_value,
        qubit_count=lowered.circuit.qubit_count,
        backend=backend_used(resources),
        directions=(Row(values=row) for row in found.directions),
        seed=settings.seed,
    )
