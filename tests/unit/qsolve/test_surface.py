"""Each public module offers the names of Qsolve's interface, and no others."""

import importlib
import pkgutil

import pytest

import qsolve

NAMES = {
    "backends": "AerBackend AsyncBackend Backend ProviderJobFailed SampleResult get_backend",
    "benchmark": """
        BenchmarkReport Case CaseResult Expect Gate FLOAT_NOISE HARDWARE_TARGET MAX_HARDWARE_CASES
        MIN_COVERAGE check_estimate check_quality load_hardware_cases run_benchmarks
    """,
    "bridge": "QsolveBackend QsolveEstimator QsolveSampler",
    "events": "capture emit",
    "lint": """
        ALLOWED_MODULES MAX_FILES MAX_SCHEMA_BYTES MAX_TEXT_SCAN_BYTES MAX_TOTAL_BYTES RISKY_CALLS
        RISKY_IMPORTS SKIP_DIRS Finding Severity has_errors lint_workflow locked_modules
    """,
    "manifest": "LoadedWorkflow Manifest load_workflow",
    "metering": "fidelity ideal_distribution",
    "runner": "RunOutput WorkflowError estimate_run run_workflow validate_input",
    "sandbox_entry": "FRAME main",
    "sim": """
        RUN_OVERHEAD_S S_PER_CIRCUIT S_PER_GATE_AMPLITUDE S_PER_SHOT S_PER_TRANSPILE sim_threads
        simulator_threads statevector_seconds
    """,
}


def test_no_other_module_is_public():
    found = {module.name for module in pkgutil.iter_modules(qsolve.__path__)}
    assert {name for name in found if not name.startswith("_")} == {*NAMES, "host"}


@pytest.mark.parametrize("name", NAMES)
def test_a_module_offers_exactly_its_names(name):
    module = importlib.import_module(f"qsolve.{name}")
    assert sorted(module.__all__) == sorted(NAMES[name].split())
    assert all(hasattr(module, public) for public in module.__all__)
