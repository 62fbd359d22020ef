"""The GPU back end, with its CUDA source run by the stand-in for CuPy among the test helpers."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector
from qiskit.quantum_info import SparsePauliOp, random_statevector

from qassay_engine.draws import draw_points
from qassay_engine.errors import QassayError
from qassay_engine.gpu import binary, workspace
from qassay_engine.gpu.backend import Gpu
from qassay_engine.gpu.plan import HELD_BITS, THREADS, make_plan
from qassay_engine.gpu.trial import trial_circuit
from qassay_engine.gradients.engines.sampling import sample_gradients
from qassay_engine.plans import gpu_for
from qassay_engine.resources import Resources
from qassay_engine.states.expressibility import sample_fidelities
from qassay_engine.statevector.cost_plan import CostPlan
from support.engine_inputs import hea, lowered, plan_of, random_circuit, random_observable
from support.paths import ROOT
from support.statevector_oracles import qiskit_cost, qiskit_gradient, qiskit_state

EMULATOR = ROOT / "tests" / "support" / "emulated_gpu"
SEEDS = st.integers(0, 2**32)


@pytest.fixture(scope="module")
def cupy(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(EMULATOR)
        patch.delitem(sys.modules, "cupy", raising=False)
        patch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        patch.setenv("QASSAY_GPU_CACHE_DIR", str(tmp_path_factory.mktemp("kernels")))
        import cupy

        yield cupy
        del sys.modules["cupy"]


@pytest.fixture(scope="module")
def gpu(cupy):
    gpu = Gpu()
    gpu.open()
    return gpu


def gradients(cost, gpu, count=2):
    """Each call is a new analysis, with its own share of the same card."""
    own = gpu and Gpu()
    if own:
        own.card = gpu.card
    return np.column_stack(sample_gradients(cost, count, "uniform", 5, Resources(gpu=own)))


def check(circuit, observable, gpu, slope=True):
    """Compares every number with the CPU's, and the first draw's cost and slope with Qiskit's."""
    cost = plan_of(circuit, observable)
    found = gradients(cost, gpu)
    np.testing.assert_allclose(found, gradients(cost, None), atol=1e-11, rtol=0)
    [point] = draw_points(1, circuit.num_parameters, "uniform", 5)
    expected = qiskit_cost(circuit, observable, point)
    assert cost.constant + found[0, 0] == pytest.approx(expected, abs=1e-10)
    if slope:
        direction = np.random.default_rng(0).normal(size=(1, len(point))) / len(point) ** 0.5
        expected = qiskit_gradient(circuit, observable, point, direction)
        np.testing.assert_allclose(direction @ found[0, 1:], expected, atol=1e-10)
    return cost


def refusal(work):
    with pytest.raises(QassayError) as caught:
        work()
    return caught.value


@settings(max_examples=25, derandomize=True, deadline=None)
@given(SEEDS, st.integers(1, 6))
def test_gradients_of_any_gates_match_qiskit(gpu, seed, n):
    rng = np.random.default_rng(seed)
    check(random_circuit(rng, n, 14, 3), random_observable(rng, n), gpu)


@pytest.mark.parametrize("seed", range(3))
def test_several_tiles_and_sweeps_match_the_cpu_and_qiskit(gpu, seed):
    rng = np.random.default_rng(seed)
    circuit = random_circuit(rng, 14, 12)
    layer = hea(14, 1, "cx", rotations=("rx",)).assign_parameters(ParameterVector("u", 14))
    circuit.compose(layer, inplace=True)
    circuit.mcry(Parameter("c"), [13, 0, 6], 12)
    circuit.mcx([12, 13, 1, 9], 3, ctrl_state=5)
    circuit.compose(hea(14, 1).assign_parameters(ParameterVector("v", 28)), inplace=True)
    [part] = check(circuit, random_observable(rng, 14, 30), gpu, slope=False).parts
    plan = make_plan(part.reduced)
    assert (plan.size, len(plan.tables.controls) > 0, len(plan.sweeps) > 2) == (2**15, True, True)


def test_a_prepared_state_of_several_tiles_matches_the_cpu(gpu):
    circuit = QuantumCircuit(14)
    circuit.initialize(random_statevector(2**13, seed=0), range(13))
    circuit.compose(hea(14, 1, "cx"), inplace=True)
    cost = plan_of(circuit, "X12*Z13 + Y0 + Z13")
    np.testing.assert_allclose(gradients(cost, gpu), gradients(cost, None), atol=1e-13, rtol=0)


def test_real_states_deep_circuits_and_light_cones_match(gpu):
    check(hea(13, 2, "cx", rotations=("ry",)), SparsePauliOp(["Z" * 13, "X" + "I" * 12]), gpu)
    deep = check(hea(2, 80), SparsePauliOp("XZ"), gpu)
    assert len(deep.cost.cone) > 2 * THREADS
    wide = plan_of(hea(30, 2), "Z0 + X14 + Z15 + Y29")
    wide.parts = [plan_of(hea(30, 2), term).cost.whole for term in ("Z0", "X14", "Z15", "Y29")]
    np.testing.assert_allclose(gradients(wide, gpu), gradients(wide, None), atol=1e-13, rtol=0)


