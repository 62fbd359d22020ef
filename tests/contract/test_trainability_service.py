import grpc
import pytest
from qiskit.quantum_info import SparsePauliOp

from qassay import Client, QassayError
from qassay.v1 import trainability_pb2 as pb
from qassay.v1.gradients_pb2 import METHOD_SAMPLING
from qassay.v1.runner_pb2 import Source
from qassay.v1.trainability_pb2_grpc import TrainabilityServiceStub
from qassay_wire.status import error_from_rpc
from support.servers import is_gone, start_server, wait_until

LAYERS = """\
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
n = params.get("n_qubits", {n})
{guard}
qc = QuantumCircuit(n)
for layer in range({layers}):
    for q in range(n):
        qc.ry(Parameter(f"a{{layer}}_{{q}}"), q)
        {extra}
    for q in range(n - 1):
        qc.cz(q, q + 1)
"""


def script(n=3, layers=1, guard="", extra=""):
    return LAYERS.format(n=n, layers=layers, guard=guard, extra=extra)


# Every analysis of this takes minutes.
ENDLESS = """\
from qiskit.circuit.library import qaoa_ansatz
from qiskit.quantum_info import SparsePauliOp
n = params.get("n_qubits", 22)
edges = [("ZZ", [q, (q + step) % n], 1 + q % 3) for q in range(n) for step in (1, 5)]
qc = qaoa_ansatz(SparsePauliOp.from_sparse_list(edges, n), reps=20)
nuclei_observable = "preset:zz_chain"
"""
ENDLESS_SETTINGS = pb.Settings(
    sample_count=4096,
    scaling=pb.ScalingSettings(qubit_counts=[21, 22]),
    lie=pb.LieSettings(max_dimension=16384, time_budget_seconds=120),
    training={"restart_count": 1},
)


@pytest.fixture
def stub(server):
    with server.channel() as channel:
        yield TrainabilityServiceStub(channel)


@pytest.fixture
def analyze(server, tmp_path):
    def run(code, observable=None, **options):
        (tmp_path / "ansatz.py").write_text(code)
        with Client(server.grpc_address, token=server.token) as client:
            return client.analyze(tmp_path / "ansatz.py", observable, **options)

    return run


def refusal(call):
    with pytest.raises(grpc.RpcError) as failure:
        list(call())
    return error_from_rpc(failure.value)


def test_a_job_streams_every_analysis_in_order(stub):
    events = list(stub.Analyze(pb.AnalyzeRequest(source=Source(code=script(3, 2)))))
    kinds = [event.WhichOneof("event") for event in events if not event.HasField("progress")]
    # The provenance comes again once the scaling study has chosen its widths.
    assert kinds == ["started", "provenance", "partial", "provenance", *["partial"] * 5, "result"]
    partials = [e.partial.ListFields()[0][0].name for e in events if e.HasField("partial")]
    assert partials == [
        "gradients",
        "scaling",
        "lie",
        "expressibility",
        "entanglement",
        "landscape",
    ]
    result = events[-1].result
    assert (result.status, len(result.errors)) == (pb.JOB_STATUS_COMPLETE, 0)
    assert len(result.results.ListFields()) == 6


def test_settings_are_clamped_and_reported(analyze):
    settings = {"scaling": {"qubits": [5000, 3, 1, 3]}, "landscape": {"span": 99}}
    found = analyze(script(), samples=3, seed=-4, method="sampling", settings=settings)
    used = found.provenance.settings
    assert (used["samples"], used["seed"], found.gradients.samples) == (16, 0, 16)
    assert used["scaling"]["qubits"] == [2, 3, 1024]
    assert used["landscape"] == {"resolution": 41, "span": pytest.approx(12.566, abs=1e-3)}
    assert "The setting samples is outside its range, so 16 was used." in found.provenance.warnings


def test_a_seed_repeats_every_number_and_another_does_not(analyze):
    def numbers(seed):
        code = script(4, 2, "import random", "qc.rx(random.random(), q)")
        results = analyze(code, seed=seed, analyses=[]).to_json()["results"]
        return {name: {**result, "elapsed_ms": 0} for name, result in results.items()}

    first = numbers(7)
    assert numbers(7) == first
    assert numbers(8)["gradients"]["variance_mean"] != first["gradients"]["variance_mean"]


def test_a_failed_analysis_leaves_the_others(analyze):
    found = analyze(script(40), analyses=["expressibility", "gradients", "entanglement"])
    assert found.to_json()["status"] == "complete"
    assert found.completed == ["gradients", "entanglement"]
    assert found.errors["expressibility"].code == "too_many_qubits"


