"""Run these with `pytest`. Expected values come from closed forms, not from the workflow's code."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest

from qsolve import WorkflowError, estimate_run, run_workflow

ROOT = Path(__file__).resolve().parents[1]
CHAIN = json.loads((ROOT / "examples" / "disordered_6.json").read_text(encoding="utf-8"))


def free_fermion_energy(couplings, fields):
    """By the Jordan-Wigner transformation, each mode adds minus one singular value."""
    return -np.linalg.svd(np.diag(fields) + np.diag(couplings, 1), compute_uv=False).sum()


def test_the_energies_agree_with_free_fermions():
    output = run_workflow(ROOT, CHAIN, seed=4)
    vqe, exact, mean_field = output.result.methods
    noiseless = output.provenance.solver["details"]["noiseless_energy"]
    assert exact.value == pytest.approx(free_fermion_energy(**CHAIN))
    assert exact.value < noiseless < 0.99 * exact.value < mean_field.value
    assert vqe.value == pytest.approx(noiseless, abs=4 * vqe.stderr)
    assert estimate_run(ROOT, CHAIN).shots_on_target == output.provenance.shots


def test_the_mean_field_of_two_spins():
    # With both at angle t, -J cos²t - 2h sin t is least at sin t = h/J: -J - h²/J.
    result = run_workflow(ROOT, {"couplings": [-2], "fields": [1, 1]}).result
    assert result.methods[2].value == pytest.approx(-2.5)


def test_readout_errors_are_undone_on_the_right_bits():
    correct = runpy.run_path(str(ROOT / "src" / "readout.py"))["correct"]
    # The state is 01. Bit 0 falls to 0 in 20% of shots, and bit 1 rises to 1 in 10%.
    counts = {"01": 720, "00": 180, "11": 80, "10": 20}
    measured = correct(counts, [[0.05, 0.2], [0.1, 0.3]], np.array([1, -1, 1, -1]))
    assert measured.distribution["01"] == pytest.approx(1)
    assert measured.mean == pytest.approx(-1)
    # Z on bit 0 is read as -0.6, and its spread is stretched by 1 / (1 - 0.05 - 0.2).
    assert measured.variance == pytest.approx((1 - 0.6**2) / 0.75**2 / 999)


def test_correcting_readout_brings_a_noisy_energy_closer():
    chain = {"couplings": [1], "fields": [1, 1]}
    corrected, raw = (
        run_workflow(ROOT, chain, target="fake:fez@4", params={"layers": 1, "correct_readout": on})
        for on in (True, False)
    )
    exact = free_fermion_energy(**chain)
    assert abs(corrected.result.objective - exact) < abs(raw.result.objective - exact)
    mitigation = corrected.result.quality.mitigation
    assert mitigation.fidelity_mitigated > mitigation.fidelity_raw


def test_a_missing_coupling_is_refused():
    with pytest.raises(WorkflowError, match="Give 2 couplings"):
        run_workflow(ROOT, {"couplings": [1], "fields": [1, 1, 1]})