@pytest.mark.parametrize("observable", ["X1", "Z1", "3"])
def test_a_cost_that_nothing_moves_has_no_gradient(gpu, observable):
    circuit = QuantumCircuit(2)
    circuit.rx(Parameter("θ"), 0)
    circuit.ry(0.4, 1)
    cost = plan_of(circuit, observable)
    expected = {"X1": np.sin(0.4), "Z1": np.cos(0.4), "3": 3}[observable] - cost.constant
    np.testing.assert_allclose(gradients(cost, gpu), [[expected, 0]] * 2, atol=1e-15)


@settings(max_examples=8, derandomize=True, deadline=None)
@given(SEEDS)
def test_fidelities_match_qiskit(gpu, seed):
    circuit = random_circuit(np.random.default_rng(seed), 4, 12)
    points = draw_points(6, circuit.num_parameters, "uniform", 1)
    states = [qiskit_state(circuit, point) for point in points]
    expected = [abs(a.inner(b)) ** 2 for a, b in zip(states[::2], states[1::2], strict=True)]
    found = sample_fidelities(lowered(circuit), 3, 1, Resources(gpu=gpu))
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("scale", [1, 1e7, 1e15])
def test_angles_of_any_size_keep_full_precision(gpu, scale):
    circuit = QuantumCircuit(1)
    circuit.ry(scale * Parameter("θ") + 0.3, 0)
    angles = scale * draw_points(16, 1, "uniform", 5) + 0.3
    found = gradients(plan_of(circuit, "X0"), gpu, 16) / [1, scale]
    np.testing.assert_allclose(found, np.hstack([np.sin(angles), np.cos(angles)]), atol=2e-15)


def test_an_undefined_angle_is_the_circuits_fault_and_not_the_cards(gpu):
    circuit = QuantumCircuit(1)
    circuit.ry((Parameter("x") - 3).log(), 0)
    assert refusal(lambda: gradients(plan_of(circuit, "Z0"), gpu, 16)).code == "invalid_angle"
    sampling = Resources(gpu=gpu)
    assert refusal(lambda: sample_fidelities(lowered(circuit), 8, 0, sampling)).code == (
        "invalid_angle"
    )


@pytest.mark.parametrize("entangler", ["cz", "cx"])
def test_wide_plans_are_coalesced_fused_and_free_of_bank_conflicts(entangler):
    plan = make_plan(plan_of(hea(24, 8, entangler), "preset:local_z").cost.whole.reduced)
    bases = plan.tables.sweeps[:, 6:]
    assert (bases[:, :5] == [1, 2, 4, 8, 16]).all()
    assert not (bases[:, 5:] % 32).any()
    for vectors in plan.tables.rounds[:, 4:8]:
        places = [np.bitwise_xor.reduce(vectors * (k >> np.arange(4) & 1)) for k in range(16)]
        assert len({place % 16 for place in places}) == 16
    # 360 rotations, in the time of four passes over the whole state.
    assert sum(1 << sweep.outer_bits for sweep in plan.sweeps) < 4.5 * 2**13


def test_the_trial_takes_every_path_through_the_kernels():
    plan = make_plan(trial_circuit())
    assert set(plan.tables.turns[:, 2]) == set(range(1 << HELD_BITS))  # 0 is a controlled turn.
    assert len(plan.sweeps) > 1
    assert plan.sweeps[-1].outer_bits > 0


@pytest.mark.parametrize(
    "fault",
    [
        "set_shears:0",
        "sweep_forward:7",
        "sweep_backward:9",
        "sweep_backward:10",
        "apply_terms:5",
        "take_products:5",
        "add_up:4",
        "apply_chain_rule:0",
        "sweep_noisy:0",
        "sweep_noisy:8",
        "fill_entries:0",
        "read_entries:0",
        "inject_entries:0",
    ],
)
def test_a_card_that_errs_in_any_kernel_is_refused(cupy, monkeypatch, fault):
    monkeypatch.setenv("EMULATED_GPU_FAULT", fault)
    error = refusal(Gpu().open)
    assert (error.code, "failed a check" in error.message) == ("backend_unavailable", True)


def test_a_card_that_errs_after_its_trial_is_caught(gpu, monkeypatch):
    cost = plan_of(hea(3, 2), "Z0")
    monkeypatch.setenv("EMULATED_GPU_FAULT", "apply_chain_rule:0")
    assert "failed a check" in refusal(lambda: gradients(cost, gpu)).message
    monkeypatch.setattr(workspace, "_CHECK_SECONDS", 0)  # As for a circuit too large to repeat.
    monkeypatch.setenv("EMULATED_GPU_FAULT", "sweep_forward:7")
    assert "failed a check" in refusal(lambda: gradients(cost, gpu)).message


