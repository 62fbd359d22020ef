"""Aer keeps to a container's CPU quota wherever we run it. The cgroup files here are mocks."""

import json
import subprocess
import sys

from support.servers import outside_environment

_SCRIPT = """
import json, os, pathlib, sys
from qsolve import _cgroups

folder = pathlib.Path(sys.argv[1])
_cgroups._MEMBERSHIP, _cgroups._MOUNT = folder / "cgroup", folder
os.sched_getaffinity = lambda _: range(16)

from qassay_runner.sandbox.environment import clean_environment
from qsolve._targets.aer import AerSimulator, QuantumCircuit, simulate

circuit = QuantumCircuit(1)
circuit.measure_all()
(ours,) = simulate(AerSimulator(), [circuit])
(theirs,) = AerSimulator().run(circuit).result().results
seen = {
    "executor": ours["metadata"]["parallel_state_update"],
    "workflow": theirs.metadata["parallel_state_update"],
    "sandbox": clean_environment(folder).get("QSOLVE_SIM_THREADS"),
    "left behind": os.getenv("OMP_NUM_THREADS"),
}
print(json.dumps(seen))
"""


def test_the_executor_a_workflows_own_aer_and_sandboxes_keep_to_the_quota(tmp_path):
    (tmp_path / "cgroup").write_text("0::/\n")
    (tmp_path / "cpu.max").write_text("100000 100000")
    variables = {k: v for k, v in outside_environment().items() if not k.endswith("_THREADS")}
    printed = subprocess.check_output([sys.executable, "-c", _SCRIPT, tmp_path], env=variables)
    assert json.loads(printed) == {
        "executor": 1,
        "workflow": 1,
        "sandbox": "1",
        "left behind": None,
    }
