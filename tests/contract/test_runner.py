"""The runner takes ordinary scripts and refuses malformed requests."""

from pathlib import Path

import grpc
import pytest

from qassay.v1.runner_pb2 import BuildCircuitRequest, Source
from qassay.v1.runner_pb2_grpc import RunnerServiceStub
from qassay_wire.status import error_from_rpc
from support.runner_calls import BELL, failure_of, run_script
from support.servers import start_server

ORDINARY = {
    "transpile": """
        from qiskit import transpile
        from qiskit.circuit.library import efficient_su2
        from qiskit.providers.fake_provider import GenericBackendV2
        both = transpile([efficient_su2(4)] * 2, GenericBackendV2(5), optimization_level=3)
        assert both[1].num_qubits == 5
    """,
    "Aer on a fake device": """
        from qiskit import QuantumCircuit, transpile
        from qiskit_aer import AerSimulator
        from qiskit_ibm_runtime import SamplerV2
        from qiskit_ibm_runtime.fake_provider import FakeManilaV2
        flip = QuantumCircuit(1); flip.x(0); flip.measure_all()
        assert AerSimulator().run(flip, shots=9).result().get_counts() == {"1": 9}
        device = FakeManilaV2()
        result = SamplerV2(device).run([transpile(flip, device)], shots=50).result()
        assert result[0].data.meas.get_counts()["1"] > 25
    """,
    "drawing": """
        import matplotlib.pyplot as plt
        from qiskit.circuit.library import real_amplitudes
        print(real_amplitudes(2).draw())
        real_amplitudes(2).draw("mpl")
        plt.title(r"$\\theta$")
        plt.savefig("circuit.png"); plt.savefig("circuit.pdf"); plt.show()
        assert open("circuit.png", "rb").read(4) == b"\\x89PNG"
    """,
    "numerics": """
        import numpy as np, scipy.linalg, scipy.optimize
        matrix = np.random.default_rng().normal(size=(200, 200))
        assert np.allclose(scipy.linalg.inv(matrix) @ matrix, np.eye(200), atol=1e-6)
        assert scipy.optimize.minimize(lambda x: x @ x, [1.0], method="COBYLA").fun < 1e-4
    """,
    "files": """
        import os, pathlib, shutil, sqlite3, tempfile
        with tempfile.TemporaryDirectory() as folder:
            shutil.copy2(__file__, folder)
            shutil.move(os.path.join(folder, "script.py"), "moved.py")
        pathlib.Path("~/touched").expanduser().touch()
        with sqlite3.connect("results.db") as database:
            database.execute("create table runs (cost)")
        assert sorted(os.listdir()) == ["moved.py", "results.db", "script.py", "touched"]
    """,
    "asyncio and threads": """
        import asyncio, concurrent.futures
        assert asyncio.run(asyncio.to_thread(abs, -1)) == 1
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            assert sum(pool.map(abs, range(9))) == 36
    """,
    "asking about the machine": """
        import mimetypes, os, platform, psutil, sys, uuid
        assert os.cpu_count() and platform.platform() and psutil.virtual_memory().total
        assert mimetypes.guess_type("a.csv")[0] == "text/csv" and uuid.uuid4()
        assert sys.stdin.read() == ""
    """,
}


@pytest.fixture(scope="module")
def cold_runner():
    """Scripts import all but Qiskit themselves here, inside the sandbox."""
    with start_server("runner", warm_up="minimal") as server:
        yield server


@pytest.mark.parametrize("name", ORDINARY)
@pytest.mark.parametrize("where", ["server", "cold_runner"])
def test_ordinary_script_runs(request, where, name):
    response = run_script(request.getfixturevalue(where), ORDINARY[name], circuit_variable="bell")
    assert [instruction.gate for instruction in response.circuit.instructions] == ["h", "cx"]


def test_a_byte_order_mark_is_ignored(server):
    request = BuildCircuitRequest(source=Source(code=f"\ufeff{BELL}"))
    with server.channel() as channel:
        assert RunnerServiceStub(channel).BuildCircuit(request).circuit.qubit_count == 2


def test_a_script_finds_its_files_and_its_own_name(server):
    files = {"lib/sizes.py": b"WIDTH = int(open('data/width.txt').read())", "data/width.txt": b"7"}
    run_script(
        server,
        "from lib.sizes import WIDTH; assert WIDTH == 7 and __file__.endswith('/mine.py')",
        filename="mine.py",
        files=[{"path": path, "content": content} for path, content in files.items()],
    )


def test_sets_keep_their_order_across_replicas(server, cold_runner):
    code = "raise RuntimeError(list(set('abcdefghijklmnop')))"
    assert failure_of(server, code).message == failure_of(cold_runner, code).message


def test_an_exception_names_the_users_line_and_no_path_of_ours(server):
    error = failure_of(server, "x = 1\nraise ValueError('é' * 100_000)")
    assert (error.code, error.line) == ("execution_error", 2)
    assert "ValueError: ééé" in error.message
    assert str(Path(server.folder)) not in error.message


def files_at(*paths, size=0):
    return {"code": BELL, "files": [{"path": path, "content": bytes(size)} for path in paths]}


INVALID = {
    "blank": lambda: {"code": " \n\t"},
    "too long in bytes": lambda: {"code": "#" + "é" * 500_000},
    "unknown language": lambda: {"code": BELL, "language": "cobol"},
    "filename with a folder": lambda: {"code": BELL, "filename": "../script.py"},
    "filename that is a folder": lambda: {"code": BELL, "filename": ".."},
    "absolute path": lambda: files_at("/data.csv"),
    "path that climbs": lambda: files_at("a/../../data.csv"),
    "hidden file": lambda: files_at("a/.env"),
    "empty path": lambda: files_at(""),
    "null in a path": lambda: files_at("a\0b"),
    "long name": lambda: files_at("n" * 256),
    "long path": lambda: files_at("n/" * 300 + "n"),
    "duplicate": lambda: files_at("a", "a"),
    "file and folder": lambda: files_at("a/b", "a"),
    "script and folder": lambda: files_at("script.py/b"),
    "too many files": lambda: files_at(*map(str, range(1001))),
    "too many bytes": lambda: files_at("a", "b", size=(16 << 20) + 1),
}


def refusal(server, **source):
    with server.channel() as channel, pytest.raises(grpc.RpcError) as caught:
        RunnerServiceStub(channel).BuildCircuit(BuildCircuitRequest(source=Source(**source)))
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    return error_from_rpc(caught.value).code


@pytest.mark.parametrize("name", INVALID)
def test_malformed_request_is_refused(server, name):
    assert refusal(server, **INVALID[name]()) == "invalid_request"


@pytest.mark.parametrize("language", ["qsharp", "stim"])
def test_other_languages_are_unsupported(server, language):
    assert refusal(server, code="H 0", language=language) == "unsupported_language"


def test_the_largest_request_is_accepted(server):
    files = files_at("a", "b", size=16 << 20)["files"]
    run_script(server, "#" * (1_000_000 - len(BELL)), files=files, language="python")
