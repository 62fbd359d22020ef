import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.transpiler import generate_preset_pass_manager
from qiskit_ibm_runtime.fake_provider import FakeBrisbane, FakeFez, FakeManilaV2

from qsolve._targets.pass_managers import device_pass_manager

NAMES = "rx ry rz p u1 crx cry crz cp rxx ryy rzz h t sx cx cz swap ccx"
GATES = [get_standard_gate_name_mapping()[name] for name in NAMES.split()]


@pytest.mark.parametrize("kind", [FakeFez, FakeBrisbane, FakeManilaV2])
def test_the_gates_are_the_preset_pipelines_and_the_phase_is_not_symbolic(kind):
    device = kind()
    for seed in range(3):
        rng, angles = np.random.default_rng(seed), iter(ParameterVector("a", 24))
        circuit = QuantumCircuit(4)
        for index in rng.permutation(2 * len(GATES)):
            gate = GATES[index // 2]
            gate = gate.base_class(*(next(angles) for _ in gate.params))
            circuit.append(gate, rng.permutation(4)[: gate.num_qubits].tolist())
        circuit.measure_all()
        preset = generate_preset_pass_manager(3, backend=device, seed_transpiler=seed).run(circuit)
        ours = device_pass_manager(device, seed).run(circuit)
        assert list(ours.data) == list(preset.data)
        assert isinstance(ours.global_phase, float)
