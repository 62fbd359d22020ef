"""What a run records beside its result."""

import platform
from pathlib import Path

import numpy as np
import qiskit

from qsolve import RunOutput, run_workflow
from support.sandboxed_workflows import INPUT, client_of, write_workflow

SAVED = Path(__file__).parent.parent / "saved"
MEASURED = "def quantum(self, ctx): super().quantum(ctx); return Outcome(None, -3, stderr=0.1)"


def test_a_run_names_its_libraries_and_words_its_uncertainty_as_qsolve_does(server, tmp_path):
    folder = write_workflow(tmp_path, MEASURED)
    local, boxed = run_workflow(folder, INPUT), client_of(server).run(folder, INPUT)
    expected = {
        "python": platform.python_version(),
        "qiskit": qiskit.__version__,
        "numpy": np.__version__,
    }
    assert boxed.provenance.versions == local.provenance.versions
    assert boxed.provenance.versions.items() >= expected.items()
    assert boxed.result.uncertainty.note == "one standard deviation on the quantum value"


def test_a_run_saved_without_versions_opens():
    text = (SAVED / "workflow_run_v1.json").read_text()
    assert RunOutput.model_validate_json(text).provenance.versions == {}
