"""Real servers whose workers find the stand-in for CuPy in tests/support/emulated_gpu."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from qassay import Client, QassayError
from qassay.v1 import trainability_pb2 as pb
from qassay.v1.runner_pb2 import Source
from qassay.v1.trainability_pb2_grpc import TrainabilityServiceStub
from support.servers import QASSAY, START_SECONDS, outside_environment, start_server

SCRIPT = """\
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
n = params.get("n_qubits", 3)
qc = QuantumCircuit(n)
for q in range(n):
    qc.ry(Parameter(f"a{q}"), q)
for q in range(n - 1):
    qc.cx(q, q + 1)
nuclei_observable = f"Z{n - 1}"
"""
SMALL = {
    "scaling": {"qubits": [2, 3]},
    "expressibility": {"pairs": 100},
    "entanglement": {"samples": 16},
    "landscape": {"resolution": 11},
}


@pytest.fixture(scope="module")
def emulated(tmp_path_factory):
    return {
        "PYTHONPATH": str(Path(__file__).parents[1] / "support" / "emulated_gpu"),
        "QASSAY_GPU_CACHE_DIR": str(tmp_path_factory.mktemp("kernels")),
        "CUDA_VISIBLE_DEVICES": "0",
    }


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    path = tmp_path_factory.mktemp("scripts") / "ansatz.py"
    path.write_text(SCRIPT)
    return path


@pytest.fixture(scope="module")
def gpu_server(emulated):
    with start_server(environment=emulated, require_gpu=1, gpu_min_seconds=0) as running:
        yield running


def analyze(server, script, backend, n=3, **options):
    options = {"method": "sampling", "samples": 16, "params": {"n_qubits": n}, **options}
    with Client(server.grpc_address, token=server.token) as client:
        return client.analyze(script, settings={"backend": backend, **SMALL}, **options)


def test_every_analysis_gives_the_cpus_numbers_and_says_where_it_ran(gpu_server, script):
    names = ["gradients", "scaling", "expressibility", "entanglement", "landscape"]
    gpu, cpu = (analyze(gpu_server, script, name, analyses=names) for name in ("cupy", "numpy"))

    def numbers(job):
        variances = [row.variance for row in (*job.gradients.per_parameter, *job.scaling.points)]
        scalars = [job.expressibility.kl, job.entanglement.mean]
        return np.concatenate([variances, scalars, np.ravel(job.landscape.values)])

    np.testing.assert_allclose(numbers(gpu), numbers(cpu), atol=1e-12, rtol=0)
    for job, backend in ((gpu, "cupy"), (cpu, "numpy")):
        parts = job.gradients, *job.scaling.points, job.expressibility, job.entanglement
        assert {part.backend for part in (*parts, job.landscape, job.provenance)} == {backend}
    assert cpu.provenance.gpu is None
    assert gpu.provenance.gpu == {
        "name": "Emulated GPU",
        "compute_capability": "9.0",
        "cupy": "0+emulated",
        "cuda_driver": "13.0",
        "cuda_runtime": "13.2",
        "nvrtc": "0.0",
    }


@pytest.mark.parametrize(
    "options",
    [
        {"inputs": {"a0": "-1..1", "a2": 0.4}, "init": (-0.5, 2)},
        {"inputs": {"a1": 1.1}, "around": [0.3, -2, 1]},
    ],
)
def test_inputs_and_own_initializations_give_the_cpus_numbers(gpu_server, script, options):
    names = ["gradients", "expressibility", "entanglement", "landscape"]
    jobs = [
        analyze(gpu_server, script, backend, n=4, analyses=names, **chosen)
        for backend, chosen in (("cupy", options), ("numpy", options), ("numpy", {}))
    ]
    assert {getattr(jobs[0], name).backend for name in names} == {"cupy"}

    def numbers(job):
        scalars = [job.gradients.variance_mean, job.expressibility.kl, job.entanglement.mean]
        means = [row.mean for row in job.gradients.per_parameter]
        return np.concatenate([scalars, means, np.ravel(job.landscape.values)])

    gpu, cpu, plain = map(numbers, jobs)
    np.testing.assert_allclose(gpu, cpu, atol=1e-12, rtol=0)
    assert not np.isclose(cpu[:3], plain[:3]).any()


def test_only_workers_load_the_kernels(gpu_server, script, emulated):
    assert analyze(gpu_server, script, "cupy").gradients.backend == "cupy"
    for pid in (gpu_server.pid, *(zygote.pid for zygote in gpu_server.zygotes())):
        assert emulated["QASSAY_GPU_CACHE_DIR"] not in Path(f"/proc/{pid}/maps").read_text()


def test_auto_takes_the_gpu_for_wide_work_and_says_so_before_the_partial(gpu_server, script):
    assert analyze(gpu_server, script, "auto").provenance.backend == "numpy"
    request = pb.AnalyzeRequest(
        source=Source(code=SCRIPT, params={"n_qubits": {"integer": 13}}),
        analyses=["ANALYSIS_GRADIENTS"],
        settings={"sample_count": 16, "max_sample_count": 16, "method": "METHOD_SAMPLING"},
    )
    with gpu_server.channel() as channel:
        events = TrainabilityServiceStub(channel).Analyze(request)
        _, before, after, partial, last = (e for e in events if not e.HasField("progress"))
    assert (before.provenance.backend, after.provenance.backend) == (
        pb.BACKEND_NUMPY,
        pb.BACKEND_CUPY,
    )
    assert partial.partial.gradients.backend == "cupy"
    assert last.result.provenance == after.provenance


def test_an_exact_answer_does_not_claim_the_gpu(gpu_server, script):
    job = analyze(gpu_server, script, "cupy", method="auto")
    assert (job.gradients.backend, job.provenance.backend) == ("numpy", "numpy")
    assert "The GPU was not used" in job.provenance.warnings[0]


def test_jax_is_never_available(gpu_server, script):
    with pytest.raises(QassayError, match="no backend jax") as refusal:
        analyze(gpu_server, script, "jax")
    assert refusal.value.code == "backend_unavailable"


def test_a_card_that_errs_is_refused_and_auto_goes_on_without_it(emulated, script):
    faulty = emulated | {"EMULATED_GPU_FAULT": "apply_chain_rule:0"}
    with start_server(environment=faulty, gpu_min_seconds=0) as server:
        with pytest.raises(QassayError, match="Emulated GPU failed a check") as refusal:
            analyze(server, script, "cupy")
        assert refusal.value.code == "backend_unavailable"
        job, cpu = (analyze(server, script, backend, n=10) for backend in ("auto", "numpy"))
        assert job.gradients.per_parameter == cpu.gradients.per_parameter
        assert (job.gradients.backend, job.provenance.backend) == ("numpy", "numpy")
        [warning] = job.provenance.warnings
        assert warning.startswith("The CPU was used in place of the GPU. The Emulated GPU failed")
        assert server.logged("gpu not used")


def qassay(*arguments, environment):
    return subprocess.run(
        [*QASSAY, *map(str, arguments)],
        env=outside_environment() | environment,
        capture_output=True,
        text=True,
        timeout=START_SECONDS,
    )


def test_a_service_that_requires_a_gpu_does_not_start_without_one(emulated):
    settings = {"QASSAY_REQUIRE_GPU": "true", "QASSAY_WARM_UP": "minimal"}
    settings |= {"QASSAY_RUNNER_ADDRESS": "unix:/dev/null", "CUDA_VISIBLE_DEVICES": ""}
    run = qassay("serve", "trainability", "--grpc-port", 0, environment=emulated | settings)
    assert (run.returncode, run.stdout) == (1, "")
    assert "Error: QASSAY_REQUIRE_GPU is set, but no GPU works. CUDA finds no GPU" in run.stderr


def test_doctor_tries_the_card(emulated):
    run = qassay("doctor", environment=emulated)
    assert "Emulated GPU, CuPy 0+emulated, CUDA 13.0; agrees with the CPU" in run.stdout
    run = qassay("doctor", environment=emulated | {"EMULATED_GPU_FAULT": "add_up:4"})
    assert (run.returncode, "Missing: The Emulated GPU failed" in run.stdout) == (1, True)


def test_the_command_takes_a_backend_and_names_the_card(emulated, script):
    options = "--backend", "cupy", "--method", "sampling", "--samples", 16
    run = qassay("analyze", script, *options, environment=emulated)
    assert run.returncode == 0, run.stderr
    assert "Emulated GPU, CuPy 0+emulated" in run.stdout


@pytest.mark.parametrize("noise", [None, "depolarizing:0.01,0.02"])
@pytest.mark.parametrize("has_data", [False, True])
def test_training_losses_and_noise_give_the_cpus_numbers(
    gpu_server, script, tmp_path, noise, has_data
):
    options = {"analyses": ["gradients", "training"], "noise": noise, "samples": 16}
    if has_data:
        (tmp_path / "rows.csv").write_text("a0,label\n0.1,0\n0.9,1\n0.4,0\n")
        options |= {"data": tmp_path / "rows.csv", "label": "label", "inputs": "a0"}
    settings = {"training": {"steps": 3, "restarts": 2}, "max_samples": 16}
    with Client(gpu_server.grpc_address, token=gpu_server.token) as client:
        gpu, cpu = (
            client.analyze(
                script,
                params={"n_qubits": 2},
                method="sampling",
                settings=settings | {"backend": backend},
                **options,
            )
            for backend in ("cupy", "numpy")
        )
    assert (gpu.gradients.backend, cpu.gradients.backend) == ("cupy", "numpy")
    found, expected = ([row.mean for row in job.gradients.per_parameter] for job in (gpu, cpu))
    assert any(expected)
    assert found == pytest.approx(expected, abs=1e-12)
    assert gpu.training.best_energy == pytest.approx(cpu.training.best_energy, abs=1e-7)
