"""Builds Qiskit's level 3 pass manager without its tracking of the global phase.

No measurement sees that phase. With free angles Qiskit sums it symbolically, in a time that
grows as the fourth power of the number of `cp` gates: 60 of them take 13 s, and 90 over a minute.
"""

import functools
from typing import Any

from qiskit.circuit import EquivalenceLibrary, Instruction, ParameterExpression, QuantumCircuit
from qiskit.circuit.equivalence_library import SessionEquivalenceLibrary
from qiskit.dagcircuit import DAGCircuit
from qiskit.exceptions import QiskitError
from qiskit.providers import BackendV2
from qiskit.quantum_info import Clifford
from qiskit.synthesis import synth_clifford_bm
from qiskit.transpiler import PassManager, Target, TransformationPass, generate_preset_pass_manager
from qiskit.transpiler.passes import BasisTranslator, GateDirection, Optimize1qGatesDecomposition


def device_pass_manager(
    device: BackendV2 | Target,
    seed: int,
    layout: list[int] | None = None,
    *,
    keeps_cliffords: bool = False,
) -> Any:
    """Returns a pass manager that gives the same gates as the preset one, where that can run.

    Args:
        keeps_cliffords: Whether Clifford gates must compile to Clifford gates. The preset writes
            a run of them on two qubits with arbitrary angles, which cancel only as a whole.
    """
    target = device if isinstance(device, Target) else device.target
    # Qiskit cannot turn gates round while it translates them, if couplings differ in their gate.
    is_mixed = len({frozenset(target[name]) for name in _two_qubit_names(target)}) > 1
    given = _in_both_directions(target) if is_mixed else device
    preset = functools.partial(
        generate_preset_pass_manager,
        seed_transpiler=seed,
        initial_layout=layout,
        **{"target" if isinstance(given, Target) else "backend": given},
    )
    manager = preset(optimization_level=3)
    if keeps_cliffords:
        light = preset(optimization_level=1)
        manager.init, manager.optimization = light.init, light.optimization
        manager.post_routing = PassManager(_ShortenCliffords())
    if is_mixed:
        manager.post_optimization = PassManager(
            [
                GateDirection(None, target),
                BasisTranslator(SessionEquivalenceLibrary, None, target),
                Optimize1qGatesDecomposition(target=target),
            ]
        )
    pending = [manager.to_flow_controller()]
    while pending:
        task = pending.pop()
        pending += getattr(task, "tasks", ())
        if isinstance(task, BasisTranslator):
            task._equiv_lib = _phaseless_rules()
    return manager


class _ShortenCliffords(TransformationPass):  # type: ignore[misc]
    """Writes each run of Clifford gates on two qubits with the fewest CX gates."""

    def run(self, dag: DAGCircuit) -> DAGCircuit:
        shortest: dict[bytes, QuantumCircuit] = {}
        for nodes in dag.collect_2q_runs():
            pairs = [node for node in nodes if len(node.qargs) == 2]
            if len(pairs) < 2:
                continue
            places = {qubit: place for place, qubit in enumerate(pairs[0].qargs)}
            block = QuantumCircuit(2)
            for node in nodes:
                block.append(node.op, [places[qubit] for qubit in node.qargs])
            try:
                clifford = Clifford(block)
            except QiskitError:
                continue
            if (key := clifford.tableau.tobytes()) not in shortest:
                shortest[key] = synth_clifford_bm(clifford)
            dag.replace_block_with_op(nodes, shortest[key].to_gate(), places, cycle_check=False)
        return dag


def _two_qubit_names(target: Target) -> list[str]:
    return [name for name in target if any(len(qubits or ()) == 2 for qubits in target[name])]


def _in_both_directions(target: Target) -> Target:
    """Returns the target as if each two-qubit gate could also run with its qubits exchanged."""
    both = Target(
        num_qubits=target.num_qubits, dt=target.dt, qubit_properties=target.qubit_properties
    )
    for name, listed in target.items():
        operation = target.operation_from_name(name)
        if isinstance(operation, type):
            both.add_instruction(operation, name=name)
        else:
            turned = {qubits and qubits[::-1]: found for qubits, found in listed.items()}
            both.add_instruction(operation, turned | dict(listed), name=name)
    return both


@functools.cache
def _phaseless_rules() -> EquivalenceLibrary:
    library = EquivalenceLibrary(base=SessionEquivalenceLibrary)
    for node in SessionEquivalenceLibrary.graph.nodes():
        if not any(
            isinstance(rule.circuit.global_phase, ParameterExpression) for rule in node.equivs
        ):
            continue
        gate = Instruction(node.key.name, node.key.num_qubits, 0, list(node.equivs[0].params))
        rules = library.get_entry(gate)
        for rule in rules:
            rule.global_phase = 0
        library.set_entry(gate, rules)
    return library
