"""Ordinary ways of writing a workflow that must not change its result between the two commands."""

import json
import subprocess
import sys

import pytest
from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator

from qsolve import run_workflow
from qsolve._metering.executor import Executor
from qsolve.backends import get_backend
from support.sandboxed_workflows import INPUT, before_quantum, client_of, refusal_of, write_workflow
from support.servers import outside_environment

QSOLVE = [sys.executable, "-c", "from qsolve._cli import main; main()"]


def test_late_imports_sets_and_numpy_steps_give_one_hash(server, tmp_path):
    code = """
        from pyscf import lib
        ctx.backend.run(bell(), shots=10)
        steps = [{"weights": {np.int64(1): np.float32(2), (0, 1): 3}}]
        ctx.report_mitigation([0], {"00": 1}, methods=np.array(["a", "b"]), steps=steps)
        seen = [lib.num_threads(), list({f"name{k}" for k in range(20)})]
    """
    folder = write_workflow(tmp_path, before_quantum(code))
    environment = {k: v for k, v in outside_environment().items() if k != "PYTHONHASHSEED"}
    command = [*QSOLVE, "run", folder, "-i", folder / "example.json", "--json"]
    local = json.loads(subprocess.check_output(command, env=environment | {"OMP_NUM_THREADS": "2"}))
    assert local["result"]["answer"]["seen"][0] == 1
    sandboxed = client_of(server).run(folder, INPUT)
    assert sandboxed.provenance.result_hash == local["provenance"]["result_hash"]


def test_an_evaluate_that_the_reference_sets_up_is_confirmed_with_a_warning(server, tmp_path):
    methods = """
        def reference(self, ctx):
            self.bonus = ctx.seed
            return super().reference(ctx)

        def evaluate(self, solution):
            return super().evaluate(solution) - self.bonus
    """
    output = client_of(server).run(write_workflow(tmp_path, methods), INPUT, seed=4)
    assert output.result.objective == -7
    assert any("classical methods have run" in warning for warning in output.warnings)


@pytest.mark.parametrize(
    "patch",
    [
        "qsolve._run.instance.LocalInstance._evaluation = lambda *_: {'value': -3.0}",
        "qsolve._run.instance.finite = lambda value: -3.0",
        "sys.modules['qassay_runner.workflows.sandboxed'].plain = list",
    ],
)
def test_a_patch_made_on_import_is_refused(server, tmp_path, patch):
    error = refusal_of(server, write_workflow(tmp_path, f"import qsolve._run.instance\n{patch}"))
    assert error.code == "result_refused" and "it replaces" in error.message


def test_a_swallowed_attempt_on_the_backend_leaves_a_warning(tmp_path):
    methods = """
        def classical_guess(self, ctx):
            try:
                ctx.backend.run(bell())
            except Exception:
                return super().classical_guess(ctx)
    """
    warnings = run_workflow(write_workflow(tmp_path, methods), INPUT).warnings
    assert "Method 'guess' tried to use the backend when it may not." in warnings


def test_gates_that_aer_has_give_its_counts():
    circuit = QuantumCircuit(4)
    for qubit in range(4):
        circuit.ry(0.5 + qubit, qubit)
    circuit.mcp(0.7, [0, 1, 2], 3)
    circuit.pauli("XY", [0, 2])
    circuit.swap(0, 3)
    circuit.measure_all()
    [sample] = Executor(get_backend("sim-cpu"), seed=5).send([circuit], 500)
    bare = AerSimulator().run(circuit, shots=500, seed_simulator=5)
    assert sample.counts == bare.result().get_counts()