def test_a_killed_worker_fails_one_analysis(server, stub):
    request = pb.AnalyzeRequest(
        source=Source(code=script(22, 10)),
        analyses=[pb.ANALYSIS_GRADIENTS, pb.ANALYSIS_LIE],
        settings=pb.Settings(sample_count=4096, init="INIT_SMALL", method=METHOD_SAMPLING),
    )
    call = stub.Analyze(request)
    next(event for event in call if event.HasField("progress"))
    [worker] = wait_until(lambda: len(server.workers()) == 1 and server.workers())
    worker.terminate()
    result = list(call)[-1].result
    assert result.errors["gradients"].code == "worker_crashed"
    assert result.results.HasField("lie")


@pytest.mark.parametrize("analysis", pb.Analysis.keys()[1:])
def test_a_cancel_kills_any_analysis(server, stub, analysis):
    call = stub.Analyze(
        pb.AnalyzeRequest(
            source=Source(code=ENDLESS), analyses=[analysis], settings=ENDLESS_SETTINGS
        )
    )
    next(event for event in call if event.HasField("progress"))
    workers = wait_until(server.workers)
    call.cancel()
    wait_until(lambda: all(map(is_gone, workers)) and not server.workers(), seconds=10)


def test_a_full_server_refuses_jobs_but_inspects_and_a_late_job_fails():
    request = pb.AnalyzeRequest(
        source=Source(code=ENDLESS),
        analyses=[pb.ANALYSIS_GRADIENTS, pb.ANALYSIS_LANDSCAPE],
        settings=ENDLESS_SETTINGS,
    )
    limits = {"job_slots": 1, "job_seconds": 5, "job_threads": 1, "queue_size": 0}
    with start_server(**limits) as own, own.channel() as channel:
        stub = TrainabilityServiceStub(channel)
        running = stub.Analyze(request)
        next(running)
        assert refusal(lambda: stub.Analyze(request)).code == "trainability_busy"
        assert stub.Inspect(pb.InspectRequest(source=Source(code=script()))).qubit_count == 3
        result = list(running)[-1].result
        assert result.status == pb.JOB_STATUS_FAILED
        assert [error.code for error in result.errors.values()] == ["wall_limit"] * 2
        assert next(stub.Analyze(request)).HasField("started")


def test_a_job_that_fills_the_runner_holds_up_no_inspect_and_fails_no_other_job():
    slow = pb.AnalyzeRequest(source=Source(code="import time; time.sleep(20)"))
    with start_server(script_slots=1, script_queue=0) as own, own.channel() as channel:
        stub = TrainabilityServiceStub(channel)
        running = stub.Analyze(slow)
        next(running)
        wait_until(own.workers)
        quick = pb.AnalyzeRequest(source=Source(code=script()), analyses=[pb.ANALYSIS_GRADIENTS])
        waiting = stub.Analyze(quick)
        wait_until(lambda: any(call["code"] == "runner_busy" for call in own.logged("call ended")))
        assert stub.Inspect(pb.InspectRequest(source=Source(code=script()))).qubit_count == 3
        running.cancel()
        assert list(waiting)[-1].result.status == pb.JOB_STATUS_COMPLETE


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"source": None}, "invalid_request"),
        ({"analyses": [99]}, "unknown_analysis"),
        ({"settings": {"method": 99}}, "invalid_request"),
        ({"settings": {"landscape": {"span": float("nan")}}}, "invalid_request"),
        ({"settings": {"scaling": {"qubit_param": "n_layers"}}}, "invalid_request"),
        ({"settings": {"scaling": {"layer_param": "a b"}}}, "invalid_request"),
        ({"settings": {"backend": pb.BACKEND_CUPY}}, "backend_unavailable"),
        ({"observable": "Z3"}, "invalid_observable"),
    ],
)
def test_bad_requests_are_refused(stub, fields, code):
    request = pb.AnalyzeRequest(**{"source": Source(code=script()), **fields})
    assert refusal(lambda: stub.Analyze(request)).code == code


def test_a_given_observable_wins_over_a_declared_one_even_a_bad_one(stub, analyze):
    def declaring(value):
        return f"{script()}nuclei_observable = {value!r}"

    assert analyze(declaring("X1")).provenance.observable == "X1"
    for bad in ("Z9", 17):
        assert analyze(declaring(bad), "Z0").provenance.observable == "Z0"
        request = pb.InspectRequest(source=Source(code=declaring(bad)))
        assert refusal(lambda request=request: [stub.Inspect(request)]).code == "invalid_observable"


