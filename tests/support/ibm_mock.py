"""Stands for IBM's service behind the real client, and keeps its jobs as files in a folder.

The client's own `IBMBackend`, Sampler and job run unchanged. Every shot reads as zeros. A file
named `hold` keeps jobs queued, and one named `stall` keeps a submission from being answered.
"""

import json
import secrets
import time
from pathlib import Path
from types import SimpleNamespace

_SITE = """\
import importlib.machinery, importlib.util, sys

class Finder:
    def find_spec(self, name, path, target=None):
        if name != "qiskit_ibm_runtime":
            return None
        spec = importlib.machinery.PathFinder.find_spec(name)
        load = spec.loader.exec_module

        def load_and_mock(module):
            load(module)
            from support import ibm_mock

            module.QiskitRuntimeService = lambda **account: ibm_mock.Service({folder!r})

        spec.loader.exec_module = load_and_mock
        return spec

sys.meta_path.insert(0, Finder())
if "qassay_runner.workflows.child" in sys.orig_argv:  # Each run's driver then starts sooner.
    import qiskit_ibm_runtime.fake_provider
"""


def mocking_environment(folder: Path) -> dict[str, str]:
    """Returns the variables under which a process, and all that it starts, meets only the mock."""
    (folder / "sitecustomize.py").write_text(_SITE.format(folder=str(folder)))
    return {"PYTHONPATH": f"{folder}:{Path(__file__).parents[1]}", "QSOLVE_IBM_TOKEN": "mock-t0ken"}


class Service:
    """The parts of `QiskitRuntimeService`, and of its HTTP client, that a run reaches.

    Attributes:
        usages: What successive questions about usage are told. The last is repeated.
        programs: The id, program and options of each job that this process submitted.
    """

    is_local = False

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.usages = [{"status": "complete", "qpu_charge_time_seconds": 3}]
        self.programs = []

    def submitted(self) -> set[str]:
        return {path.stem for path in self.folder.glob("*.job")}

    def cancelled(self) -> set[str]:
        return {path.stem for path in self.folder.glob("*.cancelled")}

    def backend(self, name):
        from qiskit_ibm_runtime import IBMBackend
        from qiskit_ibm_runtime.fake_provider import FakeManilaV2

        recorded = FakeManilaV2()
        device = IBMBackend(recorded.configuration(), self, self)
        device._properties, device._target = recorded.properties(), recorded.target
        device._convert_to_target = lambda refresh=False: None
        return device

    def job(self, job_id, result=None):
        from qiskit_ibm_runtime import RuntimeJobV2

        decoder = SimpleNamespace(is_applicable=lambda _: True, decode=lambda _: result)
        return RuntimeJobV2(None, self, job_id, "executor", self, result_decoder=decoder)

    def jobs(self, *, job_tags, pending, limit=10):
        return [
            self.job(job_id)
            for job_id in self.submitted() - self.cancelled()
            if job_tags == json.loads((self.folder / f"{job_id}.job").read_text())
        ]

    def _run(self, program_id, options, inputs, **others):
        from qiskit_ibm_runtime.quantum_program.params_converters import (
            QUANTUM_PROGRAM_PARAMS_CONVERTERS,
        )

        converter = QUANTUM_PROGRAM_PARAMS_CONVERTERS[inputs["schema_version"]]
        program, _ = converter.decoder(converter.model(**inputs))
        if sum(item.size() for item in program.items) * program.shots > 10_000_000:
            raise RuntimeError("The job has more than 10 million executions.")
        job_id = "d" + secrets.token_hex(8)
        self.programs.append((job_id, program, options))
        draft = self.folder / f"{job_id}.draft"
        draft.write_text(json.dumps(options["job_tags"]))
        draft.rename(draft.with_suffix(".job"))
        while (self.folder / "stall").exists():
            time.sleep(0.01)
        return self.job(job_id, _zeros(program))

    def job_get(self, job_id):
        status = "Queued" if (self.folder / "hold").exists() else "Completed"
        return {"state": {"status": "Cancelled" if job_id in self.cancelled() else status}}

    def job_cancel(self, job_id):
        (self.folder / f"{job_id}.cancelled").touch()

    def job_results(self, job_id):
        return "encoded"

    def job_metadata(self, job_id):
        return {"usage": self.usages.pop(0) if len(self.usages) > 1 else self.usages[0]}


def _zeros(program):
    import numpy as np
    from qiskit.primitives import BitArray, DataBin, PrimitiveResult, SamplerPubResult

    def result(item):
        shots = item.size() * program.shots
        arrays = {
            register.name: BitArray.from_bool_array(np.zeros((shots, register.size), bool))
            for register in item.circuit.cregs
        }
        return SamplerPubResult(DataBin(**arrays))

    return PrimitiveResult([result(item) for item in program.items])