def test_an_analysis_plans_and_checks_each_circuit_once(gpu, monkeypatch):
    cost, planned = plan_of(hea(3, 2), "Z0"), []
    monkeypatch.setattr(workspace, "make_plan", lambda one: planned.append(one) or make_plan(one))
    for seed in range(2):
        sample_gradients(cost, 2, "uniform", seed, Resources(gpu=gpu))
    assert len(planned) == 1


def test_a_job_takes_a_share_of_the_memory_and_yields_it_to_others(cupy, gpu, monkeypatch):
    cost, device = plan_of(hea(3, 2), "Z0"), cupy.device
    expected = gradients(cost, gpu, 40)
    monkeypatch.setattr(device, "total", device.used + 2_000_000)
    monkeypatch.setattr(device, "peak", 0)
    assert np.array_equal(gradients(cost, gpu, 40), expected)
    assert 400_000 < device.peak - device.used < 510_000
    # Another job takes memory after this one has seen it free.
    monkeypatch.setattr(cupy.cuda.runtime, "memGetInfo", lambda: (1 << 30, 1 << 30))
    monkeypatch.setattr(device, "total", device.used + 300_000)
    assert np.array_equal(gradients(cost, gpu, 40), expected)
    device.total = device.used + 50_000
    assert refusal(lambda: gradients(cost, gpu)).code == "out_of_memory"


def test_the_host_needs_no_memory_for_states_that_are_on_the_card(gpu):
    cost = plan_of(hea(13, 1, "cx"), "Z12*X0 + X5*Y9 + Z1*Z2*Z3*Z4*Z6*Z7*Z8*Z10*Z11")
    sample_gradients(cost, 2, "uniform", 0, Resources(memory_bytes=100_000, gpu=gpu))
    unused = Resources(memory_bytes=100_000, gpu=Gpu(least_seconds=1e9))
    assert refusal(lambda: sample_gradients(cost, 2, "uniform", 0, unused)).code == "out_of_memory"


def test_only_wide_and_long_work_is_worth_the_card():
    def taken(n, layers, count):
        cost = plan_of(hea(n, layers), "preset:tfim").cost
        plan = CostPlan(cost, [cost.whole])
        return gpu_for([plan], count, Resources(gpu=Gpu(20))) is not None

    assert [taken(14, 8, 200), taken(6, 8, 10**9), taken(22, 8, 200)] == [False, False, True]


def test_what_is_missing_is_named(cupy, monkeypatch, tmp_path):
    def message():
        error = refusal(Gpu().open)
        assert error.code == "backend_unavailable"
        return error.message

    (tmp_path / "file").touch()
    monkeypatch.setenv("QASSAY_GPU_CACHE_DIR", str(tmp_path / "file" / "cache"))
    assert "Set QASSAY_GPU_CACHE_DIR" in message()
    monkeypatch.setenv("QASSAY_GPU_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(binary, "SOURCE", "#error no good")
    assert "no good" in message()
    monkeypatch.setattr(cupy.device, "capability", (7, 5))
    assert "8.0 or later, and the Emulated GPU has 7.5" in message()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "cudaErrorNoDevice" in message()
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert "not installed. Run `pip install '.[gpu]'` in qassay's clone" in message()


def run_alone(*arguments):
    """Runs Python with the stand-in, and with nothing that a machine with a card may lack."""
    program = (
        "import runpy, sys;"
        "sys.modules.update(dict.fromkeys(['qiskit', 'grpc', 'psutil', 'qassay', 'pydantic']));"
        "del sys.argv[0]; runpy.run_module(sys.argv[0], run_name='__main__', alter_sys=True)"
    )
    path = os.pathsep.join(map(str, [EMULATOR, ROOT / "benchmarks"]))
    environment = os.environ | {"PYTHONPATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-c", program, *arguments]
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


def test_the_tests_for_a_card_pass_on_the_stand_in(gpu):
    run = run_alone("pytest", "tests/gpu", "-q", "-p", "no:cacheprovider")
    assert "16 passed, 10 skipped" in run.stdout, run.stdout + run.stderr


def test_the_benchmark_runs_and_agrees_with_its_peer(gpu):
    run = run_alone("gpu", "--small")
    assert (run.stdout.count("target"), "DIFFER" in run.stdout) == (2, False), run.stderr


def test_kernels_compiled_ahead_without_a_card_are_the_ones_loaded(cupy, monkeypatch, tmp_path):
    monkeypatch.setenv("QASSAY_GPU_CACHE_DIR", str(tmp_path))
    with monkeypatch.context() as patch:
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        run = run_alone("qassay_engine.gpu", "90")
    assert [Path(run.stdout.strip())] == list(tmp_path.iterdir()), run.stderr
    monkeypatch.delattr(cupy.cuda.nvrtc, "compileProgram")
    assert Gpu().open().description.compute_capability == "9.0"
