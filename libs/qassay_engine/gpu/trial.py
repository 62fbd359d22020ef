"""The circuits on which a card must give the CPU's answers before it is used."""

import itertools
import math
import random
from typing import Any

import numpy as np

from qassay_engine.angles import Angle, Expressions
from qassay_engine.channels import relaxation
from qassay_engine.circuit import CHANNEL, Circuit, Gate
from qassay_engine.cost import NoisyCost
from qassay_engine.draws import draw_points
from qassay_engine.gpu.workspace import GpuWorkspace
from qassay_engine.lowering import Rotation
from qassay_engine.noise.plan import NoisyPlan
from qassay_engine.pauli import Pauli
from qassay_engine.reduction import ReducedCircuit
from qassay_engine.statevector.simulator import Simulator

_TRIAL_QUBITS = 12
_TRIAL_PARAMETERS = 24
_NOISY_QUBITS = 6


def trial_circuit() -> ReducedCircuit:
    """Returns a circuit with several tiles and sweeps, controls, and each kind of turn."""
    generator = random.Random(0)
    qubits = range(_TRIAL_QUBITS)
    # Strings on four qubits, which share a round and pair its entries in every way.
    axes = [Pauli(x, z) for x in reversed(range(16)) for z in (x & -x or 5, ~x & 15)]
    axes += [Pauli(1 << q, 1 << q) for q in qubits]
    axes += [Pauli(1 << q, generator.getrandbits(_TRIAL_QUBITS)) for q in qubits]
    axes += [Pauli(*(generator.getrandbits(_TRIAL_QUBITS) for _ in "xz")) for _ in qubits]
    rotations = [
        Rotation(axis, Angle(0.3, 1.5, k % _TRIAL_PARAMETERS), 0) for k, axis in enumerate(axes)
    ]
    controls = tuple((sign, Pauli(z=1 << q)) for sign, q in ((1, 0), (-1, 5), (-1, 11)))
    rotations.insert(-5, Rotation(Pauli(x=1 << 7), Angle(0.0, 2.0, 0), 0, controls))
    return ReducedCircuit([], rotations)


def noisy_trial_cost() -> NoisyCost:
    """Returns a cost whose sweeps take from less than a block to several, under relaxation."""
    expressions, qubits = Expressions(_TRIAL_PARAMETERS), range(_NOISY_QUBITS)
    angles = map(expressions.parameter, itertools.cycle(range(_TRIAL_PARAMETERS)))
    decay: Any = relaxation(-math.log(0.81), t1=1, t2=2)
    gates: list[Gate] = []
    for _ in range(3):
        gates += [Gate(name, (q,), (next(angles),)) for q in qubits for name in ("ry", "rz")]
        gates += [Gate("cx", (q, (q + 1) % _NOISY_QUBITS)) for q in qubits]
        gates += [Gate(CHANNEL, (q,), array=decay) for q in qubits]
    names = tuple(f"t{k}" for k in range(_TRIAL_PARAMETERS))
    observable = {Pauli(z=0x3F): 1.0, Pauli(0x3F, 0x06): -0.7, Pauli(0x21, 0x12): 0.5}
    return NoisyCost(Circuit(_NOISY_QUBITS, names, expressions, tuple(gates)), observable)


def run_trial(work: GpuWorkspace) -> None:
    """Runs every kernel. The workspace compares each new simulator's answers with the CPU's."""
    reduced = trial_circuit()
    circuit = Circuit(_TRIAL_QUBITS, (), Expressions(_TRIAL_PARAMETERS), ())
    strings = [Pauli(z=0x801), Pauli(z=0x1F0), Pauli(0x820, 0x003), Pauli(0x001, 0x601)]
    observable = dict(zip(strings, (1.0, -0.7, 0.5, 0.3), strict=True))
    points = draw_points(2, _TRIAL_PARAMETERS, "uniform", 0)
    first, second = (Simulator(circuit, reduced, observable) for _ in range(2))
    first.costs_adding_derivatives(work, points, np.zeros_like(points))
    second.expectations(work, points, strings)
    NoisyPlan(noisy_trial_cost()).gradients(work, points)
