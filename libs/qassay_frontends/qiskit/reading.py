"""Describes a Qiskit circuit for the runner, by itself or as a simulator evaluates it."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from qiskit.circuit import Parameter, QuantumCircuit

from qassay_frontends.qiskit import lineage
from qassay_frontends.qiskit.circuits import circuit_to_proto
from qassay_frontends.qiskit.lines import instruction_lines
from qassay_frontends.qiskit.observables import observable_to_text
from qassay_frontends.qiskit.simulator_noise import SimulatorNoise
from qassay_frontends.qiskit.transpiling import caveat_of
from qassay_frontends.readings import CircuitReading
from qassay_frontends.watching import BoundCircuit, CircuitRun, MeanReadout

_SIMULATOR = "_qassay_simulator"


def read(circuit: QuantumCircuit, *, with_lines: bool = True) -> CircuitReading:
    return CircuitReading(
        circuit_to_proto(circuit, instruction_lines(circuit) if with_lines else None),
        layout=circuit.layout.final_index_layout() if circuit.layout else (),
        data=[parameter.name for parameter in lineage.data_parameters(circuit)],
        mixers=tuple(lineage.mixers),
    )


def under_noise(circuit: QuantumCircuit, simulator: SimulatorNoise | None) -> QuantumCircuit:
    """Returns the circuit of a saved state, which later readouts must take with this noise."""
    marked = circuit.copy()
    vars(marked)[_SIMULATOR] = simulator
    return marked


def simulator_of(circuit: QuantumCircuit) -> SimulatorNoise | None:
    """Returns the noise that `under_noise` gave a circuit, or the one that it extends."""
    simulator: SimulatorNoise | None = vars(circuit).get(_SIMULATOR)
    return simulator


def evaluation_of(
    circuit: QuantumCircuit,
    values: Sequence[Any] = (),
    readout: Any = None,
    simulator: SimulatorNoise | None = None,
    **facts: Any,
) -> CircuitRun:
    """Returns a circuit at some values of its parameters. The readout may be set later."""
    given: Mapping[Parameter, Any] = dict(zip(circuit.parameters, values, strict=True))
    source, template = circuit, circuit.copy()
    simulator = simulator or simulator_of(circuit)
    if origin := lineage.origin_of(circuit):
        source, given = origin.source, {**origin.values, **given}

    @functools.cache
    def bound() -> BoundCircuit:
        chosen = template
        # The circuit that it was bound from has the formulas and the names.
        if origin and given.keys() >= set(origin.template.parameters):
            again = origin.template.assign_parameters(origin.values, strict=False)
            if _gates(again) == _gates(template):
                chosen = origin.template
        found = simulator.added_to(read(chosen), chosen) if simulator else read(chosen)
        return BoundCircuit(found, [complex(given[p]).real for p in chosen.parameters])

    def named_values() -> dict[str, float]:
        order = origin.template.parameters if origin else template.parameters
        return {p.name: complex(given[p]).real for p in order if p in given}

    size = circuit.num_qubits, len(template)
    if simulator:
        facts |= {"noise": simulator.name, "caveat": caveat_of(circuit)}
    return CircuitRun("qiskit", source, *size, bound, readout, named_values, **facts)


def expectation_of(operator: Any, qubits: Sequence[int] | None = None, width: int = 0) -> Any:
    """Returns the readout of an operator, on some qubits of a wider circuit, if given."""

    def text() -> str:
        return observable_to_text(
            operator if qubits is None else operator.apply_layout(qubits, width)
        )

    return MeanReadout(functools.cache(text))


def _gates(circuit: QuantumCircuit) -> list[tuple[Any, ...]]:
    """Returns enough of a circuit to tell whether gates were added to it or changed."""
    return [
        (item.name, item.qubits, repr(item.params))
        for item in circuit.data
        if item.name not in ("measure", "barrier")
    ]
