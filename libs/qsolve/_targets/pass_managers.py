"""Builds Qiskit's level 3 pass manager without its tracking of the global phase.

No measurement sees that phase. With free angles Qiskit sums it symbolically, in a time that
grows as the fourth power of the number of `cp` gates: 60 of them take 13 s, and 90 over a minute.
"""

import functools
from typing import Any

from qiskit.circuit import EquivalenceLibrary, Instruction, ParameterExpression
from qiskit.circuit.equivalence_library import SessionEquivalenceLibrary
from qiskit.providers import BackendV2
from qiskit.transpiler import Target, generate_preset_pass_manager
from qiskit.transpiler.passes import BasisTranslator


def device_pass_manager(
    device: BackendV2 | Target, seed: int, layout: list[int] | None = None
) -> Any:
    """Returns a pass manager that gives the same gates as the preset one."""
    manager = generate_preset_pass_manager(
        optimization_level=3,
        seed_transpiler=seed,
        initial_layout=layout,
        **{"target" if isinstance(device, Target) else "backend": device},
    )
    pending = [manager.to_flow_controller()]
    while pending:
        task = pending.pop()
        pending += getattr(task, "tasks", ())
        if isinstance(task, BasisTranslator):
            task._equiv_lib = _phaseless_rules()
    return manager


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
