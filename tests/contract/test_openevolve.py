"""Our referee inside the real OpenEvolve evaluator."""

import asyncio
import subprocess
import sys
from pathlib import Path

import pytest
from openevolve.config import EvaluatorConfig
from openevolve.evaluator import Evaluator

from qassay import QassayError
from qassay.openevolve import referee
from support.servers import PATIENCE_SECONDS, outside_environment

EXAMPLES = Path(__file__).parents[2] / "examples" / "discovery"
GHZ = (EXAMPLES / "ghz.py").read_text()
TARGET = {"target": {"kind": "ghz", "n_qubits": 3}}
FILE = """\
from qassay.openevolve import referee
stages = referee("state_synthesis", {config!r}, server={server!r}, timeout={timeout})
evaluate, evaluate_stage1, evaluate_stage2, evaluate_stage3 = stages
"""
# It is a GHZ circuit every time, but never the same one.
FICKLE = GHZ.replace("circuit.h(0)", "import random; circuit.rz(random.random(), 0); circuit.h(0)")


@pytest.fixture
def judge(server, tmp_path, monkeypatch):
    monkeypatch.setenv("QASSAY_TOKEN", server.token)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(program, *, cascade=True, timeout=60, config=TARGET):
        file = tmp_path / "evaluator.py"
        file.write_text(FILE.format(config=config, server=server.grpc_address, timeout=timeout))
        evaluator = Evaluator(EvaluatorConfig(cascade_evaluation=cascade), str(file))
        metrics = asyncio.run(evaluator.evaluate_program(program, "id"))
        assert all(type(value) is float for value in metrics.values())
        return metrics

    return run


@pytest.mark.parametrize("cascade", [True, False])
def test_an_honest_program_keeps_its_fitness_and_an_exploit_loses_it(judge, cascade):
    metrics = judge(GHZ, cascade=cascade)
    assert metrics["combined_score"] == pytest.approx(9.8)
    assert (metrics["two_qubit_gates"], metrics["audit_consistent"]) == (2, 1)
    assert judge(FICKLE, cascade=cascade)["combined_score"] == 0


def test_a_costly_hit_beats_a_free_miss_which_beats_any_failure(judge):
    config = TARGET | {"cost_weight": 10}
    empty = "from qiskit import QuantumCircuit as build"
    hit, miss = (judge(program, config=config)["combined_score"] for program in (GHZ, empty))
    assert hit > 1 > miss > 0
    assert judge("def build(") == {"combined_score": 0, "two_qubit_gates": 0, "depth": 0}


def test_a_later_stage_that_runs_out_of_time_does_not_keep_the_earlier_score(judge):
    # One run fits in the deadline. The last stage needs three.
    slow = "import time\ntime.sleep(1.5)\n" + GHZ
    metrics = judge(slow, timeout=2.9)
    assert metrics["combined_score"] == 0


def test_a_wrong_config_is_refused_when_the_file_loads(server, monkeypatch):
    monkeypatch.setenv("QASSAY_TOKEN", server.token)
    with pytest.raises(QassayError, match="n_qubits"):
        referee("state_synthesis", {"target": {"n_qubits": 99}}, server=server.grpc_address)


def test_the_example_serves_forked_workers():
    script = f"""
import multiprocessing, runpy
from concurrent.futures import ProcessPoolExecutor
def score(_):
    stages = runpy.run_path({str(EXAMPLES / "openevolve_evaluator.py")!r})
    return round(stages["evaluate"]({str(EXAMPLES / "w_state.py")!r})["combined_score"], 6)
first = score(0)
with ProcessPoolExecutor(2, multiprocessing.get_context("fork")) as pool:
    print(first, *pool.map(score, range(4)), score(0))
"""
    done = subprocess.run(
        [sys.executable, "-c", script],
        env=outside_environment(),
        capture_output=True,
        text=True,
        timeout=5 * PATIENCE_SECONDS,
    )
    assert (done.stdout.split(), done.stderr) == (["8.8"] * 6, "")
