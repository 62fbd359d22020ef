"""Numerical libraries work in the sandbox, under its default limits, as they do outside it."""

import json
import math
import os
import platform
import subprocess
import sys
from importlib.util import find_spec
from textwrap import dedent

import pytest

from qassay.v1.runner_pb2 import RunScriptRequest, Source
from qassay.v1.runner_pb2_grpc import RunnerServiceStub
from support.runner_calls import run_script
from support.servers import PATIENCE_SECONDS, start_server

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The guards are Linux's.")

OLD_KERNELS = {
    "OPENBLAS_CORETYPE": "Nehalem",
    "NPY_DISABLE_CPU_FEATURES": "AVX2 FMA3 AVX512F AVX512_SKX X86_V3 X86_V4",
    "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA,-AVX2_Usable,-FMA_Usable",
}
SECRETS = {"MKL_LICENSE_KEY": "secret", "OPENBLAS_TOKEN": "secret"}
# One digest for each of those three libraries.
DIGESTS = """
import hashlib, json, math
import numpy as np
m = np.random.default_rng(0).uniform(size=(150, 150))
results = m @ m, np.exp(m.astype("float32")), np.array([math.sin(9 * x) for x in m.flat])
digests = json.dumps([hashlib.sha256(result.tobytes()).hexdigest() for result in results])
"""
# The cost is cos(w), so its derivative is -sin(w).
QNODE = """
import pennylane as qml
@qml.qnode(qml.device("default.qubit", wires=1))
def cost(w):
    qml.RY(w, 0)
    return qml.expval(qml.Z(0))
"""


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    return tmp_path_factory.mktemp("shared")


@pytest.fixture(scope="module")
def runner(shared):
    environment = OLD_KERNELS | SECRETS if platform.machine() == "x86_64" else SECRETS
    with start_server("runner", environment=environment, script_read_paths=shared) as server:
        yield server


def needs(*modules):
    missing = [module for module in modules if not find_spec(module)]
    return pytest.mark.skipif(bool(missing), reason=f"Needs {', '.join(missing)}.")


def printed(runner, code, expression):
    """Runs some code in the sandbox, and returns an expression that it then prints, as JSON."""
    with runner.channel() as channel:
        request = RunScriptRequest(source=Source(code=f"{dedent(code)}\nprint({expression})"))
        report = RunnerServiceStub(channel).RunScript(request, timeout=PATIENCE_SECONDS).report
    assert not report.HasField("failure"), report
    return json.loads(report.stdout)


def local_digests(variables):
    environment = {name: value for name, value in os.environ.items() if name not in OLD_KERNELS}
    command = [sys.executable, "-c", f"{DIGESTS}print(digests)"]
    environment |= {"OPENBLAS_NUM_THREADS": "1", **variables}
    return json.loads(subprocess.check_output(command, env=environment))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="These kernels are x86's.")
def test_a_script_computes_with_the_kernels_that_the_server_was_told_to_use(runner):
    told = local_digests(OLD_KERNELS)
    if told == local_digests({}):
        pytest.skip("This processor has no newer kernels.")
    assert printed(runner, DIGESTS, "digests") == told


def test_other_variables_of_those_libraries_stay_out(runner):
    run_script(runner, f"import os; assert not os.environ.keys() & {set(SECRETS)}")


@pytest.mark.parametrize(
    "lock",
    [
        "fcntl.flock(file, fcntl.LOCK_EX)",
        "fcntl.lockf(file, fcntl.LOCK_SH)",
        "fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)",
        "fcntl.fcntl(file, fcntl.F_OFD_SETLK, struct.pack('hhqqi4x', fcntl.F_RDLCK, 0, 0, 0, 0))",
    ],
)
def test_a_script_takes_no_lock_on_a_file_that_it_may_read(runner, shared, lock):
    path = shared / "table.csv"
    path.touch()
    code = f"""
        import fcntl, struct
        file = open({str(path)!r})
        {lock}
        held = open(f"/proc/self/fdinfo/{{file.fileno()}}").read().count("lock:")
    """
    assert printed(runner, code, "held") == 0
    outside = {}
    exec(dedent(code), outside)
    outside["file"].close()
    assert outside["held"] == 1


def test_sqlite_works(runner):
    run_script(runner, "import sqlite3; sqlite3.connect('kept.db').execute('create table t (x)')")


@needs("pyscf")
def test_pyscf_finds_the_energy_of_hydrogen(runner):
    code = """
        from pyscf import gto, scf
        molecule = gto.M(atom="H 0 0 0; H 0 0 1.4", unit="Bohr", basis="sto-3g", verbose=0)
    """
    # Szabo and Ostlund, Modern Quantum Chemistry, section 3.5.2.
    assert printed(runner, code, "scf.RHF(molecule).kernel()") == pytest.approx(-1.1167, abs=1e-4)


@needs("pennylane", "jax")
def test_jax_differentiates_and_compiles(runner):
    slope = printed(runner, f"{QNODE}import jax", "float(jax.jit(jax.grad(cost))(0.4))")
    assert slope == pytest.approx(-math.sin(0.4), abs=1e-5)


@needs("pennylane", "torch")
def test_torch_differentiates(runner):
    code = f"{QNODE}import torch; w = torch.tensor(0.4, requires_grad=True); cost(w).backward()"
    assert printed(runner, code, "float(w.grad)") == pytest.approx(-math.sin(0.4), abs=1e-5)