def test_likely_slips_bring_warnings(analyze):
    code = script() + "wide = QuantumCircuit(9).compose(qc, [6, 7, 8])"
    provenance = analyze(code, "Z0", params={"n_qbits": 4}).provenance
    assert provenance.notes == ["chose the circuit wide, and not qc"]
    assert "apply_layout" in provenance.warnings[0]
    assert "params['n_qbits']" in provenance.warnings[1]


def study(analyze, code, observable, widths, **options):
    settings = {"scaling": {"qubits": widths}}
    return analyze(code, observable, analyses=["scaling"], settings=settings, **options).scaling


def test_scaling_finds_the_global_plateau_and_the_local_power_law(analyze):
    widths = [4, 16, 64, 256]
    plateau = study(analyze, script(), "preset:global_z", widths)
    assert [point.variance for point in plateau.points] == [2.0**-n for n in widths]
    assert plateau.fits[0].verdict == "barren_plateau"
    assert plateau.fits[0].exponential.beta == pytest.approx(1)

    local = study(analyze, script(), "preset:local_z", [*widths, 1024])
    assert (local.fits[0].verdict, local.fits[0].power_law.alpha) == (
        "polynomial",
        pytest.approx(2),
    )
    assert local.fits[0].summary.startswith("The mean variance falls as about n^-2 ")


def test_a_size_that_fails_is_a_point_left_out_of_the_fit(analyze):
    code = script(2, guard="assert n % 2 == 0, 'needs pairs'\nn = min(n, 8)")
    found = study(
        analyze, code, "preset:global_z", [2, 3, 4, 6, 8, 10], method="sampling", samples=4096
    )
    codes = [point.error and point.error.code for point in found.points]
    assert codes == [None, "execution_error", None, None, None, "qubit_mismatch"]
    assert found.points[1].variance is found.points[1].variance_ci95 is None
    low, high = found.fits[0].exponential.beta_ci95
    assert 0.9 < low < 1 < high < 1.1


def test_a_script_of_one_width_is_told_to_read_its_width(analyze):
    with pytest.raises(QassayError, match=r"only one width.* params\['n_qubits'\]"):
        study(analyze, script(2, guard="n = 4"), "preset:global_z", [2, 3, 4, 6])


def test_rounding_error_is_not_fitted(analyze):
    hops = "qc.rxx(t := Parameter(f'h{layer}_{q}'), q, q - 1); qc.ryy(t, q, q - 1)"
    code = script(3, 2, extra=hops).replace("qc.ry(", "qc.x(q) if q == layer == 0 else qc.rz(")
    [fit] = study(analyze, code, "preset:local_z", [3, 5, 7, 9]).fits
    assert (fit.verdict, fit.exponential) == ("inconclusive", None)
    assert "Every gradient is zero" in fit.verdict_reason


def test_a_study_needs_the_script_to_work_only_at_its_own_sizes(analyze):
    code = script(guard="assert params['n_qubits'] % 2 == 0")
    found = study(analyze, code, "Z4*Z5", [7, 8, 10])
    assert [point.variance for point in found.points] == [None, 0.5 / 8, pytest.approx(0.5 / 10)]
    with pytest.raises(QassayError, match="-p n_qubits=4"):
        analyze(code)


def test_an_operator_of_another_width_brings_a_warning(analyze):
    declared = (
        "from qiskit.quantum_info import SparsePauliOp\nnuclei_observable = SparsePauliOp('ZZ')"
    )
    for found in (analyze(script() + declared), analyze(script(), SparsePauliOp("IIZZ"))):
        assert "may be measured on the wrong ones" in found.provenance.warnings[0]
    assert not analyze(script() + declared, SparsePauliOp("IZZ")).provenance.warnings


def test_an_observable_that_some_size_lacks_fails_the_study(analyze):
    with pytest.raises(QassayError, match="At 2 qubits") as failure:
        study(analyze, script(), "Z2", [2, 3, 4])
    assert failure.value.code == "invalid_observable"
    assert "scaling.qubits" in failure.value.message


@pytest.mark.parametrize(
    ("given", "declared", "widths"),
    [
        ("Z0*Z1 - 0.5*X8", "None", [10, 12, 16, 20, 24, 32]),
        (None, "'Z19'", [20, 26, 30, 40]),
        (None, "f'Z{n - 1}'", [4, 6, 8, 10, 12, 16, 20, 24, 32]),
    ],
)
def test_default_widths_fit_the_observable(analyze, given, declared, widths):
    found = analyze(f"{script(20)}nuclei_observable = {declared}", given, analyses=["scaling"])
    assert [point.n_qubits for point in found.scaling.points if not point.error] == widths
    assert found.to_json()["provenance"]["settings"]["scaling"]["qubits"] == widths
