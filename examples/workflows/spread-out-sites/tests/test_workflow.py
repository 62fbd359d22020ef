"""Run these with `pytest`. Expected values come from geometry, not from the workflow's code."""

import json
import math
from pathlib import Path

import pytest

from qsolve import WorkflowError, estimate_run, run_workflow

ROOT = Path(__file__).resolve().parents[1]
TEN_SITES = json.loads((ROOT / "examples" / "ten_sites.json").read_text(encoding="utf-8"))


def test_on_a_hexagon_the_best_three_are_an_equilateral_triangle_that_greed_misses():
    sites = {f"{k}": [math.cos(k * math.pi / 3), math.sin(k * math.pi / 3)] for k in range(6)}
    result = run_workflow(ROOT, {"sites": sites, "count": 3}).result
    quantum, exhaustive, greedy = (method.answer for method in result.methods)
    assert quantum["chosen"] in (["0", "2", "4"], ["1", "3", "5"])
    assert quantum["total_distance"] == pytest.approx(3 * math.sqrt(3))
    assert exhaustive["total_distance"] == pytest.approx(3 * math.sqrt(3))
    # It starts with a diameter, and so ends with a right triangle.
    assert greedy["total_distance"] == pytest.approx(2 + math.sqrt(3) + 1)


def test_the_circuit_keeps_the_count_and_beats_guessing():
    params = {"shots": 4000}
    output = run_workflow(ROOT, TEN_SITES, params=params, seed=5)
    quantum = output.result.methods[0]
    assert quantum.valid_fraction == pytest.approx(1)
    assert quantum.p_reference > 4 / math.comb(10, 3)
    assert estimate_run(ROOT, TEN_SITES, params=params).shots_on_target == output.provenance.shots


def test_choosing_every_site_is_refused():
    with pytest.raises(WorkflowError, match="below the number of sites"):
        run_workflow(ROOT, {**TEN_SITES, "count": 10})
